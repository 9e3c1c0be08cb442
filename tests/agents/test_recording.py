"""After `subtx setup`, what each real agent does by itself can be undone."""

import json
import os
import shutil
import signal

from support import agents
from support.harness import snapshot, wait_until

BEFORE = "first\n2\n3\n4\n5\n6\n7\nlast\n"


class Cases:
    def setUp(self):
        super().setUp()
        self.write("story.txt", BEFORE)
        self.git("init", "-q")
        self.git("add", ".")
        self.git("commit", "-qm", "Begin")
        self.write("notes.txt", "never committed\n")

    def child_call(self, tool, **arguments):
        def turn(request):
            (name,) = (name for name in request.tools if "subtx" in name and name.endswith(tool))
            namespace, _, name = name.rpartition(".")
            return {"calls": [{"tool": name, "namespace": namespace, "arguments": arguments}]}

        return turn

    def model_knows_of_subtx(self):
        return "subtx" in json.dumps(self.model.requests[-1].body).replace("subtx-test", "")

    def log(self):
        return self.subtx_json("log")

    def test_an_edit_and_a_deletion_are_undone_around_a_persons_edit(self):
        self.subtx("setup")
        self.assertNotIn("last event", self.subtx("doctor", status=None).stdout)
        edit = self.edit("story.txt", "first", "agent")
        self.ask("tidy up the story", *edit, self.shell("rm notes.txt"), "Done.")
        self.assert_absent("notes.txt")
        self.assertIn("last event", self.subtx("doctor", status=None).stdout)
        self.write("story.txt", self.read("story.txt").replace(b"last", b"person"))

        (turn,) = self.log()
        self.assertEqual((turn["agent"], turn["inferred"]), (self.program, ["notes.txt"]))
        self.assertIn("tidy up the story", self.subtx("log").stdout)
        self.assertIn("-first\n+agent\n", self.subtx("diff").stdout)
        self.assertIn("inferred", self.subtx("undo", status=2).stderr)
        self.subtx("undo", "--inferred", "take")
        self.assert_file("story.txt", BEFORE.replace("last", "person"))
        self.assert_file("notes.txt", "never committed\n")

        notice = r"subtx undo.*taken back.*\n- notes.txt\n- story.txt"
        self.assertNotRegex(self.model.requests[-1].text, notice)
        self.ask("go on", "Done.", again=True)
        self.assertRegex(self.model.requests[-1].text, notice)

    def test_a_sub_agents_work_is_undone_by_itself(self):
        self.subtx("setup")
        helper = self.sub_agent("write the summary", self.create("summary.txt", "short\n"))
        self.ask("do both", *self.edit("story.txt", "first", "agent"), *helper, "Done.")
        by_path = {tuple(each["write_targets"]): each["id"] for each in self.log()}
        self.assertEqual({*by_path}, {("story.txt",), ("summary.txt",)})
        self.assertIn("write the summary", self.subtx("log").stdout)
        self.subtx("undo", by_path["summary.txt",])
        self.assert_absent("summary.txt")
        self.assert_file("story.txt", BEFORE.replace("first", "agent"))

    def test_calls_in_one_reply_are_recorded_without_git(self):
        shutil.rmtree(self.root / ".git")
        self.write("package.json", "{}\n")
        self.subtx("setup")
        before = self.snapshot()
        turns = [self.shell("rm notes.txt; false"), self.create("new/one.txt", "1\n")]
        turns += [self.shell("sed -i s/first/agent/ story.txt"), self.create("two.txt", "2\n")]
        self.ask("do it all", {"calls": [turn["calls"][0] for turn in turns]}, "Done.")
        (turn,) = self.log()
        self.assertEqual(turn["inferred"], ["notes.txt", "story.txt"])
        self.subtx("undo", "--inferred", "take")
        self.assert_tree(before)

    def test_a_killed_agents_work_is_undone(self):
        self.subtx("setup")
        self.model.turns += self.edit("story.txt", "first", "agent")
        self.model.turns.append(self.shell("rm notes.txt; exec sleep 600"))
        agent = self.start(*self.headless("tidy up", False), program=self.program, process_group=0)
        wait_until(lambda: not (self.root / "notes.txt").exists(), "the deletion")
        os.killpg(agent.pid, signal.SIGKILL)
        agent.wait()
        self.subtx("undo", "--inferred", "take")
        self.assert_file("story.txt", BEFORE)
        self.assert_file("notes.txt", "never committed\n")

    def test_the_agent_takes_back_its_own_turn_and_applies_through_the_server(self):
        self.subtx("setup")
        edit = {"tool": "edit", "path": "story.txt", "old": "last", "new": "applied"}
        turns = [self.shell("rm notes.txt"), self.mcp("undo", inferred="take")]
        turns += [self.mcp("apply", changes=[edit]), self.shell("touch made")]
        self.ask("think twice", *turns, "Done.")
        self.assert_file("notes.txt", "never committed\n")
        self.assert_file("story.txt", BEFORE.replace("last", "applied"))
        changed = [each["write_targets"] + each["delete_targets"] for each in self.log()]
        self.assertEqual(changed, [["made"], ["story.txt"], ["notes.txt"], ["notes.txt"]])

    def test_the_users_rule_against_a_command_still_holds(self):
        self.forbid("rm")
        self.subtx("setup")
        self.ask("tidy up", self.shell("rm notes.txt"), self.shell("touch made"), "Done.")
        self.assert_file("notes.txt", "never committed\n")
        self.assertEqual([each["inferred"] for each in self.log()], [["made"]])

    def test_the_agent_delegates_to_another_of_itself(self):
        self.subtx("setup")
        edit = self.child_call("edit", path="story.txt", old="first", new="child")
        self.model.sub_agents["rewrite the opening"] = [edit, "Finished."]
        task = self.mcp("delegate", instruction="rewrite the opening", scope={"all": ["story.txt"]})
        self.ask("have it done", task, "Done.")
        self.assertIn("committed", self.model.requests[-1].tool_results()[-1])
        self.assert_file("story.txt", BEFORE.replace("first", "child"))
        self.assertEqual([each["write_targets"] for each in self.log()], [["story.txt"]])

    def test_after_removal_the_agent_is_as_it_was(self):
        before = snapshot(self.home)
        self.subtx("setup")
        self.subtx("setup", "--remove")
        self.assertEqual(snapshot(self.home), before)

        self.subtx("setup")
        self.ask("begin", self.create("one.txt", "1\n"), "Done.")
        self.assertTrue(self.model_knows_of_subtx())
        self.subtx("setup", "--remove")
        self.ask("go on", self.create("two.txt", "2\n"), "Done.")
        self.assertFalse(self.model_knows_of_subtx())
        self.assert_file("two.txt", "2\n")
        self.assertEqual([each["write_targets"] for each in self.log()], [["one.txt"]])


