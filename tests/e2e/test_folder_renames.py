"""rename(2) of a folder that was there before the command, which an overlay alone refuses."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from support import disks
from support.container import MIRROR, overlay_only
from support.harness import snapshot
from support.sandbox import Gate, SandboxTest, as_ordinary_user

PYTHON = "/usr/bin/python3" if os.path.exists("/usr/bin/python3") else sys.executable

PRELUDE = """
import ctypes, errno, os
libc = ctypes.CDLL(None, use_errno=True)
NOREPLACE, EXCHANGE = 1, 2
def attempt(old, new, flags=0, old_fd=-100, new_fd=-100):
    failed = libc.renameat2(old_fd, old.encode(), new_fd, new.encode(), flags)
    outcome = errno.errorcode[ctypes.get_errno()] if failed else "done"
    print(old, new.replace(os.getcwd(), ""), outcome, flush=True)
"""

# Goes on as soon as the new folder is there, which is before it has been filled.
IN_MID_RENAME = """
if os.fork() == 0:
    os.rename("many", "more")
    os._exit(0)
while not os.path.exists("more"):
    pass
"""


def children(parent):
    return Path(f"/proc/{parent}/task/{parent}/children").read_text().split()


class FolderRenames(SandboxTest):
    def setUp(self):
        super().setUp()
        for path in ("a/one", "a/sub/two", "a/sub/deep/three", "b/four", "file"):
            self.write(path, path)
        (self.root / "a/one").chmod(0o755)
        (self.root / "a/sub").chmod(0o2750)
        (self.root / "a/link").symlink_to("one")
        (self.root / "a/bare").mkdir()
        (self.root / "empty").mkdir()
        (self.root / "shortcut").symlink_to("a")
        self.hand_over()
        os.lchown(self.root / "shortcut", self.root.stat().st_uid, self.root.stat().st_gid)

    def words(self, script, *flags):
        return ["exec", "--json", "--scope", ".", *flags, "--", PYTHON, "-c", PRELUDE + script]

    def python(self, script, *flags, **options):
        return json.loads(self.subtx(*self.words(script, *flags), **options).stdout)

    def assert_as_without_sandbox(self, script):
        twin = shutil.copytree(self.root, self.base / "twin", symlinks=True)
        os.lchown(twin / "shortcut", self.root.stat().st_uid, self.root.stat().st_gid)
        expected = self.subtx("-c", PRELUDE + script, program=PYTHON, cwd=twin).stdout
        before = self.snapshot()
        self.assertEqual(self.python(script)["output"], expected)
        self.assert_tree(snapshot(twin))
        if self.snapshot() != before:
            self.subtx("undo")
            self.assert_tree(before)

    def fill(self):
        for number in range(300):
            (self.root / "many" / str(number % 10)).mkdir(parents=True, exist_ok=True)
            (self.root / "many" / str(number % 10) / str(number)).write_text(str(number))
        self.hand_over()
        return snapshot(self.root / "many")

    def test_it_lands_as_one_move_with_its_ignored_files(self):
        self.write(".gitignore", "*.o\n")
        self.write("a/sub/built.o", "built")
        inside, inode = snapshot(self.root / "a"), (self.root / "a").stat().st_ino
        self.python("os.rename('a', 'c'); os.rename('c', 'b/d')")
        self.assertEqual(snapshot(self.root / "b/d"), inside)
        self.assertEqual((self.root / "b/d").stat().st_ino, inode)
        self.assert_absent("a")

    def test_git_mv_of_a_folder_lands_as_one_move(self):
        self.git("init", "-q")
        self.git("add", ".")
        inode = (self.root / "a").stat().st_ino
        self.exec("git mv a b/c", "--scope", ".")
        self.assertEqual((self.root / "b/c").stat().st_ino, inode)

    def test_nested_and_repeated_renames(self):
        self.assert_as_without_sandbox("""
writer = open("a/sub/two", "a")
attempt("a/sub/deep", "deep")
attempt("shortcut/sub/", os.path.abspath("b/sub") + "//")
writer.write(" and more")
writer.close()
attempt("b", "../deep/b", 0, os.open(".", os.O_PATH), os.open("a", os.O_RDONLY))
attempt("a", "empty")
attempt("deep", "a", NOREPLACE)
""")

    def test_exchanges(self):
        self.assert_as_without_sandbox("""
attempt("a", "b", EXCHANGE)
attempt("file", "empty", EXCHANGE)
print(sorted(os.listdir()))
""")

    def test_errors_are_the_kernels(self):
        self.assert_as_without_sandbox("""
for old, new in [("a", "b"), ("a", "file"), ("file", "a"), ("a", "a/sub/in"), ("a/sub", "a"),
                 ("a", "a"), ("a", "none/c"), ("a/.", "c"), ("a/sub/..", "c"), ("a", "b/."),
                 ("shortcut/", "c"), ("a", "shortcut"), ("a", ""), ("a", "x" * 300),
                 ("a", "/dev/c")]:
    attempt(old, new)
