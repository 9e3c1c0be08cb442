"""`subtx hook`: other agents' edits and commands become transactions that can be undone."""

import json
import os

from support.calls import edit
from support.crashing import start_working
from support.harness import SUBTX
from support.hooked import AGENTS, LINES, Call, Claude, Codex, Gemini, HookTest, Opencode


class EveryAgent(HookTest):
    def undo_around_a_person(self, agent):
        self.write("notes.txt", "untracked\n", mode=0o640)
        self.assertEqual(agent.prompt(f"tidy up, {agent.name}"), "")
        agent.edit("a.txt", "line b", "the agent's")
        self.write("mine.txt", agent.name)
        agent.shell("rm notes.txt")
        agent.stop()
        self.replace("a.txt", "line i", "the person's")
        newest = self.subtx_json("log")[0]
        self.assertEqual((newest["agent"], newest["outcome"]), (agent.name, "committed"))
        self.assertEqual(self.log()[f"tidy up, {agent.name}"], (["a.txt"], ["notes.txt"]))

        self.assertEqual(self.subtx_json("undo", status=2)["error"]["code"], "inferred")
        self.subtx("undo", "--inferred", "take")
        self.assert_file("a.txt", LINES.replace("line i", "the person's"))
        self.assert_file("notes.txt", "untracked\n")
        self.assertEqual((self.root / "notes.txt").stat().st_mode & 0o777, 0o640)
        self.assert_file("mine.txt", agent.name)
        self.assertRegex(agent.prompt("next"), r"(?s)taken back.*- a\.txt\n- notes\.txt\n$")
        self.assertEqual(agent.prompt("and again"), "")
        self.write("a.txt", LINES)

    def test_an_edit_and_a_deletion_are_undone_around_a_persons_edit_without_git(self):
        self.write("a.txt", LINES)
        for kind in AGENTS:
            with self.subTest(kind.name):
                self.undo_around_a_person(kind(self))

    def test_the_same_with_git(self):
        self.write("a.txt", LINES)
        self.commit_all()
        for kind in AGENTS:
            with self.subTest(kind.name):
                self.undo_around_a_person(kind(self))


class TurnTest(HookTest):
    def setUp(self):
        super().setUp()
        self.write("a.txt", LINES)

    def begin(self, kind, prompt="work"):
        agent = kind(self)
        agent.prompt(prompt)
        return agent


class Turns(TurnTest):
    def test_a_turn_that_changes_nothing_leaves_nothing_and_show_lists_the_calls(self):
        agent = self.begin(Claude, "only look")
        agent.shell("ls >/dev/null")
        agent.prompt("two lines\nof prompt")
        agent.shell("test -f a.txt")
        agent.write("new/b.txt", "b\n")
        agent.start_shell("false").end(event="PostToolUseFailure")
        self.assertEqual(list(self.log()), ["two lines..."])
        shown = self.subtx_json("show")
        self.assertEqual(shown["task"], "two lines\nof prompt")
        self.assertEqual(
            [(each["summary"], each["ok"]) for each in shown["trail"]],
            [("Bash test -f a.txt", True), ("Write new/b.txt", True), ("Bash false", False)],
        )
        self.subtx("undo")
        self.assert_absent("new")

    def test_keys_in_prompts_and_commands_are_not_stored(self):
        keys = [f"dummy{i}Value" for i in range(5)] + ["sk-dummy0123456789abcdef"]
        self.env["DEPLOY_TOKEN"] = keys[0]
        self.write(".env", f"DB_PASSWORD={keys[1]}\n")
        text = "use {} {} API_KEY={} Bearer {} x-api-key:{} and {} now".format(*keys)
        agent = self.begin(Claude, text)
        agent.write("b.txt", "b\n")
        self.assertRegex(*self.log(), r"^use \[\$DEPLOY_TOKEN\] \[secret:DB_PASSWORD\] .* now$")
        (self.root / ".env").unlink()  # which the baseline would copy
        agent.shell(f"true {keys[0]} --token {keys[2]} {keys[5]} https://me:{keys[3]}@h.invalid")
        stored = b"".join(path.read_bytes() for path in self.store.rglob("*") if path.is_file())
        self.assertEqual([key for key in keys if key.encode() in stored], [])

    def test_passwords_in_options_are_not_stored(self):
        command = "mkdir -p d; curl -u me:{0}; x --password {0}; mysql -p{0}; sshpass -p '{0}'"
        agent = self.begin(Claude)
        agent.write("b.txt", "b\n")
        agent.start_shell(command.format("dummy")).end()
        self.assertEqual(
            self.subtx_json("show")["trail"][-1]["summary"],
            "Bash " + command.replace("-p{0}", "{0}").format("[secret]"),
        )

    def test_a_turn_that_no_person_started_is_named_after_the_one_before(self):
        claude = self.begin(Claude, "build")
        claude.prompt("<task-notification>\n<status>completed</status>\n</task-notification>")
        claude.write("b.txt", "b\n")
        gemini = self.begin(Gemini, "test")
        gemini.stop(stop_hook_active=False)
        gemini.prompt("The tests fail; go on.")
        gemini.write("c.txt", "c\n")
        gemini.stop(stop_hook_active=True)
        self.assertEqual(
            self.log(), {"build (continued)": (["b.txt"], []), "test (continued)": (["c.txt"], [])}
        )

    def test_only_the_session_whose_work_stays_undone_is_told(self):
        first, second = self.begin(Claude, "first"), self.begin(Claude, "second")
        second.write("b.txt", "b\n")
        first.edit("a.txt", "line a", "A")
        self.subtx("undo")
        self.assertEqual(second.prompt("more"), "")
        self.subtx("redo")
        self.assertEqual(first.prompt("more"), "")


