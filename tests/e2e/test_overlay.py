"""A project that starts in the lower layer of an overlay, as one in a container's image does."""

import subprocess

from support.calls import delete, edit, move, write
from support.crashing import crash, start_working
from support.disks import mount, mount_small
from support.harness import ProjectTest

WORK = [edit("a", "old", "new"), delete("b"), move("c", "d/c"), delete("gone", recursive=True)]
FOLDER_MOVE = [
    move("d", "moved"), {"tool": "read", "path": "moved/sub/e"}, write("moved/sub/e"),
    write("d/again"),
]


class Overlay:
    redirects = None  # whether the kernel can rename a folder of the lower layer

    def setUp(self):
        super().setUp()
        disk = mount_small(self, "ext4", 32)
        self.root = disk / "lower" / "project"
        for path in ("a", "b", "c", "d/sub/e", "gone/f"):
            self.write(path, f"old {path}\n", 0o640)
        (disk / "upper").mkdir()
        (disk / "work").mkdir()
        layers = f"lowerdir={disk}/lower,upperdir={disk}/upper,workdir={disk}/work"
        options = f"{layers},redirect_dir={'on' if self.redirects else 'off'}"
        self.mount_arguments = ["-t", "overlay", "-o", options, "overlay"]
        self.merged = mount(self, self.base / "merged", *self.mount_arguments)
        self.root = self.merged / "project"
        self.env["SUBTX_HOME"] = str(self.merged / "state")
        self.before = self.snapshot()

    def restart_container(self):
        subprocess.run(["umount", self.merged], check=True)
        subprocess.run(["mount", *self.mount_arguments, self.merged], check=True)

    def test_a_commit_can_be_undone(self):
        self.apply(WORK)
        self.assert_file("a", "new a\n")
        self.assert_file("d/c", "old c\n")
        self.subtx("undo")
        self.assert_tree(self.before)

    def test_a_rollback_asks_no_question(self):
        process = start_working(self, WORK, "--live")
        process.terminate()
        self.finish(process, 1)
        self.assert_tree(self.before)

    def test_a_crash_is_recovered_after_a_restart(self):
        crash(self, WORK, "--live")
        self.assert_absent("gone")
        self.restart_container()
        self.subtx("recover")
        self.assert_tree(self.before)

    def test_a_copy_up_by_somebody_else_is_no_conflict_but_their_edit_is(self):
        crash(self, [edit("a", "old", "new"), move("c", "d/c")], "--live")
        self.write("a", "theirs\n")
        (self.root / "d" / "c").touch()
        self.assertEqual(self.subtx_json("recover", status=3)["unrecovered"], ["a"])
        self.assert_file("a", "theirs\n")
        self.assert_file("c", "old c\n")

    def test_a_folder_moves_and_is_recovered(self):
        crash(self, FOLDER_MOVE, "--live")
        self.assert_file("moved/sub/e", "new\n")
        self.assert_absent("d/sub")
        self.restart_container()
        self.subtx("recover")
        self.assert_tree(self.before)


class OverlayWithRedirects(Overlay, ProjectTest):
    redirects = True


class OverlayWithoutRedirects(Overlay, ProjectTest):
    redirects = False
