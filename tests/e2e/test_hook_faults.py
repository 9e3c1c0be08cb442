"""`subtx hook` where it cannot or must not record, and on the events of the real agents."""

import json

from support.disks import fill, mount_small
from support.harness import REPOSITORY, SUBTX, snapshot
from support.hooked import LINES, Claude, HookTest

PAYLOADS = REPOSITORY.parent / "shared" / "payloads"


class Usage(HookTest):
    def test_a_mistyped_hook_does_not_give_the_status_that_blocks_an_agent(self):
        for words in [], ["cluade"], ["claude", "more"], ["claude", "--unknown"]:
            with self.subTest(words):
                ended = self.subtx("hook", *words, input="{}", status=1)
                self.assertEqual(ended.stdout, "")
                self.assertIn("subtx", ended.stderr)


class Recorded(HookTest):
    """The recordings are of a project at /home/user/proj."""

    def setUp(self):
        super().setUp()
        if not PAYLOADS.is_dir():
            self.skipTest(f"no recorded events in {PAYLOADS}")
        self.write("src/a.c", "int foo;\n")

    def send(self, agent, name):
        text = (PAYLOADS / agent / f"{name}.json").read_text()
        event = text.replace("/home/user/proj", str(self.root))
        self.assertEqual(self.hook(agent, event, cwd="."), {}, name)

    def test_each_is_taken_without_a_failure(self):
        before = self.snapshot()
        paths = sorted(PAYLOADS.glob("*/*.json"))
        self.assertEqual(len({path.parent for path in paths}), 4)
        for path in paths:
            self.send(path.parent.name, path.stem)
        self.assertEqual(list(self.store.rglob("*.failure")), [])
        self.assert_tree(before)

    def test_an_edit_and_a_command_of_each_agent_are_undone(self):
        turns = {
            "claude": "UserPromptSubmit {Pre,Post}ToolUse.Edit PreToolUse.Bash Stop",
            "codex": "UserPromptSubmit {Pre,Post}ToolUse.apply_patch {Pre,Post}ToolUse.Bash",
            "gemini": "BeforeAgent {Before,After}Tool.replace {Before,After}Tool.run_shell_command",
            "opencode": "chat.message tool.execute.{before,after}.edit "
            "tool.execute.{before,after}.bash",
        }
        before = self.snapshot()
        for agent, words in turns.items():
            with self.subTest(agent):
                names = self.subtx("-c", f"echo {words}", program="bash").stdout.split()
                for name, command in zip(names, ":|echo 'int bar;' >src/a.c|:|>src/f|:".split("|")):
                    self.send(agent, name)
                    self.sh(command)
                newest = self.subtx_json("log")[0]
                self.assertEqual(
                    [newest[key] for key in ("agent", "description", "inferred", "gaps")],
                    [agent, "@@x@@", ["src/f"], []],
                )
                self.subtx("undo", "--inferred", "take")
                self.assert_tree(before)