class Claude(Cases, agents.ClaudeTest):
    def test_sub_agents_in_the_background_each_get_a_transaction(self):
        self.subtx("setup")
        calls = []
        for name in "left", "right":
            turns = self.create(f"{name}/a", "a\n"), self.create(f"{name}/b", "b\n")
            calls += self.sub_agent(f"fill the {name} side", *turns)[0]["calls"]
            calls[-1]["arguments"]["run_in_background"] = True
        self.model.turns += [{"calls": calls}, {"text": "Waiting.", "repeat": True}]
        self.subtx(*self.headless("split the work", False), program=self.program)
        self.assertEqual(
            {each["description"]: each["write_targets"] for each in self.log()},
            {f"fill the {n} side, please": [f"{n}/a", f"{n}/b"] for n in ("left", "right")},
        )


class Codex(Cases, agents.CodexCodeModeTest):
    def test_the_mount_points_of_its_sandbox_are_not_its_work(self):
        self.subtx("setup")
        look = self.shell(f"stat -c '%n is a %F' .codex; {agents.SUBTX} log")
        self.ask("look", *self.edit("story.txt", "first", "agent"), look, "Done.")
        self.assertIn(".codex is a directory", self.model.requests[-1].text)
        self.assertEqual([each["inferred"] for each in self.log()], [[]])

    def test_a_patch_inside_a_command_is_exact(self):
        self.subtx("setup")
        before = self.snapshot()
        patch = "*** Update File: story.txt\n*** Move to: tale.txt\n@@\n-first\n+agent\n"
        patch = f"*** Begin Patch\n{patch}*** Delete File: notes.txt\n*** End Patch\n"
        self.ask("rename it", self.shell(f"apply_patch <<'END'\n{patch}END\n"), "Done.")
        self.assert_file("tale.txt", BEFORE.replace("first", "agent"))
        self.subtx("undo")
        self.assert_tree(before)


class Opencode(Cases, agents.OpencodeTest):
    pass


class Gemini(Cases, agents.GeminiTest):
    def test_the_agent_delegates_to_another_of_itself(self):
        """It hides keys from its servers, so `setup` asks for the key in this file."""
        self.write(self.home / ".gemini/.env", f"GEMINI_API_KEY={self.env['GEMINI_API_KEY']}\n")
        super().test_the_agent_delegates_to_another_of_itself()

    def test_no_key_reaches_its_settings_when_it_saves_them(self):
        self.subtx("setup")
        self.subtx("mcp", "add", "--scope", "user", "other", "true", program=self.program)
        saved = (self.home / self.settings).read_text()
        self.assertIn('"other"', saved)
        self.assertNotIn(self.env["GEMINI_API_KEY"], saved)
