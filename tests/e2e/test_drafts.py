"""Work is a draft until its commit, and landing merges. The models are scripted."""

import json
import os
import random

from support import sandbox
from support.calls import delete, edit, move, read, write
from support.harness import FULL
from support.mcp_client import ServerTest
from support.model_server import ModelServer
from support.serving import ServingTest
from support.sharing import Gate, SharedTreeTest, lines

MINE = edit("a", "line 1", "child")
WORK = [
    MINE,
    write("new/deep/file"),
    delete("gone", recursive=True),
    move("d", "e"),
    write("e/added"),
    {"tool": "mkdir", "path": "empty"},
]
LANDED = ["a", "b", "e", "e/added", "e/x", "empty", "linked", "new", "new/deep", "new/deep/file"]


def calls(*each):
    return {"calls": list(each)}


class Project:
    def setUp(self):
        super().setUp()
        for name in "a", "b", "d/x", "gone/y":
            self.write(name, lines())
        os.link(self.root / "b", self.root / "linked")
        self.marks = self.read_marks()

    def read_marks(self):
        """What a watcher would notice, even of a change that was taken back."""
        stats = {path: path.lstat() for path in [self.root, *self.root.rglob("*")]}
        return {
            path: (stat.st_ino, stat.st_nlink, stat.st_mtime_ns, stat.st_ctime_ns)
            for path, stat in stats.items()
        }

    def assert_untouched(self):
        self.assertEqual(self.read_marks(), self.marks)

    def assert_landed(self):
        self.assertEqual(sorted(self.snapshot()), LANDED)
        self.assert_file("a", lines(n1="child"))

    def untouched_then(self, turn):
        return lambda _: self.assert_untouched() or turn

    def saving(self, turn, **changed):
        """A turn before which the person saves `a`."""
        return lambda _: self.write("a", lines(**changed)) and turn

    def configure(self, **settings):
        self.write(self.home / ".config/subtx/config.json", json.dumps(settings))


class Untouched(Project, SharedTreeTest):
    def test_until_a_child_has_finished(self):
        self.result(self.child("job", [calls(*WORK), self.untouched_then("Done.")]))
        self.assert_landed()

    def test_until_the_parent_of_a_nested_child_has_finished(self):
        helper = {"tool": "delegate", "instruction": "help", "scope": {"all": ["."]}}
        turns = [
            calls(write("a", "the parent's\n"), helper),
            calls(write("a", lines()), *WORK),
            self.untouched_then("Helped."),
            self.untouched_then("Done."),
        ]
        self.result(self.child("job", turns))
        self.assert_landed()

    def test_by_a_dry_run_or_a_failure(self):
        self.apply(WORK, "--dry-run")
        failed = self.apply([*WORK, read("missing")], status=1)
        self.assertEqual(failed["restored"], [])
        self.result(self.child("job", [calls(*WORK)], "--max-steps", "1"), 1)
        self.assert_untouched()
        self.subtx("redo")
        self.assert_landed()

    def test_by_a_dry_undo_or_redo(self):
        done = self.apply(WORK)["id"]
        for verb in "undo", "redo":
            self.marks = self.read_marks()
            self.subtx(verb, done, "--dry-run")
            self.assert_untouched()
            self.subtx(verb, done)
        self.assert_landed()

    def test_by_a_kill_which_leaves_no_question_and_loses_no_work(self):
        self.crash(*WORK)
        self.assert_untouched()
        self.write("a", lines(n9="person"))
        self.marks = self.read_marks()
        recovery = self.subtx_json("recover")
        self.assertEqual((recovery["restored"], recovery["unrecovered"]), ([], []))
        [ended] = self.subtx_json("log")
        self.assertEqual((ended["outcome"], ended["reason"]), ("rolled_back", "crashed"))
        self.assert_untouched()
        self.assertIn("+child\n", self.subtx("diff").stdout)
        self.subtx("redo")
        self.assertEqual(sorted(self.snapshot()), LANDED)
        self.assert_file("a", lines(n1="child", n9="person"))

    def test_a_summary_names_the_work_that_did_not_land(self):
        server = ModelServer(self, [calls(MINE, delete("b"))])
        run = "run", *server.flags(), "--scope", ".", "--max-steps", "1", "go"
        shown = self.subtx(*run, status=1).stdout
        self.assertRegex(shown, r"not landed a\n +not landed b\n")
        self.assertNotIn("restored", shown)


