"""Projects on FUSE, which cannot exchange two names, and projects that hold mount points."""

import os
import subprocess

from support.calls import delete, move, write
from support.crashing import crash
from support.disks import mount, mount_bindfs
from support.sandbox import SandboxTest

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

    def test_a_command_lands_after_its_check_and_is_undone(self):
        script = "echo more >>v/b && rm v/gone && mv d v/e && mv v/kept kept"
        self.exec(script, "--scope", ".", "--verify", "grep -q more v/b && test -f v/e/x")
        self.assert_file("v/b", "v/b\nmore\n")
        self.assert_file("v/e/x", "d/x\n")
        self.assert_file("kept", "v/kept\n")
        self.assert_absent("v/gone")
        self.subtx("undo")
        self.assert_tree(self.before)

    def test_a_failed_check_leaves_nothing(self):
        flags = ("--scope", ".", "--verify", "! grep -q more v/b")
        self.assertEqual(self.exec("echo more >>v/b", *flags, status=1)["reason"], "verify_failed")
        self.assert_tree(self.before)

    def test_a_command_sees_an_edit_that_kept_the_size_and_the_time(self):
        self.assertEqual(self.exec("cat v/b")["output"], "v/b\n")
        times = os.stat(self.root / "v/b")
        (self.root / "v/b").write_text("new\n")
        os.utime(self.root / "v/b", ns=(times.st_atime_ns, times.st_mtime_ns))
        self.assertEqual(self.exec("cat v/b")["output"], "new\n")


class BindfsTest(Work, SandboxTest):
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


class MountPointTest(Work, SandboxTest):
    def setUp(self):
        super().setUp()
        mount(self, self.root / "v", "-t", "tmpfs", "tmpfs")
        self.fill()

    def test_a_mount_point_cannot_be_moved(self):
        result = self.apply([write("a", "new"), move("v", "w")], status=None)
        self.assertEqual(result["error"]["code"], "mount_point")
        self.assert_tree(self.before)

    def test_a_command_that_removes_a_mount_point_lands_nothing(self):
        for script in ("rm -r v", "mv v w"):
            result = self.exec(f"echo new >a; {script}", "--scope", ".", status=None)
            self.assertEqual(result["error"]["code"], "mount_point", script)
            self.assert_tree(self.before)

    def test_a_command_reads_a_mounted_file_and_cannot_change_it(self):
        (self.base / "outside").write_text("outside\n")
        subprocess.run(["mount", "--bind", self.base / "outside", self.root / "a"], check=True)
        self.addCleanup(subprocess.run, ["umount", self.root / "a"], check=True)
        before = self.snapshot()
        self.assertEqual(self.exec("cat a")["output"], "outside\n")
        result = self.exec("echo new >d/x; echo new >a", "--scope", ".", status=None)
        self.assertEqual(result["error"]["code"], "mount_point")
        self.assert_tree(before)
