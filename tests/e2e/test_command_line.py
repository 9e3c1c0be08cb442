"""The program as a person or a script meets it: flags, refusals, settings and output."""

import fcntl
import json
import os
import pty
import re
import select

from support.harness import ProjectTest, wait_until
from support.model_server import ModelServer
from support.sandbox import SandboxTest
from support.terminal import Terminal

WRITE = {"tool": "write", "path": "a", "content": "new"}


class Usage(ProjectTest):
    def test_bad_input_is_refused_with_its_cause_and_creates_nothing(self):
        run = ["run", "--model", "openai/m", "go"]
        cases = [
            (["aplpy"], "", "did you mean `apply`"),
            (["apply", "--dryrun"], "[]", "did you mean `--dry-run`"),
            (["apply", "--protect", "--dry-run"], "[]", "--protect must be followed"),
            (["apply", "--dry-run=no"], "[]", "takes no value"),
            (["apply", "--move", "a"], "[]", "SRC DST"),
            (["apply", "--on-conflict", "win"], "[]", "rollback|accept"),
            (["apply", "--scope", "../x"], "[]", "outside the project"),
            (["apply", "--scope", ""], "[]", "empty"),
            (["apply", "--timeout", "soon"], "[]", "seconds"),
            (["apply", "--events", "no/such/file"], "[]", "events file"),
            (["apply", "missing.json"], "", "missing.json"),
            (["apply"], '[{"tool":"write"', "line 1"),
            (["apply"], "{}", "array"),
            (["apply"], json.dumps([WRITE, {"tool": "rm"}]), "change 2"),
            (["-C", "nowhere", "status"], "", "nowhere"),
            (["--root", "nowhere", "status"], "", "nowhere"),
            (["run"], "", "argument is missing"),
            (["run", "two", "words"], "", "quotes"),
            (["run", "go"], "", "SUBTX_MODEL"),
            (["run", "-"], "a\0b", "NUL"),
            (run, "", "OPENAI_API_KEY"),
            ([*run, "--max-steps", "0"], "", "from 1"),
            ([*run, "--max-depth", "6"], "", "1 to 5"),
            ([*run, "--name", "n"], "", "--background"),
            (["undo"], "", "nothing to undo"),
        ]
        for arguments, given, cause in cases:
            with self.subTest(arguments):
                plain = self.subtx(*arguments, input=given, status=2)
                self.assertEqual(plain.stdout, "")
                self.assertIn(cause, plain.stderr)
                refusal = self.subtx_json(*arguments, input=given, status=2)
                self.assertEqual(list(refusal), ["error"])
                self.assertIn(cause, refusal["error"]["message"])
        self.assertFalse(self.store.exists())
        self.assert_tree({})

    def test_looking_at_a_project_without_a_store_creates_none(self):
        self.assertEqual(self.subtx_json("log"), [])
        self.assertEqual(self.subtx_json("status", "--all")["transactions"], [])
        self.assertEqual(self.subtx_json("recover")["restored"], [])
        self.assertEqual(self.subtx("recover", "--quiet").stdout, "")
        self.assertFalse(self.store.exists())

    def test_every_command_has_examples_and_each_flag_has_its_help(self):
        commands = re.findall(r"^  ([a-z]+)  ", self.subtx("--help").stdout, re.MULTILINE)
        self.assertIn("recover", commands)
        for command in commands:
            page = self.subtx(command, "--help").stdout
            self.assertIn("Examples:", page)
            # A flag's help stands in its column, on the flag's line or the next.
            bare = re.findall(r"^  --[a-z-]+(?: \S+)* *\n(?! {20,}\S)", page, re.MULTILINE)
            self.assertEqual(bare, [], command)
        self.assertRegex(self.subtx("--version").stdout, r"^subtx \d+\.\d+\.\d+\n$")

    def test_help_and_the_version_are_one_document_under_json(self):
        page = self.subtx("run", "--help").stdout
        self.assertEqual(self.subtx_json("run", "--help"), {"help": page})
        version = self.subtx("--version").stdout.split()[1]
        self.assertEqual(self.subtx_json("--version"), {"version": version})