class FileTools(TurnTest):
    def test_a_patch_adds_updates_moves_and_deletes_from_a_subfolder(self):
        self.write("src/old.c", "f\nint a;\ng\nint a;\n")
        self.write("src/gone.c", "gone\n")
        self.write("crlf.txt", "one\r\ntwo\r\n")
        before = self.snapshot()
        agent = self.begin(Codex)
        agent.folder = self.root / "src"
        agent.start_patch(
            "*** Add File: x/y/1.c\n+1\n*** Add File: x/2.c\n+2\n*** Delete File: gone.c\n"
            "*** Update File: old.c\n*** Move to: new.c\n@@ g\n-int a;\n+int b;\n"
            "*** Update File: ../crlf.txt\n@@\n one\n-two\n+2\n@@\n+3\n"
        )
        self.sh("cd src; mkdir -p x/y; echo 1 >x/y/1.c; echo 2 >x/2.c; rm gone.c old.c")
        self.write("src/new.c", "f\nint a;\ng\nint b;\n")
        self.write("crlf.txt", "one\r\n2\r\n3\r\n")
        self.subtx("undo")  # with no end told, and yet nothing is inferred
        self.assert_tree(before)

    def test_links_and_notebooks(self):
        os.symlink("a.txt", self.root / "through")
        os.symlink("a.txt", self.root / "replaced")
        os.symlink("later.txt", self.root / "dangling")
        os.symlink(self.root, self.base / "alias")
        self.write("n.ipynb", "{}")
        before = self.snapshot()
        agent = self.begin(Claude)
        agent.folder = self.base / "alias"
        agent.edit("through", "line a", "A")
        agent.write("dangling", "made\n")
        call = agent.start_write("replaced", "a file\n")
        self.sh("rm replaced; echo a file >replaced")
        call.end()
        call = Call(agent, "NotebookEdit", {"notebook_path": str(self.root / "n.ipynb")})
        self.write("n.ipynb", '{"cells": []}')
        call.end()
        self.assertEqual(self.log(), {"work": (["a.txt", "later.txt", "replaced"], ["n.ipynb"])})
        self.subtx("undo", "--inferred", "take")
        self.assert_tree(before)

    def test_a_file_is_recorded_in_its_own_project_or_worktree_or_nowhere(self):
        self.commit_all()
        self.git("worktree", "add", "-q", ".claude/worktrees/w")
        self.git("init", "-q", self.base / "other")
        agent = self.begin(Claude)
        command = agent.start_shell("sleep 9")
        for path in (".claude/worktrees/w/b.txt", "../other/c.txt", "../loose.txt", ".git/x"):
            agent.write(path, "text\n")
        command.end()
        self.assertEqual(self.log(), {})
        self.assertEqual(self.log(cwd=".claude/worktrees/w"), {"work": (["b.txt"], [])})
        self.assertEqual(self.log(cwd="../other"), {"work": (["c.txt"], [])})
        self.subtx("undo", cwd="../other")
        self.assertIn("c.txt", agent.prompt("next"))

    def test_a_persons_save_after_a_refused_call_is_nobodys(self):
        for kind in AGENTS:
            agent = self.begin(kind)
            agent.start_edit("a.txt", "line b", "the agent's")
            self.write("a.txt", LINES + f"the person's, {kind.name}\n")
            self.assertEqual(self.log(), {})
            agent.prompt("no, not that")
        self.assertEqual(self.log(), {})

    def test_an_edit_with_a_persons_save_in_it_is_only_inferred(self):
        killed = self.begin(Claude, "killed")
        killed.start_edit("a.txt", "line b", "B")
        self.replace("a.txt", "line b", "B")
        self.replace("a.txt", "line h", "saved afterwards")
        asking = self.begin(Gemini, "asked first")
        call = asking.start_edit("a.txt", "line c", "C")
        self.replace("a.txt", "line j", "saved meanwhile")
        self.replace("a.txt", "line c", "C")
        call.end()
        self.assertEqual(self.log(), {"killed": ([], ["a.txt"]), "asked first": ([], ["a.txt"])})

    def test_a_save_after_an_edit_whose_end_never_came_stays(self):
        agent = self.begin(Claude)
        agent.start_edit("a.txt", "line b", "B")
        self.replace("a.txt", "line b", "B")
        self.assertIn("+B", self.subtx("diff").stdout)
        self.replace("a.txt", "line h", "H")
        agent.stop()
        self.subtx("undo")
        self.assert_file("a.txt", LINES.replace("line h", "H"))

    def test_parallel_edits_of_one_file_are_exact(self):
        agent = self.begin(Opencode)
        calls = [agent.start_edit("a.txt", f"line {name}", name.upper()) for name in "bh"]
        self.replace("a.txt", "line b", "B")
        self.replace("a.txt", "line h", "H")
        for call in calls:
            call.end()
        self.subtx("undo")
        self.assert_file("a.txt", LINES)

    def test_edits_that_start_together_and_run_in_turn_are_exact(self):
        agent = self.begin(Opencode)
        calls = {name: agent.start_edit("a.txt", f"line {name}", name.upper()) for name in "beh"}
        for name, call in calls.items():
            self.replace("a.txt", f"line {name}", name.upper())
            call.end()
        self.assertEqual(self.log(), {"work": (["a.txt"], [])})

    def test_a_save_among_parallel_edits_is_never_exact(self):
        for moment in "bh":
            self.write(f"{moment}.txt", LINES)
            agent = self.begin(Opencode, moment)
            path = f"{moment}.txt"
            calls = {name: agent.start_edit(path, f"line {name}", name.upper()) for name in "bh"}
            for name, call in calls.items():
                self.replace(path, f"line {name}", name.upper())
                if name == moment:
                    self.replace(path, "line e", "the person's")
                call.end()
            self.assertEqual(self.log()[moment][1], [path])

    def test_an_edit_whose_place_the_tool_guessed_is_only_inferred(self):
        call = self.begin(Gemini).start_edit("a.txt", "line  b", "B")
        self.replace("a.txt", "line h", "the person's")
        self.replace("a.txt", "line b", "B")
        call.end()
        self.assertEqual(self.log(), {"work": ([], ["a.txt"])})

    def test_a_file_tool_makes_no_baseline(self):
        self.write("large.bin", os.urandom(1 << 20))
        self.begin(Claude).edit("a.txt", "line b", "B")
        sizes = (path.stat().st_blocks * 512 for path in self.store.rglob("*"))
        self.assertLess(sum(sizes), 1 << 19)


