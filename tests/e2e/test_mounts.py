"""Projects on FUSE, which cannot exchange two names, and projects that hold mount points."""

from support.calls import delete, move, write
from support.crashing import crash
from support.disks import mount, mount_bindfs
from support.harness import ProjectTest

CALLS = [write("v/new/file", "new"), delete("v/gone"), move("d", "v/e"), move("v/kept", "kept")]


class Work:
    """What holds in both kinds of project. The folder `v` is on the file system in question."""

    def fill(self):
        for path in ("a", "d/x", "v/b", "v/gone", "v/kept"):
            self.write(path, f"{path}\n")
        self.before = self.snapshot()

    def test_apply_lands_and_is_undone_and_redone(self):
        self.apply([*CALLS, write("v/b", "changed")])
        self.assert_file("v/b", "changed")
        self.assert_file("v/e/x", "d/x\n")
        self.assert_file("kept", "v/kept\n")
        self.assert_absent("d")
        after = self.snapshot()
        self.subtx("undo")
        self.assert_tree(self.before)
        self.subtx("redo")
        self.assert_tree(after)

    def test_a_killed_scripted_run_is_recovered_and_redone(self):
        crash(self, CALLS, "--live")
        self.assert_file("v/e/x", "d/x\n")
        after = self.snapshot()
        self.subtx("recover")
        self.assert_tree(self.before)
        self.subtx("redo")
        self.assert_tree(after)


class BindfsTest(Work, ProjectTest):
    def setUp(self):
        super().setUp()
        mount_bindfs(self, self.root)
        self.fill()

    def test_doctor_says_what_differs_and_leaves_nothing(self):
        checks = self.subtx_json("doctor", status=None)["checks"]
        (disk,) = (check for check in checks if check["name"] == "project_disk")
        self.assertEqual(disk["status"], "warning")
        self.assertIn("RENAME_EXCHANGE", disk["message"])
        self.assertIn("missing for a moment", disk["message"])
        self.assert_tree(self.before)


class MountPointTest(Work, ProjectTest):
    def setUp(self):
        super().setUp()
        mount(self, self.root / "v", "-t", "tmpfs", "tmpfs")
        self.fill()

    def test_a_mount_point_cannot_be_moved(self):
        result = self.apply([write("a", "new"), move("v", "w")], status=None)
        self.assertEqual(result["error"]["code"], "mount_point")
        self.assert_tree(self.before)