class Paths(ProjectTest):
    def test_flags_start_from_the_current_folder_and_json_from_the_root(self):
        self.write(".git", "gitdir: elsewhere")
        self.write("{a,b}*/x", "old")
        inside = [{**WRITE, "path": "{a,b}*/x"}]
        self.subtx("-C", "{a,b}*", "apply", "--scope", "*", input=json.dumps(inside))
        self.assert_file("{a,b}*/x", "new")
        result = self.apply([{**WRITE, "path": "a/x"}], "--scope=.", cwd="{a,b}*", status=1)
        self.assertEqual((result["reason"], result["error"]["code"]), ("denied", "out_of_scope"))

    def test_an_absolute_path_may_enter_the_project_through_a_link(self):
        link = self.base / "link"
        link.symlink_to(self.root)
        self.apply([WRITE], "--root", link, "--write", link / "a", cwd="..")
        self.assert_file("a", "new")

    def test_the_implicit_scope_is_literal_follows_links_and_obeys_protect(self):
        self.write("AGENTS.md", "old")
        (self.root / "CLAUDE.md").symlink_to("AGENTS.md")
        self.apply([{**WRITE, "path": "CLAUDE.md"}, {**WRITE, "path": "{x,y}*"}])
        self.assert_file("AGENTS.md", "new")
        self.assert_file("{x,y}*", "new")
        self.assertIsNotNone(self.apply([WRITE], "--protect", "a", status=None)["error"])
        self.assert_absent("a")


class Apply(ProjectTest):
    def test_one_failure_takes_all_back(self):
        reads = [{"tool": "read", "path": path} for path in ("a", "absent")]
        result = self.apply([WRITE, *reads], status=1)
        self.assertEqual(result["reason"], "failed")
        self.assertEqual(result["tool_names"], ["write", "read", "read"])
        self.assertIn("new", result["results"][1])
        self.assertIn("change 3", result["error"]["message"])
        self.assert_tree({})

    def test_an_absolute_path_may_reach_the_root_through_a_link(self):
        link = self.base / "link"
        link.symlink_to(self.root)
        move = {"tool": "move", "source": f"{link}/a", "destination": f"{link}/new/b"}
        self.apply([{**WRITE, "path": f"{link}/a"}, move])
        self.assert_file("new/b", "new")
        refused = self.apply([{**WRITE, "path": f"{self.base}/a"}], status=2)
        self.assertEqual(refused["error"]["code"], "outside_project")

    def test_a_link_can_be_replaced_by_a_folder_with_files(self):
        self.write("real/a", "old")
        (self.root / "link").symlink_to("real")
        before = self.snapshot()
        self.apply([{"tool": "delete", "path": "link"}, {**WRITE, "path": "link/a"}])
        self.assert_file("link/a", "new")
        self.assert_file("real/a", "old")
        self.subtx("undo")
        self.assert_tree(before)

    def test_a_wrong_hash_is_a_conflict(self):
        self.write("a", "old")
        result = self.apply([{**WRITE, "if_hash": "1" * 64}], status=1)
        self.assertEqual(result["reason"], "conflict")
        self.assert_file("a", "old")

    def test_an_id_must_be_new(self):
        self.apply([WRITE], "--invocation", "job")
        self.apply([{**WRITE, "content": "newer"}], "--invocation", "job", status=2)
        self.assert_file("a", "new")

    def test_undo_and_redo_are_transactions_of_their_own(self):
        ids = [self.apply([WRITE])["id"], self.subtx_json("undo")["id"]]
        self.assert_tree({})
        ids.append(self.subtx_json("redo")["id"])
        self.assert_file("a", "new")
        self.assertEqual([entry["id"] for entry in self.subtx_json("log")], ids[::-1])
        self.assertEqual(len(self.subtx_json("log", "--limit", "2")), 2)
        self.assertIn(ids[0], self.subtx("log").stdout)


class Settings(ProjectTest):
    def configure(self, settings):
        self.write(self.home / ".config/subtx/config.json", json.dumps(settings))

    def test_flags_come_before_the_environment_and_that_before_the_file(self):
        server = ModelServer(self, [{"text": "Done.", "repeat": True}])
        self.configure({"model": "openai/file", "base_url": server.origin + "/v1", "max_steps": 3})
        self.subtx("run", "go")
        self.env["SUBTX_MODEL"] = "openai/environment"
        self.subtx("run", "go")
        self.subtx("run", "go", "--model", "openai/flag", "--max-steps", "4")
        models = [request.body["model"] for request in server.requests]
        self.assertEqual(models, ["file", "environment", "flag"])
        self.assertIn("3 steps", server.requests[0].system)
        self.assertIn("4 steps", server.requests[2].system)

    def test_the_files_server_is_not_used_for_another_vendor(self):
        server = ModelServer(self, [])
        self.configure({"model": "openai/file", "base_url": server.origin})
        refused = self.subtx("run", "go", "--model", "anthropic/m", status=2)
        self.assertIn("ANTHROPIC_API_KEY", refused.stderr)

    def test_a_wrong_setting_is_named_with_its_file(self):
        for settings, cause in [
            ({"max-steps": 3}, "`max-steps` is not a setting.* max_steps,"),
            ({"timeout": "3"}, '"timeout" must be a number, not a string'),
            ({"history": {"days": 0}}, "days"),
            ({"history": 90}, '"history" must be an object'),
            ({"histroy": {"days": 90}}, "`histroy` is not a setting"),
        ]:
            self.configure(settings)
            message = self.apply([WRITE], status=2)["error"]["message"]
            self.assertRegex(message, f"config.json: .*{cause}")