class Commands(TurnTest):
    def test_a_sandboxs_mount_point_is_no_change_unless_something_is_put_in_it(self):
        call = self.begin(Codex).start_shell("make")
        (self.root / ".aws").mkdir()
        self.write(".codex/notes", "real\n")
        self.subtx("log")
        (self.root / ".aws").rmdir()
        call.end()
        self.assertNotIn(".aws", self.subtx_json("log")[0]["inferred"])
        self.subtx("undo", "--inferred", "take")
        self.assert_absent(".codex")

    def test_the_deletion_of_an_ignored_folder_is_a_gap(self):
        self.write(".gitignore", "data/\n")
        self.write("data/only.csv", "1\n")
        self.write("src/data/only.csv", "2\n")
        self.commit_all()
        agent = self.begin(Claude)
        agent.edit("a.txt", "line a", "A")
        agent.prompt("clean up")
        agent.shell("rm -r data src")
        self.assertEqual([gap.split(",")[0] for gap in self.gaps()],
                         ["data was deleted", "src/data was deleted"])

    def test_after_esc_the_next_prompt_ends_a_command(self):
        agent = self.begin(Claude)
        agent.start_shell("rm a.txt; sleep 100")
        self.sh("rm a.txt")
        agent.prompt("stop that")
        self.write("mine.txt", "mine\n")
        agent.shell("true")
        self.assertEqual(self.log(), {"work": ([], ["a.txt"])})

    def test_undo_finds_what_a_killed_agents_command_did_and_ends_it(self):
        self.begin(Gemini).start_shell("rm a.txt")
        self.sh("rm a.txt")
        self.subtx("undo", "--inferred", "take")
        self.assert_file("a.txt", LINES)
        self.write("mine.txt", "mine\n")
        self.assertEqual(self.log(), {"work": ([], ["a.txt"])})

    def test_a_command_that_runs_on_after_an_interrupt_or_ends_late(self):
        codex = self.begin(Codex, "interrupted")
        codex.start_shell("sleep 5; touch b.txt")
        codex.send("Interrupt")
        self.sh("touch b.txt")
        codex.prompt("next")
        opencode = self.begin(Opencode, "aborted")
        call = opencode.start_shell("touch c.txt")
        opencode.stop()
        opencode.edit("a.txt", "line a", "A")
        self.sh("touch c.txt")
        call.end()
        self.assertEqual(
            self.log(), {"interrupted": ([], ["b.txt"]), "aborted": (["a.txt"], ["c.txt"])}
        )

    def test_a_background_command_counts_for_its_turn_until_its_notice(self):
        agent = self.begin(Claude)
        call = agent.start_shell("sleep 9; touch late", run_in_background=True)
        call.end()
        agent.stop(background_tasks=[{"id": "b1", "type": "shell"}])
        agent.prompt("meanwhile")
        agent.edit("a.txt", "line a", "A")
        self.sh("touch late")
        agent.prompt(f"<task-notification>\n<tool-use-id>{call.id}</tool-use-id>")
        self.write("mine.txt", "mine\n")
        self.assertEqual(self.log(), {"work": ([], ["late"]), "meanwhile": (["a.txt"], [])})

    def test_a_patch_in_a_shell_call_ends_that_call(self):
        agent = self.begin(Codex)
        outer = agent.start_shell("apply_patch <<EOF")
        agent.fields["parent_tool_use_id"] = outer.id
        agent.edit("a.txt", "line a", "A")
        self.write("mine.txt", "mine\n")
        self.assertEqual(self.log(), {"work": (["a.txt"], [])})

    def test_two_agents_share_a_tree_and_a_file(self):
        first, second = self.begin(Claude, "commands"), self.begin(Codex, "patches")
        call = first.start_shell("./script")
        self.replace("a.txt", "line a", "before the patch")
        second.edit("a.txt", "line e", "patched")
        second.write("new/b.txt", "b\n")
        self.replace("a.txt", "line j", "after the patch")
        call.end()
        works = self.log()
        self.assertEqual(works["commands"], ([], ["a.txt"]))
        self.assertEqual((works["patches"][0][0], works["patches"][1]), ("a.txt", []))
        self.subtx("undo", "--inferred", "take")
        self.assert_file("a.txt", LINES.replace("line e", "patched"))
        self.assert_file("new/b.txt", "b\n")

    def test_a_command_that_puts_back_an_edit_is_seen(self):
        first, second = self.begin(Claude, "reverts"), self.begin(Codex, "patches")
        call = first.start_shell("git checkout .")
        second.edit("a.txt", "line e", "patched")
        self.write("a.txt", LINES)
        call.end()
        self.assertEqual(self.log(), {"reverts": ([], ["a.txt"]), "patches": (["a.txt"], [])})

    def test_of_parallel_commands_the_one_that_names_a_file_gets_it(self):
        first, second = self.begin(Claude, "first"), self.begin(Gemini, "second")
        calls = [first.start_shell("touch one"), second.start_shell("touch two")]
        self.sh("touch one two")
        for call in calls:
            call.end()
        self.assertEqual(self.log(), {"first": ([], ["one"]), "second": ([], ["two"])})

    def test_what_subtx_lands_during_a_command_is_not_recorded_again(self):
        self.write("d/x.txt", "x\n")
        agent = self.begin(Claude, "edit")
        agent.edit("a.txt", "line a", "A")
        agent.prompt("use subtx")
        calls = [
            {"tool": "write", "path": "n/e/w.txt", "content": "new\n"},
            {"tool": "move", "source": "d", "destination": "moved"},
        ]
        self.write("../calls.json", json.dumps(calls))
        agent.shell(f"({SUBTX} undo && {SUBTX} apply ../calls.json) >../o 2>&1 && echo k >>a.txt")
        self.assertEqual(self.log(), {"edit": (["a.txt"], []), "use subtx": ([], ["a.txt"])})
        self.subtx("undo", "--inferred", "take")
        self.assert_file("a.txt", LINES)

    def test_a_file_is_brought_back_although_subtx_wrote_there_in_the_same_command(self):
        self.write("../calls.json", json.dumps([{"tool": "write", "path": "a.txt", "content": ""}]))
        self.begin(Claude).shell(f"rm a.txt; {SUBTX} apply ../calls.json >../o 2>&1")
        self.subtx("undo")
        self.subtx("undo", "--inferred", "take")
        self.assert_file("a.txt", LINES)

    def test_a_live_transactions_changes_are_its_own_but_a_draft_hides_nothing(self):
        self.write("b.txt", "b\n")
        call = self.begin(Claude).start_shell("./script")
        start_working(self, [edit("a.txt", "line a", "drafted")])
        live = start_working(self, [edit("b.txt", "b", "live")], "--live")
        self.sh("rm a.txt")
        self.assertEqual(self.log(), {"work": ([], ["a.txt"])})
        live.terminate()
        self.finish(live, status=None)
        self.assert_file("b.txt", "b\n")
        call.end()
        self.assertEqual(self.log(), {"work": ([], ["a.txt"])})

    def test_without_git_the_project_stays_where_the_session_began(self):
        self.write("src/b.txt", "b\n")
        agent = self.begin(Claude)
        agent.folder = self.root / "src"
        agent.prompt("further in")
        agent.shell("rm b.txt ../a.txt")
        self.assertEqual(self.log(), {"further in": ([], ["a.txt", "src/b.txt"])})


