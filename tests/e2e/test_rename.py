"""A project's store follows its folder, and no other."""

import shutil

from support.calls import write
from support.crashing import crash, start_working
from support.harness import ProjectTest
from support.serving import ServingTest


class RenameTest(ProjectTest):
    def work(self, name):
        self.apply([write(name)], "--invocation", name)

    def history(self, root):
        return [entry["id"] for entry in self.subtx_json("log", cwd=root)]

    def rename(self, name):
        """Returns the former path."""
        former, self.root = self.root, self.root.rename(self.base / name)
        return former

    def test_history_a_crash_the_board_and_schedules_follow(self):
        self.work("done")
        self.subtx("task", "create", "review")
        self.subtx("schedule", "add", "--name", "nightly", "--schedule", "@daily", "tidy up")
        crash(self, [write("half")], "--live")
        self.rename("project2")
        (crashed,) = self.subtx_json("status", status=3)["transactions"]
        self.assertEqual(crashed["state"], "crashed")
        (listed,) = self.subtx_json("status", "--all", status=3)["transactions"]
        self.assertEqual(listed["root"], str(self.root))
        self.rename("project3")
        self.subtx("recover", "--quiet")
        self.subtx("undo")
        self.assertEqual(self.snapshot(), {})
        self.assertEqual(self.subtx_json("task", "list")[0]["subject"], "review")
        self.assertEqual(self.subtx_json("schedule", "list")[0]["name"], "nightly")

    def test_a_copy_starts_afresh(self):
        self.work("done")
        copy = shutil.copytree(self.root, self.base / "copy")
        self.assertEqual(self.history(copy), [])
        self.assertEqual(self.history(self.root), ["done"])

    def test_a_new_folder_at_the_old_path_starts_afresh(self):
        self.work("old")
        former = self.rename("project.old")
        shutil.copytree(self.root, former)
        self.apply([write("new")], "--invocation", "new", cwd=former)
        self.assertEqual([self.history(former), self.history(self.root)], [["new"], ["old"]])

    def test_the_same_under_a_renamed_parent(self):
        (self.base / "work").mkdir()
        self.rename("work/app")
        self.work("old")
        moved = (self.base / "work").rename(self.base / "work.old") / "app"
        self.root.mkdir(parents=True)
        self.work("new")
        self.assertEqual([self.history(self.root), self.history(moved)], [["new"], ["old"]])

    def test_looking_at_the_old_path_takes_nothing_from_a_project_that_went_far(self):
        self.work("old")
        (self.base / "far").mkdir()
        former = self.rename("far/away")
        former.mkdir()
        self.subtx("status", cwd=former)
        self.assertEqual([self.history(self.root), self.history(former)], [["old"], []])

    def test_two_projects_swap_names(self):
        self.work("first")
        other = self.base / "other"
        other.mkdir()
        self.apply([write("second")], "--invocation", "second", cwd=other)
        former = self.rename("between")
        other.rename(former)
        self.rename("other")
        self.assertEqual([self.history(former), self.history(other)], [["second"], ["first"]])

    def test_a_fresh_clone_takes_over_the_history_and_keeps_it_when_it_is_renamed(self):
        self.work("old")
        clone = shutil.copytree(self.root, self.base / "clone")
        shutil.rmtree(self.root)
        clone.rename(self.root)
        self.assertEqual(self.history(self.root), ["old"])
        self.work("new")
        self.rename("project2")
        self.subtx("undo", "old")
        self.assertEqual(list(self.snapshot()), ["new"])

    def test_a_folder_that_reuses_an_inode_number_starts_afresh(self):
        self.work("old")
        inode = self.root.stat().st_ino
        shutil.rmtree(self.root)
        for number in range(50):
            stranger = self.base / f"stranger{number}"
            stranger.mkdir()
            if stranger.stat().st_ino == inode:
                return self.assertEqual(self.history(stranger), [])
        self.skipTest("this file system does not reuse the number")

    def test_running_work_keeps_its_claims_through_a_rename(self):
        process = start_working(self, [write("a")], "--live")
        self.rename("project2")
        self.assertEqual(self.apply([write("a")], status=2)["error"]["code"], "claimed")
        process.terminate()
        self.finish(process, status=None)
        self.assertEqual(self.snapshot(), {})
        self.subtx("redo")
        self.assert_file("a", "new\n")


class ServeTest(ServingTest):
    def test_a_task_runs_in_the_renamed_project_and_never_at_the_old_path(self):
        self.script({"calls": [write("made")]}, "Done.")
        self.serve("--scope", ".")
        path = self.add(scope={"all": ["."]})
        former, self.root = self.root, self.root.rename(self.base / "project2")
        former.mkdir()
        self.assertIn("no longer", self.call("POST", path + "/run", {}, 409)["error"])
        self.stop(self.server)
        self.serve("--scope", ".")
        self.call("POST", path + "/run", {})
        self.assert_file("made", "new\n")
        self.assertEqual(list(former.iterdir()), [])
