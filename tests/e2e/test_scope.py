"""The scope is a fence: a call past it is refused, changes nothing, and the child goes on."""

import os

from support.calls import delete, edit, move, read, run_child, write
from support.harness import ProjectTest, snapshot

REFUSALS = "out_of_scope", "outside_project", "protected", "hidden"


class ScopeTest(ProjectTest):
    def setUp(self):
        super().setUp()
        for path in "src/a", "src/lib/keep", "src/lib/b", "src2/a", "src/sub/.git/config", "top":
            self.write(path, "text\n")
        self.outside = self.base / "outside"
        self.write(self.outside / "a", "text from outside\n")
        (self.root / "src/out").symlink_to(self.outside)
        (self.root / "src/up").symlink_to("../../outside/a")
        (self.root / "src/top").symlink_to("../top")
        (self.root / "src/hooks").symlink_to("sub/.git")

    def check_refused(self, calls, *flags):
        """Each call fails `apply`, and costs a child only that call. Returns what it was told."""
        before = snapshot(self.root), snapshot(self.outside)
        for call in calls:
            with self.subTest(call=call):
                result = self.apply([call], *flags, status=None)
                self.assertIn(result["error"]["code"], REFUSALS, result["error"])
        result, told = run_child(self, [*calls, write("proof")], *flags, "--write", "proof")
        self.assertEqual(result["outcome"], "committed")
        self.assertEqual(result["write_targets"], ["proof"])
        (self.root / "proof").unlink()
        self.assertEqual((snapshot(self.root), snapshot(self.outside)), before)
        return "\n".join(told)

    def test_nothing_outside_the_project_is_read_or_written(self):
        paths = ["../outside/a", "src/../../outside/a", str(self.outside / "a"), "src/out/a"]
        calls = [read("src/up"), write("src/up"), {"tool": "list", "path": "src/out"}]
        for path in paths:
            calls += [read(path), write(path), delete(path), move(path, "b"), move("top", path)]
        calls.append({"tool": "search", "pattern": "text", "path": ".."})
        self.assertNotIn("text from outside", self.check_refused(calls, "--scope", "."))
        _, told = run_child(self, [{"tool": "search", "pattern": "from outside"}])
        self.assertIn("No match", told[0])

    def test_a_neighbour_of_the_scope_is_refused(self):
        calls = [write("src2/a"), write("src2/new"), edit("src/../top", "text", "x")]
        calls += [write("src/top"), move("src/a", "src2/b"), move("top", "src/b"), delete("top")]
        self.check_refused([*calls, {"tool": "mkdir", "path": "src3"}], "--scope", "src")

    def test_git_folders_are_never_written(self):
        calls = [write("src/sub/.git/config"), write("src/hooks/pre-commit"), write(".git/HEAD")]
        calls += [delete("src/sub", recursive=True), move("top", "src/sub/.git/top")]
        self.check_refused(calls, "--scope", ".")
        result = self.apply([write(".git/HEAD")], status=None)
        self.assertEqual(result["error"]["code"], "protected")

    def test_write_alone_cannot_delete_or_move_away(self):
        self.check_refused([delete("src/a"), move("src/a", "src/b")], "--write", "src")

    def test_delete_alone_cannot_write(self):
        self.check_refused([write("src/a"), move("src/a", "src/b")], "--delete", "src")
        self.apply([move("src/a", "new/a")], "--delete", "src", "--write", "new")
        self.assert_file("new/a", "text\n")

    def test_a_move_rule_allows_that_move_only(self):
        rule = "--move", "top", "bottom"
        self.check_refused([move("top", "other"), delete("top"), write("bottom")], *rule)
        self.apply([move("top", "bottom")], *rule)
        self.assert_file("bottom", "text\n")

    def test_a_protected_file_stops_a_call_on_its_folder(self):
        calls = [write("src/lib/keep"), delete("src/lib", recursive=True), move("src/lib", "lib")]
        for pattern in "src/lib/keep", "**/k*":
            self.check_refused(calls, "--scope", ".", "--protect", pattern)

    def test_a_hidden_path_cannot_be_seen_in_any_way(self):
        self.write("top", "the password\n")
        flags = "--scope", ".", "--hide", "top"
        calls = [read("top"), read("src/top"), edit("top", "password!", ""), move("top", "shown")]
        calls.append({"tool": "search", "pattern": "pass", "path": "top"})
        self.assertNotIn("the password", self.check_refused(calls, *flags))
        _, told = run_child(self, [{"tool": "list"}, {"tool": "search", "pattern": "pass"}], *flags)
        self.assertNotIn("top", told[0].splitlines())
        self.assertIn("No match", told[1])

    def test_a_child_with_no_scope_only_reads(self):
        before = self.snapshot()
        _, told = run_child(self, [read("top"), write("top"), delete("top")])
        self.assertIn("1\ttext", told[0])
        self.assert_tree(before)

    def test_globs_and_absolute_paths_allow_what_they_name(self):
        flags = "--write", "src/**/*.{c,h}", "--write", "app/[id]/page.tsx"
        self.check_refused([write("src/a.py"), write("a.c"), write("app/i/page.tsx")], *flags)
        paths = ["app/[id]/page.tsx", "src/.a.c", "src/new/deep/a.h"]
        result = self.apply([write(str(self.root / path)) for path in paths], *flags)
        self.assertEqual(sorted(result["write_targets"]), paths)

    def test_flags_are_relative_to_the_current_folder_and_calls_to_the_root(self):
        flags = "--scope", "lib"
        self.git("init", "-q")
        self.apply([write("src/lib/b")], *flags, cwd="src")
        self.apply([write("lib/b")], *flags, cwd="src", status=1)
        self.assert_file("src/lib/b", "new\n")

    def test_a_store_inside_the_project_is_refused(self):
        del self.env["SUBTX_HOME"]
        result = self.apply([write("a")], cwd=self.home, status=2)
        self.assertIn("SUBTX_HOME", result["error"]["message"])
        self.assertEqual(os.listdir(self.home), [])