class UntouchedDuringVerify(Project, sandbox.SandboxTest):
    def check(self, verb, *arguments):
        """Runs it with a verify that fails, and then with one that passes."""
        for ending, status in ("false", 1), ("true", 0):
            self.marks = self.read_marks()
            gate = sandbox.Gate(self, f"{verb}-{ending}")
            flags = *gate.flags, "--verify", f"{gate.script}; {ending}"
            process = self.start(verb, *flags, *arguments)
            gate.wait()
            self.assert_untouched()
            gate.open()
            self.finish(process, status)
            self.assertEqual(self.read_marks() == self.marks, status == 1)

    def test_by_apply_undo_and_redo(self):
        self.check("apply", "--scope", ".", self.write(self.base / "work.json", json.dumps(WORK)))
        done = self.subtx_json("log")[0]["id"]
        self.check("undo", done)
        self.check("redo", done)
        self.assert_landed()

    def test_by_exec(self):
        self.check("exec", "--scope", ".", "--", "sh", "-c", "echo more >>a; mv d e; rm -r gone")
        self.assertEqual(sorted(self.snapshot()), ["a", "b", "e", "e/x", "linked"])


class OverMcp(Project, ServerTest):
    def begin(self, client, **options):
        opened = client.call("begin", scope={"all": ["."]}, **options)["id"]
        client.call("apply", id=opened, changes=WORK)
        return opened

    def test_an_open_transaction_touches_nothing_and_its_commit_merges(self):
        client = self.serve()
        opened = self.begin(client)
        self.assertIn("child", client.call("apply", id=opened, changes=[read("a")])["results"][0])
        self.assertNotIn("child", client.call("apply", changes=[read("a")])["results"][0])
        self.assert_untouched()
        self.write("a", lines(n9="person"))
        self.assertEqual(client.call("commit", id=opened)["merged"], ["a"])
        self.assert_file("a", lines(n1="child", n9="person"))

    def test_a_conflict_lands_nothing_and_keeps_the_draft(self):
        client = self.serve()
        opened = self.begin(client)
        self.write("a", lines(n1="person"))
        self.marks = self.read_marks()
        result = client.call("commit", failed=True, id=opened)
        self.assertEqual((result["outcome"], result["reason"]), ("rolled_back", "conflict"))
        self.assertIn("+child", client.call("diff", id=opened)["patch"])
        self.assert_untouched()

    def test_a_teammate_touches_nothing_until_each_turn_ends(self):
        turns = [calls(*WORK), self.untouched_then("First.")]
        turns += [calls(write("later")), self.untouched_then("Second.")]
        client = self.serve(*ModelServer(self, turns).flags())
        client.call("delegate", name="ada", instruction="go", scope={"all": ["."]})
        client.call("task_wait", id="ada")
        self.assert_landed()
        self.marks = self.read_marks()
        client.call("task_send", id="ada", message="next")
        self.assertEqual(client.call("task_wait", id="ada")["write_targets"], ["later"])

    def test_a_live_server_gives_way_to_a_dry_run_but_a_live_call_does_not(self):
        client = self.serve("--live")
        self.assertEqual(client.call("apply", changes=WORK, dry_run=True)["reason"], "dry_run")
        refusal = client.refusal("apply", changes=WORK, dry_run=True, live=True)
        self.assertEqual(refusal["code"], "usage")
        client.call("rollback", id=self.begin(client, live=False))
        self.assert_untouched()
        self.begin(client)
        self.assert_landed()


class Scheduled(Project, ServingTest):
    def test_a_task_touches_nothing_until_it_has_finished(self):
        model = ModelServer(self, [calls(*WORK), self.untouched_then("Done.")])
        self.serve("--scope", ".", *model.flags())
        self.assertTrue(self.call("POST", self.add() + "/run")["ok"])
        self.assert_landed()