class Unrecorded(HookTest):
    def setUp(self):
        super().setUp()
        self.write("a.txt", LINES)
        self.agent = Claude(self)

    def work(self):
        self.agent.prompt("the prompt's words")
        self.agent.write("b.txt", "b\n")
        self.agent.shell("rm b.txt")

    def stores(self):
        return [path for path in self.store.glob("*") if path.name != ".hooks"]

    def failure(self):
        return (self.store / ".hooks/health/claude.failure").read_text()

    def test_the_home_folder_is_no_project_even_as_a_repository(self):
        self.agent.folder = self.home
        self.work()
        self.git("init", "-q", self.home)
        self.work()
        self.agent.folder = "/"
        self.agent.prompt("at the top")
        self.agent.start_shell("true").end()
        self.assertEqual(self.stores(), [])

    def test_the_config_turns_it_off_and_on_for_a_project(self):
        config = self.home / ".config/subtx/config.json"
        here = str(self.root)
        for settings in ({"record": False}, {"projects": {here: {"record": False}}}):
            self.write(config, json.dumps(settings))
            self.work()
            self.assertEqual(self.stores(), [])
            self.assertNotIn("prompt's words", str([*self.shelf()]))
        self.write(config, json.dumps({"record": False, "projects": {here: {"record": True}}}))
        self.agent.write("c.txt", "c\n")
        self.assertEqual([*self.log().values()], [(["c.txt"], [])])

    def shelf(self):
        return (path.read_text() for path in self.store.glob(".hooks/*/*"))

    def test_our_own_child_is_not_recorded(self):
        self.env["SUBTX_CHILD"] = "1"
        self.work()
        self.assertFalse(self.store.exists())

    def test_a_malformed_or_oversized_event_changes_nothing(self):
        self.work()
        (store,) = [path for path in self.stores() if (path / "locks").exists()]
        before = snapshot(store), self.snapshot()
        call = {"hook_event_name": "PreToolUse", "tool_name": "Write", **self.agent.common()}
        events = {
            b"": "not a JSON object",
            b"[]": "not a JSON object",
            b'{"cwd": "\xff': "not a JSON object",
            b"[" * 100_000: "not a JSON object",
            json.dumps({**call, "session_id": 7}): "names no session",
            json.dumps({**call, "tool_input": {"file_path": "a\0b"}}): "no usable path",
            json.dumps({**call, "tool_input": {"content": "x" * (33 << 20)}}): "larger than 32 MiB",
        }
        for event, cause in events.items():
            self.assertEqual(self.hook("claude", event), {})
            self.assertIn(cause, self.failure())
        self.assertEqual((snapshot(store), self.snapshot()), before)

    def test_output_that_is_not_text_costs_no_change(self):
        call = self.agent.start_shell("cat /bin/sh; rm a.txt")
        self.sh("rm a.txt")
        call.end(tool_response={"stdout": "\0\ud800"})
        self.write("mine.txt", "mine\n")
        self.assertEqual([*self.log().values()], [([], ["a.txt"])])

    def test_an_end_without_a_start_is_a_gap(self):
        self.env["SUBTX_CHILD"] = "1"
        call = self.agent.start_write("b.txt", "b\n")
        del self.env["SUBTX_CHILD"]
        call.end()
        self.assertEqual(self.gaps(), ["Write b.txt was not recorded, as its start was missed"])

    def test_a_broken_config_is_a_gap_even_before_there_is_a_store(self):
        self.write(self.home / ".config/subtx/config.json", '{"record": "no"}')
        self.agent.write("b.txt", "b\n")
        self.assertIn("config.json", self.failure())
        self.assertRegex(*self.gaps(), "a call of Write may not be recorded: .*true or false")

    def test_the_status_is_0_without_a_current_folder_or_an_output(self):
        self.commit_all()
        self.write("sub/b.txt", "b\n")
        self.agent.folder = self.root / "sub"
        call = self.agent.start_shell("rm -r ../sub")
        ended = {"hook_event_name": "PostToolUse", "tool_name": "Bash", "tool_use_id": call.id}
        script = f"rm -r ../sub; exec {SUBTX} hook claude >/dev/full"
        event = json.dumps({**ended, **self.agent.common()})
        self.subtx("-c", script, program="sh", cwd="sub", input=event)
        self.write("mine.txt", "mine\n")
        self.subtx("undo", "--inferred", "take")
        self.assert_file("sub/b.txt", "b\n")
        self.assert_file("mine.txt", "mine\n")

    def test_a_damaged_store_stops_no_agent_and_the_gap_shows_once_it_is_mended(self):
        self.agent.write("first.txt", "1\n")
        (data,) = self.store.glob("*/data.mdb")
        sound = data.read_bytes()
        data.write_bytes(b"x" * len(sound))
        self.work()
        self.assertIn("damaged", self.failure())
        data.write_bytes(sound)
        self.assertRegex(self.gaps()[0], "a call of Write may not be recorded: .*damaged")
        self.assertIn("the prompt's words", self.log())

    def test_so_does_a_full_disk(self):
        disk = mount_small(self, "tmpfs", 16)
        self.store = disk / "state"
        self.env["SUBTX_HOME"] = str(self.store)
        self.agent.write("first.txt", "1\n")
        self.write("large.txt", "large\n" * 2_000_000)
        filler = fill(disk)
        self.agent.write("large.txt", "small\n")
        self.assertTrue((self.store / ".hooks/health/claude.failure").exists())
        filler.unlink()
        self.assertIn("not recorded", str(self.gaps()))