class Output(ProjectTest):
    def on_terminal(self, *arguments, **options):
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        self.finish(self.start(*arguments, stdout=theirs, stderr=theirs, **options))
        os.write(theirs, b"END")
        os.close(theirs)
        shown = b""
        while not shown.endswith(b"END"):
            shown += os.read(ours, 4096)
        return shown.decode()

    def test_a_terminal_gets_colour_and_no_control_characters_from_a_model(self):
        turns = [{"calls": [{**WRITE, "path": "a\x1b[2J"}]}, "\x1b]0;title\x07\x9b"]
        script = self.write(self.base / "turns.json", json.dumps(turns))
        run = ["run", "--scope", ".", "--model", f"script/{script}", "go"]
        shown = self.on_terminal(*run, env={"NO_COLOR": "1"})
        self.assertNotRegex(shown, "[\x1b\x07\x9b]")
        self.assertIn(r'write "a\x1b[2J"', shown)
        self.assertIn(r"\x1b]0;title", shown)
        self.assertIn("\x1b[32mcommitted", self.on_terminal(*run))

    def test_long_work_shows_its_stages_on_a_terminal_only(self):
        many = [{"tool": "mkdir", "path": f"folder{number}"} for number in range(300)]
        changes = self.write(self.base / "changes.json", json.dumps(many))
        shown = Terminal(self, "apply", "--dry-run", changes).finish()
        self.assertIn("preparing: 1 of 300", shown)
        self.assertIn("and 280 more", shown)
        self.assertIn("changing files: ", Terminal(self, "redo").finish())
        self.assertNotIn(" of 300", Terminal(self, "undo", "--quiet").finish())
        self.assertNotIn(" of 300", self.subtx("redo").stderr)

    def test_so_does_a_long_rollback(self):
        for number in range(300):
            self.write(f"many/{number}", "")
        turns = [{"calls": [{"tool": "delete", "path": "many", "recursive": True}]}]
        script = self.write(self.base / "turns.json", json.dumps(turns))
        flags = "--live", "--scope", ".", "--max-steps", "1", "--model", f"script/{script}"
        shown = Terminal(self, "run", *flags, "go").finish(1)
        self.assertRegex(shown, r"(?s)changing files: .*rolling back: ")

    def test_an_empty_patch_is_explained_on_a_terminal_only(self):
        self.apply([])
        self.assertIn("changed no file", self.on_terminal("diff"))
        piped = self.subtx("diff")
        self.assertEqual(piped.stdout + piped.stderr, "")

    def test_closed_descriptors_harm_neither_the_work_nor_the_store(self):
        changes = self.write(self.base / "changes.json", json.dumps([WRITE]))
        self.subtx("apply", changes, preexec_fn=lambda: os.closerange(0, 3))
        self.assertEqual(self.subtx_json("log")[0]["outcome"], "committed")

    def test_a_failed_write_spoils_a_listing_but_not_a_commit(self):
        with open(self.write(self.base / "output", "")) as unwritable:
            self.subtx("apply", input=json.dumps([WRITE]), stdout=unwritable)
            self.assertIn("cannot write", self.subtx("log", stdout=unwritable, status=2).stderr)
        self.assert_file("a", "new")


class OutputOfCommands(SandboxTest):
    def test_losing_it_takes_the_work_back(self):
        self.write("a", "precious")
        with open(self.write(self.base / "output", "")) as unwritable:
            ended = self.subtx("exec", "--scope", ".", "--", "sh", "-c", "cat a && rm a",
                               stdout=unwritable, status=1)
        self.assertIn("cannot write", ended.stderr)
        self.assert_file("a", "precious")

    def test_a_reader_that_has_stalled_does_not_hold_up_cancellation(self):
        reading, writing = os.pipe()
        self.addCleanup(os.close, reading)
        self.addCleanup(os.close, writing)
        process = self.start("exec", "--", "yes", stdout=writing)
        wait_until(lambda: not select.select([], [writing], [], 0)[1], "a full pipe")
        process.terminate()
        self.finish(process, status=1)

    def test_a_reader_that_has_stalled_does_not_hold_up_the_time_limit(self):
        # The first command never ends; the second succeeds with some of its output unsent.
        for script in "yes", "head -c 80000 /dev/zero && rm a":
            with self.subTest(script):
                self.write("a", "precious")
                reading, writing = os.pipe()
                self.addCleanup(os.close, reading)
                self.addCleanup(os.close, writing)
                fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, 65536)
                ended = self.subtx("exec", "--scope", ".", "--timeout", 0.5, "--",
                                   "sh", "-c", script, stdout=writing, status=1)
                self.assertIn("rolled back (timeout)", ended.stderr)
                self.assert_file("a", "precious")