class Looking(Project, SharedTreeTest):
    def test_read_list_and_search_answer_as_they_will_after_the_commit(self):
        for link, target in {"to-a": "a", "to-d": "d", "to-e": "e", "d/up": "../a"}.items():
            (self.root / link).symlink_to(target)
        changes = [*WORK, move("b", "gone"), edit("to-e/x", "line 2", "child"), move("to-a", "e/a")]
        looks = [
            *(read(path) for path in ["a", "e/x", "e/up", "to-e/added", "gone", "new/deep/file"]),
            *({"tool": "list", "path": path} for path in [".", "e", "to-e", "empty"]),
            {"tool": "list", "glob": "**/x"},
            {"tool": "search", "pattern": "child|new"},
            {"tool": "search", "pattern": "line 3", "path": "e"},
        ]
        for path in "b", "d/x", "to-d/x", "gone/y", "to-a":
            self.apply([read(path)])
            missing = self.apply([*changes, read(path)], "--scope", ".", status=1)
            self.assertEqual(len(missing["tool_names"]), len(changes) + 1)
        drafted = self.apply(changes + looks, "--scope", ".")["results"][len(changes):]
        self.assertIn("e/x:2:", drafted[-2])
        self.assertEqual(drafted, self.apply(looks)["results"])

    def test_a_file_that_is_deleted_and_written_anew_gets_the_umask(self):
        self.apply([delete("a"), write("a")])
        self.assertEqual((self.root / "a").stat().st_mode & 0o777, 0o644)


class Merging(Project, SharedTreeTest):
    def test_both_edits_land_and_undo_takes_out_only_the_drafts(self):
        turns = [calls(MINE, write("c")), self.saving("Done.", n9="person")]
        self.assertEqual(self.result(self.child("job", turns))["merged"], ["a"])
        self.assert_file("a", lines(n1="child", n9="person"))
        self.assertNotIn("+person", self.subtx("diff").stdout)
        self.subtx("undo")
        self.assert_file("a", lines(n9="person"))

    def test_a_summary_names_a_merged_path_as_such_and_once(self):
        server = ModelServer(self, [calls(MINE), self.saving("Done.", n9="person")])
        shown = self.subtx("run", *server.flags(), "--scope", ".", "go").stdout
        self.assertRegex(shown, r"written +a\n +merged +a\n$")

    def test_two_children_change_one_file(self):
        gate = Gate(self, "Done.")
        slow = self.child("slow", [calls(MINE), gate])
        gate.wait_until_reached()
        self.result(self.child("quick", [calls(edit("a", "line 9", "other")), "Done."]))
        gate.open()
        self.result(slow)
        self.assert_file("a", lines(n1="child", n9="other"))

    def test_a_file_that_is_added_to_a_deleted_or_moved_folder_is_not_lost(self):
        def add(_):
            self.write("gone/theirs", "one")
            self.write("d/theirs", "two")
            return "Done."

        self.assertIn("gone", self.result(self.child("job", [calls(*WORK), add]))["notes"][0])
        self.assertEqual(os.listdir(self.root / "gone"), ["theirs"])
        self.assert_file("e/theirs", "two")

    def test_what_each_word_of_on_conflict_means(self):
        theirs, both = lines(n9="person"), lines(n1="child", n9="person")
        for number, (flags, status, content) in enumerate([
            (["--on-conflict", "merge"], 0, both),
            (["--on-conflict", "accept"], 0, both),
            (["--on-conflict", "rollback"], 1, theirs),
            (["--live", "--on-conflict", "accept"], 0, theirs),
            (["--live", "--on-conflict", "merge"], 2, lines()),
            (["--live", "--on-conflict", "rollback"], 3, theirs),
        ]):
            with self.subTest(flags):
                self.write("a", lines())
                turns = [calls(MINE), self.saving("Done.", n9="person")]
                result = self.result(self.child(f"job{number}", turns, *flags), status)
                self.assert_file("a", content)
                if status == 1:
                    self.assertEqual(result["reason"], "conflict")
                    self.assertIn(f"subtx redo job{number}", result["error"]["message"])
                    self.subtx("redo")
                    self.assert_file("a", both)

    def test_a_configured_live_gives_way_to_a_dry_run_but_the_flag_does_not(self):
        self.configure(live=True)
        refused = self.apply(WORK, "--dry-run", "--live", status=2)
        self.assertEqual(refused["error"]["code"], "usage")
        self.apply(WORK, "--dry-run")
        self.assert_untouched()
        self.holder("job", *WORK)
        self.assert_landed()

    def test_only_two_versions_of_a_file_that_is_edited_again_and_again_are_kept(self):
        size, count = (5_000_000, 200) if FULL else (1_200_000, 12)
        self.write("large", f"word0 {random.randbytes(size // 2).hex()}")
        turns = [calls(edit("large", f"word{n} ", f"word{n + 1} ")) for n in range(count)]
        self.result(self.child("job", [*turns, "Done."], "--max-steps", count + 1))
        self.assertTrue(self.read("large").startswith(b"word%d " % count))
        self.assertEqual(len(list(self.store.glob("*/blobs/*"))), 2)