attempt("a", "empty", NOREPLACE)
attempt("a", "none", EXCHANGE)
attempt("a", "file/", EXCHANGE)
attempt("a", "c", NOREPLACE | EXCHANGE)
attempt("a", "c", 0, 99)
""")

    def test_read_only_folders(self):
        if MIRROR and self.user is None and os.geteuid() == 0:
            self.skipTest("root has no capabilities in a mirror")
        for folder in ("a/sub/deep", "a", "b"):
            (self.root / folder).chmod(0o555)
        self.assert_as_without_sandbox("""
attempt("a", "c")
attempt("b", "empty/b")
attempt("c/bare", "bare")
""")

    def test_a_folder_with_a_hidden_file_is_refused(self):
        self.write("a/sub/private", "dummy")
        before = self.snapshot()
        result = self.python("os.rename('a', 'c'); print(sorted(os.listdir('c/sub')))",
                             "--hide", "a/sub/private", status=1)
        self.assertEqual(result["error"]["code"], "hidden")
        self.assertEqual(result["output"], "['deep', 'two']\n")
        self.assert_tree(before)

    @overlay_only
    def test_mount_points_read_only_folders_and_the_real_git_folder_stay(self):
        self.git("init", "-q")
        (self.base / "beside/inner").mkdir(parents=True)
        before = self.snapshot()
        result = self.python("""
attempt(".git", "moved")
attempt(".git/refs", ".git/moved")
attempt("../beside/inner", "../beside/moved")
attempt("a", "../a")
""", "--expose", self.base / "beside")
        errors = [line.split()[-1] for line in result["output"].splitlines()]
        self.assertEqual(errors, ["EBUSY", "done", "EROFS", "EXDEV"])
        self.assert_tree(before)

    def test_a_command_that_ends_in_mid_rename_leaves_it_whole(self):
        inside = self.fill()
        self.python(IN_MID_RENAME)
        self.assertEqual(snapshot(self.root / "more"), inside)
        self.assert_absent("many")

    def test_a_kill_in_mid_rename_leaves_it_whole_for_redo(self):
        inside = self.fill()
        process = self.start(*self.words(IN_MID_RENAME + "os.write(1, b'x'); os.wait(); input()"),
                             stdin=subprocess.PIPE)
        process.stderr.read(1)
        process.kill()
        process.wait()
        self.subtx("recover")
        self.assertEqual(snapshot(self.root / "many"), inside)
        self.subtx("redo")
        self.assertEqual(snapshot(self.root / "more"), inside)
        self.assert_absent("many")


FolderRenamesAsOrdinaryUser = as_ordinary_user(FolderRenames)


@overlay_only
class Failures(SandboxTest):
    def test_a_full_store_fails_the_rename_and_moves_nothing(self):
        self.env["SUBTX_HOME"] = str(disks.mount_small(self, "ext4", 32) / "state")
        self.write("a/1-small", "small")
        self.write("a/2-large", b"x" * (40 << 20))
        before = self.snapshot()
        script = PRELUDE + "attempt('a', 'b'); print(os.listdir(), sorted(os.listdir('a')))"
        result = self.subtx_json("exec", "--scope", ".", "--", PYTHON, "-c", script)
        self.assertEqual(result["output"], "a b ENOSPC\n['a'] ['1-small', '2-large']\n")
        self.assert_tree(before)

    def test_nothing_lands_if_the_renamer_is_killed(self):
        gate = Gate(self)
        process = self.start_exec(f"echo >new; {gate.script}", "--scope", ".", *gate.flags)
        gate.wait()
        (supervisor,) = children(process.pid)
        (renamer,) = (each for each in children(supervisor) if not children(each))
        os.kill(int(renamer), signal.SIGKILL)
        self.assertIn("renames", json.loads(self.finish(process, 1).stdout)["error"]["message"])
        self.assert_absent("new")

    def test_nothing_lands_if_the_supervisor_is_killed(self):
        # Nobody then knows whether a rename is whole, or whether the command still writes.
        gate = Gate(self)
        process = self.start_exec(f"echo >new; {gate.script}", "--scope", ".", "--ok-exit", "137",
                                  *gate.flags)
        gate.wait()
        (supervisor,) = children(process.pid)
        os.kill(int(supervisor), signal.SIGKILL)
        self.assertIn("supervises", json.loads(self.finish(process, 1).stdout)["error"]["message"])
        self.assert_absent("new")

    def test_subtx_runs_inside_its_own_sandbox_or_says_why_not(self):
        self.write("a/one", "one")
        inner = (f"mkdir -p /tmp/inner/old; cd /tmp/inner; SUBTX_HOME=/tmp/store {self.program} "
                 "exec --json --scope . -- mv old new; ls >&2")
        result = self.exec(inner, "--expose", self.program)
        self.assertRegex(result["output"], r'(?s)"no_sandbox".*old|"committed".*new')
