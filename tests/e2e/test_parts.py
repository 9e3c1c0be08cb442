"""diff, undo, redo and accept of chosen paths."""

from support.harness import ProjectTest
from support.mcp_client import ServerTest

LINES = "1\n2\n3\n4\n5\n"


def write(path, content):
    return {"tool": "write", "path": path, "content": content}


def move(source, destination):
    return {"tool": "move", "source": source, "destination": destination}


class Work:
    def work(self, *flags):
        """Edits src/a and src/b, makes new/c and new/d, deletes gone, and moves old to moved."""
        for path in ("src/a", "src/b", "gone", "old/x", "old/y"):
            self.write(path, LINES)
        self.before = self.snapshot()
        calls = [write(path, "new\n" + LINES) for path in ("src/a", "src/b", "new/c", "new/d")]
        calls += [{"tool": "delete", "path": "gone"}, move("old", "moved"), write("moved/x", "x\n")]
        return self.apply(calls, "--scope", ".", *flags)["id"]

    def refused(self, code, *arguments):
        tree, history = self.snapshot(), self.subtx_json("log")
        error = self.subtx_json(*arguments, status=2)["error"]
        self.assertEqual(error["code"], code)
        self.assert_tree(tree)
        self.assertEqual(self.subtx_json("log"), history)
        return error["message"]

    def changed(self, *arguments):
        return [each["path"] for each in self.subtx_json("diff", "--stat", *arguments)["files"]]


class Diff(Work, ProjectTest):
    def test_stat_counts_lines_and_has_a_moved_folder_once(self):
        self.work()
        self.assertEqual(
            [line.split() for line in self.subtx("diff", "--stat").stdout.splitlines()],
            [
                ["deleted", "+0", "-5", "gone"],
                ["moved", "old/", "->", "moved/"],
                ["changed", "+1", "-5", "moved/x"],
                ["created", "+6", "-0", "new/c"],
                ["created", "+6", "-0", "new/d"],
                ["changed", "+1", "-0", "src/a"],
                ["changed", "+1", "-0", "src/b"],
                ["7", "paths,", "+15", "-10"],
            ],
        )

    def test_paths_start_from_the_current_folder(self):
        self.git("init", "-q")
        self.work()
        patch = self.subtx("diff", "--", "a", "../gone", cwd="src").stdout
        self.assertEqual(
            [line for line in patch.splitlines() if line.startswith("diff")],
            ["diff --git a/gone b/gone", "diff --git a/src/a b/src/a"],
        )
        self.assertEqual(self.changed("--", "new/", "old/y"), ["moved", "new/c", "new/d"])
        self.assertEqual(len(self.changed("--", ".")), 7)
        self.refused("not_in_work", "diff", "--", "src/a", "sr")
        self.refused("not_in_work", "diff", "--stat", "--", "moved/none")

    def test_stat_names_modes_links_and_binary_files_and_escapes_names(self):
        self.write("run", "x\n")
        script = r"""chmod 755 run; ln -s run link; printf '\0' >"$(printf 'b\033c')" """
        self.subtx("exec", "--scope", ".", "--", "sh", "-c", script)
        text = self.subtx("diff", "--stat").stdout
        self.assertNotIn("\033", text)
        for part in ("binary", "link (link)", "run (mode 644 -> 755)"):
            self.assertIn(part, text)


class UndoAndRedo(Work, ProjectTest):
    def test_the_work_is_undone_once_nothing_is_left(self):
        work = self.work()
        whole = self.snapshot()
        self.subtx("undo", "--", "src/a", "new/c")
        self.assert_file("src/a", LINES)
        self.assert_file("src/b", "new\n" + LINES)
        self.refused("not_in_work", "undo", work, "--", "src/a")
        self.subtx("undo", "--", "new/d")
        self.assert_absent("new")
        self.subtx("undo", "--", "moved/x")
        self.assert_file("moved/x", LINES)
        self.subtx("undo", "--", "old", "gone", "src")
        self.assert_tree(self.before)
        self.refused("nothing_to_undo", "undo")
        self.subtx("redo", "--", "gone")
        self.assert_absent("gone")
        self.assert_file("src/a", LINES)
        self.subtx("redo")
        self.assert_tree(whole)

    def test_without_an_id_it_goes_back_through_the_history_of_the_path(self):
        self.write("a", "0\n")
        for version in "12":
            self.apply([write("a", version + "\n"), write("b" + version, "b")])
        self.apply([write("other", "x")])
        for verb, expected in (("undo", "1"), ("undo", "0"), ("redo", "1"), ("redo", "2")):
            self.subtx(verb, "--", "a")
            self.assert_file("a", expected + "\n")
        self.assertEqual(sorted(self.snapshot()), ["a", "b1", "b2", "other"])
        self.refused("nothing_to_redo", "redo", "--", "a")

    def test_redo_brings_back_a_part_and_undo_then_still_takes_all(self):
        work = self.work()
        whole = self.snapshot()
        for redo in (["redo"], ["redo", work]):
            self.subtx("undo", work, "--", "src/a")
            self.subtx(*redo)
            self.assert_tree(whole)
        self.refused("nothing_to_redo", "redo", work)
        self.subtx("undo", work)
        self.assert_tree(self.before)

    def test_a_folder_that_the_work_passed_through_is_not_taken_for_an_earlier_part(self):
        self.write("a/x", "of a\n")
        self.write("b/x", "of b\n")
        before = self.snapshot()
        delete = {"tool": "delete", "path": "a", "recursive": True}
        self.apply([delete, move("b", "a"), delete], "--scope", ".")
        self.subtx("undo", "--", "a/x")
        self.subtx("undo")
        self.assert_tree(before)

    def test_the_dry_run_of_a_part_is_redone_as_that_part(self):
        self.work()
        self.subtx("undo", "--dry-run", "--", "src/a")
        self.subtx("redo")
        self.assert_file("src/a", LINES)
        self.assert_file("src/b", "new\n" + LINES)

    def test_a_later_edit_elsewhere_in_the_work_is_not_in_the_way(self):
        self.work()
        self.write("new/c", "mine\n")
        self.write("src/a", "new\n" + LINES + "mine\n")
        self.subtx("undo", "--", "src/a")
        self.assert_file("src/a", LINES + "mine\n")
        self.assert_file("new/c", "mine\n")