class MergingAndVerify(Project, sandbox.SandboxTest):
    def test_a_save_during_verify_is_merged_and_verified(self):
        for saved, status in ("broken", 1), ("person", 0):
            self.write("a", lines())
            gate = sandbox.Gate(self, saved)
            work = self.write(self.base / "work.json", json.dumps([MINE]))
            check = f"cat a; grep -q broken a && exit 1; {gate.script}"
            process = self.start("apply", "--json", "--verify", check, *gate.flags, work)
            gate.wait()
            self.write("a", lines(n9=saved))
            gate.open(2)
            result = json.loads(self.finish(process, status).stdout)
            both = lines(n1="child", n9=saved)
            self.assertEqual(result["verify"]["output"], both)
            self.assert_file("a", lines(n9=saved) if status else both)
        self.assertEqual(result["merged"], ["a"])


class Conflicts(Project, SharedTreeTest):
    def clash(self, *later, flags=(), status=0):
        turns = [calls(MINE, write("c")), self.saving("Done.", n1="person"), *later]
        child = self.child("job", turns, *flags)
        self.requests = child.server.requests
        return self.result(child, status)

    def assert_kept(self, result):
        self.assertEqual((result["outcome"], result["reason"]), ("rolled_back", "conflict"))
        self.assertEqual(result["error"]["path"], "a")
        self.assertIn("subtx diff job", result["error"]["message"])
        self.assert_file("a", lines(n1="person"))
        self.assert_absent("c")
        self.assertIn("Nothing to recover", self.subtx("recover").stdout)
        self.assertRegex(self.subtx("diff").stdout, r"(?s)\+child\n.*\+\+\+ b/c\n")
        self.subtx("redo", status=2)
        self.write("a", lines())
        self.subtx("redo")
        self.assert_file("a", lines(n1="child"))
        self.assert_file("c", "new\n")

    def test_the_child_is_shown_both_sides_and_mends_it(self):
        self.clash(calls(read("a"), edit("a", "person", "person and child")), "Mended.")
        self.assertRegex(self.requests[2].messages[-1]["content"], r"(?s)\+child.*Their.*\+person")
        self.assert_file("a", lines(n1="person and child"))
        self.assert_file("c", "new\n")
        self.subtx("undo")
        self.assert_file("a", lines(n1="person"))

    def test_it_cannot_write_over_their_version_without_reading_it(self):
        self.assert_kept(self.clash(calls(write("a", lines(n1="child"))), "Done.", status=1))

    def test_nothing_lands_if_it_has_no_steps_left(self):
        self.assert_kept(self.clash(flags=["--max-steps", "2"], status=1))

    def test_nothing_lands_if_it_does_not_mend_it(self):
        self.assert_kept(self.clash("I am done all the same.", status=1))

    def test_it_is_shown_no_secret(self):
        secret = "dummy-4f9c1e77b2a05d38"
        self.write(".env", f"TOKEN={secret}\n")
        turns = [calls(MINE), self.saving("Done.", n1=f"key {secret}"), "Done."]
        child = self.child("job", turns, "--expose", ".env")
        self.assertNotIn(secret, json.dumps(self.result(child, 1)))
        shown = child.server.requests[2].messages[-1]["content"]
        self.assertIn("+key ", shown)
        self.assertNotIn(secret, shown)


class Git(Project, SharedTreeTest):
    def setUp(self):
        super().setUp()
        self.git("init", "-q", "-b", "main")
        self.git("add", ".")
        self.git("commit", "-q", "-m", "first")

    def test_commit_and_stash_see_none_of_a_childs_work(self):
        def commit_and_stash(_):
            self.write("a", lines(n9="person"))
            self.git("commit", "-q", "-am", "second")
            self.assertIn("No local changes", self.git("stash", "-u"))
            return "Done."

        self.result(self.child("job", [calls(*WORK), commit_and_stash]))
        self.assertEqual(self.git("show", "HEAD:a"), lines(n9="person"))
        self.assert_file("a", lines(n1="child", n9="person"))

    def test_nothing_lands_on_another_branch(self):
        turns = [calls(MINE), lambda _: self.git("switch", "-q", "-c", "other") or "Done."]
        result = self.result(self.child("job", turns), 1)
        self.assertEqual((result["reason"], result["error"]["code"]), ("conflict", "other_branch"))
        self.assert_file("a", lines())
        self.assertEqual(self.subtx_json("redo", status=2)["error"]["code"], "other_branch")
        self.subtx("redo", "job")
        self.assert_file("a", lines(n1="child"))