class SubAgents(TurnTest):
    def test_claudes_run_in_parallel_and_outlast_the_turn(self):
        parent = self.begin(Claude)
        asked = [Call(parent, "Agent", {"prompt": f"task {name}"}) for name in "AB"]
        a, b = parent.sub_agent("A"), parent.sub_agent("B")
        b.write("b.txt", "b\n")  # before anything says which task is its
        for call, name in zip(asked, "AB"):
            call.end(tool_response={"agentId": name})
        command = a.start_shell("rm a.txt")
        parent.stop(background_tasks=[{"id": "A"}])
        parent.prompt("next")
        parent.write("p.txt", "p\n")
        self.sh("rm a.txt")
        command.end()
        self.assertEqual(
            self.log(),
            {"task A": ([], ["a.txt"]), "task B": (["b.txt"], []), "next": (["p.txt"], [])},
        )

    def test_codexs_get_their_prompts_in_order(self):
        parent = self.begin(Codex)
        for name in "AB":
            Call(parent, "collaborationspawn_agent", {"message": f"task {name}"}).end()
        children = [parent.sub_agent(name) for name in "AB"]
        for child in children:
            child.send("SubagentStart")
        children[1].write("B", "b\n")
        children[0].write("A", "a\n")
        self.assertEqual(self.log(), {"task A": (["A"], []), "task B": (["B"], [])})

    def test_opencodes_parent_is_told_of_an_undo_of_its_childs_work(self):
        parent = self.begin(Opencode)
        child = parent.sub_agent("ses_child")
        child.prompt("task A")
        child.write("b.txt", "b\n")
        child.stop()
        self.assertEqual(self.log(), {"task A": (["b.txt"], [])})
        self.subtx("undo")
        self.assertIn("b.txt", parent.prompt("next"))

    def test_geminis_calls_are_a_sub_agents_while_just_one_is_invoked(self):
        agent = self.begin(Gemini)
        first = Call(agent, "invoke_agent", {"prompt": "task A"})
        agent.write("1", "1\n")
        second = Call(agent, "invoke_agent", {"prompt": "task B"})
        agent.write("2", "2\n")
        first.end()
        second.end()
        agent.write("3", "3\n")
        self.assertEqual(self.log(), {"task A": (["1"], []), "work": (["2", "3"], [])})