class Accept(Work, ProjectTest):
    def waiting(self):
        shown = self.subtx_json("status")["transactions"]
        return [each["id"] for each in shown if each["state"] == "waiting"]

    def test_a_part_lands_and_can_be_undone_and_the_rest_waits(self):
        self.git("init", "-q")
        draft = self.work("--review")
        self.write("src/a", LINES + "mine\n")
        part = self.subtx_json("accept", "--", "a", "../new/c", cwd="src")
        self.assertEqual((part["outcome"], part["merged"]), ("committed", ["src/a"]))
        self.assert_file("src/a", "new\n" + LINES + "mine\n")
        self.assert_file("src/b", LINES)
        self.assertEqual(self.waiting(), [draft])
        self.assertEqual(self.changed(draft), ["gone", "moved", "moved/x", "new/d", "src/b"])
        self.subtx("undo")
        self.assert_file("src/a", LINES + "mine\n")
        self.assert_absent("new")

        self.subtx("accept", "--", "src", "old")
        self.assert_file("moved/x", "x\n")
        self.subtx("reject")
        self.subtx("gc")
        self.subtx("redo")
        self.assert_absent("gone")
        self.assert_file("new/d", "new\n" + LINES)

    def test_the_last_part_ends_the_draft(self):
        self.work("--review")
        self.subtx("accept", "--", "gone")
        self.subtx("accept", "--", ".")
        self.assertEqual(self.waiting(), [])
        self.refused("nothing_to_redo", "redo")

    def test_a_part_is_verified_as_a_part(self):
        draft = self.work("--review", "--verify", "cmp src/a src/b")
        failed = self.subtx_json("accept", "--", "src/a", status=1)
        self.assertEqual(failed["reason"], "verify_failed")
        self.assert_tree(self.before)
        self.assertEqual(len(self.changed(draft)), 7)
        self.refused("nothing_to_redo", "redo")
        self.subtx("accept", "--", "src")
        self.assert_file("src/b", "new\n" + LINES)

    def test_only_a_conflict_in_the_part_stops_it(self):
        draft = self.work("--review")
        self.write("src/b", "mine\n" + LINES)
        self.assertEqual(self.subtx_json("accept", "--", "src", status=1)["reason"], "conflict")
        self.assertEqual(len(self.changed(draft)), 7)
        self.subtx("accept", "--", "src/a")
        self.assert_file("src/b", "mine\n" + LINES)

    def test_what_cannot_be_had_is_refused(self):
        self.work("--review")
        self.assertIn("src/z", self.refused("not_in_work", "accept", "--", "src/a", "src/z"))
        self.assertIn("to moved;", self.refused("inseparable", "accept", "--", "moved/x"))
        self.subtx("accept", "--", "old/x")
        self.assert_file("old/x", "x\n")


class OverMcp(Work, ServerTest):
    def test_paths_and_stat_keep_secret_and_hidden_files_back(self):
        self.apply([write(path, "KEY=dummy-value\n") for path in (".env", "private", "a", "b")])
        client = self.serve("--hide", "private")
        stat = client.call("diff", stat=True)["stat"]
        self.assertRegex(stat, r"secret +\.env")
        self.assertNotIn("private", stat)
        self.assertNotIn("dummy", client.call("diff", paths=[".env"])["patch"])
        for stat in (True, False):
            error = client.refusal("diff", paths=["private"], stat=stat)
            self.assertEqual(error["code"], "not_in_work")
        client.call("undo", paths=["a"])
        self.assertEqual(sorted(self.snapshot()), [".env", "b", "private"])
