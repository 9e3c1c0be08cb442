"""`diff`, `undo`, `redo` and `gc`."""

import base64
import json
import os
import random
import shutil

from support.calls import delete, edit, move, write
from support.harness import snapshot
from support.sharing import SharedTreeTest, lines
from support.terminal import Terminal


def binary(path, content):
    return {"tool": "write", "path": path, "content_base64": base64.b64encode(content).decode()}


def files_of(folder):
    """What a patch can carry: no folders."""
    return {path: about for path, about in snapshot(folder).items() if about[0][0] != "d"}


class Patches(SharedTreeTest):
    def setUp(self):
        super().setUp()
        for name in ("a", "b", "d/x", "d/e/y"):
            self.write(name, lines(n5=name))
        self.write("d/tool", "#!/bin/sh\n", mode=0o755)
        self.write("d/empty", "")
        self.write("picture", b"\0\1\2" * 50)
        (self.root / "link").symlink_to("a")
        (self.root / "d/link").symlink_to("x")
        self.copy = self.base / "copy"
        shutil.copytree(self.root, self.copy, symlinks=True)

    def assert_git_takes(self, *arguments):
        patch = self.subtx("diff", *arguments).stdout
        self.git("apply", "--allow-empty", input=patch, cwd=self.copy)
        self.assertEqual(files_of(self.copy), files_of(self.root), patch)

    def check(self, *calls):
        """Also that undo gives the exact tree back, with a patch of its own."""
        before = self.snapshot()
        done = self.apply(list(calls), "--scope", ".")
        self.assert_git_takes()
        self.subtx("undo", done["id"])
        self.assert_tree(before)
        self.assert_git_takes()

    def test_git_apply_takes_every_kind_of_change(self):
        swap = [move("a", "t"), move("b", "a"), move("t", "b")]
        cases = {
            "mode": [write("a", lines(n5="a"), executable=True), write("d/tool", executable=False)],
            "rename and edit": [move("a", "n/c"), edit("n/c", "line 1", "one")],
            "swap": swap,
            "swap and edit": [*swap, write("a"), write("b")],
            "chain": [move("b", "c"), move("a", "b"), write("a")],
            "over a deleted file": [delete("b"), move("a", "b")],
            "folder": [write("d/x"), move("d", "f"), write("f/new"), delete("f/e/y")],
            "folder and back": [move("d", "f"), move("f/x", "x"), move("f", "d")],
            "file to folder": [delete("a"), write("a/inside")],
            "file into its own name": [move("a", "t"), move("t", "a/a")],
            "folder to file": [delete("d", recursive=True), write("d")],
            "links": [move("link", "other"), delete("d/link"), write("d/link")],
            "link and file swap": [move("a", "t"), move("link", "a"), move("t", "link")],
            "binary": [binary("picture", b"\0new"), binary("new", bytes(range(256)))],
            "text to binary": [binary("a", b"\0")],
            "edges": [write("a", "no end"), write("b", ""), write("n", ""), delete("d/empty")],
            "bytes": [binary("a", b"caf\xe9\r\n"), write('sp ace/"é\t\n'), move("b", "b b")],
        }
        for name, calls in cases.items():
            with self.subTest(name):
                self.check(*calls)

    def test_git_apply_takes_binary_changes_in_a_sha256_repository(self):
        self.git("init", "--object-format=sha256")
        self.apply([binary("picture", b"\0new"), binary("made", b"\0"), write("a"), delete("b")])
        expected = files_of(self.root)
        patch = self.subtx("diff").stdout
        self.subtx("undo")
        self.git("apply", input=patch)
        self.assertEqual(files_of(self.root), expected)

    def test_git_apply_takes_random_work(self):
        seed = int(os.environ.get("SUBTX_SEED", random.randrange(1 << 32)))
        print(f"SUBTX_SEED={seed}")
        choose = random.Random(seed).choice
        names = ["a", "b", "c", "d", "f", "d/x", "d/e", "f/x", "f/e/y", "a/a", "picture"]
        for number in range(10):
            calls = [
                choose([
                    move(choose(names), choose(names)),
                    move(choose(names), choose(names)),
                    write(choose(names), lines(n2=f"{number}.{step}")),
                    delete(choose(names), recursive=True),
                ])
                for step in range(14)
            ]
            # A child goes on past the calls that make no sense.
            self.result(self.child(f"round{number}", [{"calls": calls}, "Done."]))
            self.assert_git_takes("last")

    def test_work_that_was_rolled_back_or_is_still_open_has_its_patch(self):
        self.apply([move("d", "f"), write("f/x")], "--dry-run", "--invocation", "dry")
        self.subtx("redo")
        self.assert_git_takes("dry")
        self.holder("open", write("a"))
        self.write("a", "new\n")
        self.assert_git_takes("open")

    def test_a_pipe_and_json_get_the_bytes_and_a_terminal_gets_escapes(self):
        done = self.apply([binary("a", b"\033[2J\xff\n"), binary("picture", b"\0")])
        patch = self.subtx("diff").stdout.encode(errors="surrogateescape")
        self.assertIn(b"\n+\033[2J\xff\n", patch)
        document = self.subtx_json("diff")
        self.assertEqual(document["id"], done["id"])
        self.assertEqual(base64.b64decode(document["patch_base64"]), patch)
        shown = Terminal(self, "diff").finish()
        self.assertIn("\033[32m+\\x1b[2J\\xff\033[0m\n", shown)
        self.assertIn("(binary data)", shown)


class UndoAndRedo(SharedTreeTest):
    def setUp(self):
        super().setUp()
        self.write("a", lines())

    def change(self, name, number):
        self.apply([edit("a", f"line {number}", name)], "--invocation", name)

    def refusal(self, *arguments):
        before = self.snapshot(), self.subtx_json("log")
        error = self.subtx_json(*arguments, status=2)["error"]
        self.assertEqual((self.snapshot(), self.subtx_json("log")), before)
        return error

    def test_any_transaction_is_undone_and_redone_around_later_edits(self):
        self.change("first", 1)
        self.change("second", 5)
        self.write("a", lines(n1="first", n5="second", n9="person"), mode=0o600)
        self.subtx("undo", "fi")
        self.assert_file("a", lines(n5="second", n9="person"))
        self.subtx("redo", "first")
        self.assert_file("a", lines(n1="first", n5="second", n9="person"))
        self.assertEqual((self.root / "a").stat().st_mode & 0o777, 0o600)

    def test_a_merge_converts_no_byte(self):
        self.write("a", b"one\r\n\x99\r\n\r\nlast")
        self.apply([edit("a", "one", "two")])
        self.write("a", b"two\r\n\x99\r\n\r\n\xe9nd")
        self.subtx("undo")
        self.assert_file("a", b"one\r\n\x99\r\n\r\n\xe9nd")

    def test_a_moved_file_goes_back_with_its_later_edit(self):
        self.apply([move("a", "new/b")])
        self.write("new/b", "edited")
        self.write("new/theirs", "stays")
        self.subtx("undo")
        self.assertEqual(sorted(self.snapshot()), ["a", "new", "new/theirs"])
        self.assert_file("a", "edited")

    def test_a_refusal_names_every_path_in_the_way_and_changes_nothing(self):
        names = [f"file{number:02}" for number in range(20)]
        self.write("gone", "old")
        self.apply([write("a"), write("free"), delete("gone"), *map(write, names)])
        for name in ["a", "gone", *names]:
            self.write(name, "theirs\n")
        error = self.refusal("undo")
        self.assertEqual(error["code"], "conflict")
        for name in ["a was edited", "gone", *names]:
            self.assertIn(name, error["message"])
        self.assertNotIn("free", error["message"])

    def test_redo_refuses_likewise(self):
        self.apply([write("a"), write("b")], "--dry-run")
        self.write("b", "theirs\n")
        self.assertEqual(self.refusal("redo")["path"], "b")

    def test_bare_undo_and_redo_walk_the_history_like_an_editors(self):
        states = [lines(), lines(n1="x"), lines(n1="x", n2="y"), lines(n1="x", n2="y", n3="z")]
        for number, name in enumerate("xyz", 1):
            self.change(name, number)
            self.apply([])
        at = 3
        for key in "uuuurrurrruuuurrr":
            command, step = ("undo", -1) if key == "u" else ("redo", 1)
            if 0 <= at + step <= 3:
                self.subtx(command)
                at += step
            else:
                self.assertEqual(self.refusal(command)["code"], f"nothing_to_{command}")
            self.assert_file("a", states[at])
        self.assertRegex(self.subtx_json("log")[0]["description"], r"^redo \w+: apply: edit")

    def test_what_is_done_already_is_refused(self):
        self.change("one", 1)
        self.assertEqual(self.refusal("redo", "one")["code"], "nothing_to_redo")
        self.subtx("undo", "one", "--invocation", "once")
        self.assertEqual(self.refusal("undo", "one")["code"], "nothing_to_undo")
        self.assertEqual(self.refusal("undo", "on")["code"], "ambiguous_id")
        self.assertEqual(self.refusal("undo", "two")["code"], "unknown_transaction")

    def test_an_undo_can_be_undone(self):
        self.change("x", 1)
        self.subtx("undo")
        self.subtx("undo", "last")
        self.assert_file("a", lines(n1="x"))
        self.subtx("undo")
        self.assert_file("a", lines())

    def test_a_dry_run_of_an_undo_shows_it_and_redo_carries_it_out(self):
        self.change("x", 1)
        self.change("y", 5)
        dry = self.subtx_json("undo", "--dry-run")
        self.assert_file("a", lines(n1="x", n5="y"))
        self.assertIn("\n-y\n+line 5\n", self.subtx("diff").stdout)
        self.subtx("redo")
        self.assert_file("a", lines(n1="x"))
        self.assertEqual(self.refusal("redo", dry["id"])["code"], "nothing_to_undo")
        self.assertRegex(self.subtx("undo").stdout, "undo +x: apply")
        self.assert_file("a", lines())

    def test_work_lost_to_a_step_cap_comes_back_around_later_edits(self):
        turns = [{"calls": [write("a", lines(n1="child")), write("new/b")]}]
        capped = self.result(self.child("job", turns, "--max-steps=1"), 1)
        self.assertEqual(capped["reason"], "step_cap")
        self.write("a", lines(n9="person"))
        self.subtx("redo")
        self.assert_file("a", lines(n1="child", n9="person"))
        self.assert_file("new/b", "new\n")

    def test_redo_straight_after_a_crash_recovers_and_brings_the_work_back(self):
        self.crash(move("a", "new/b"), write("new/b"), write("a", "again"), flags=["--live"])
        work = self.snapshot()
        self.subtx("redo")
        self.assert_tree(work)
        reasons = [each["reason"] for each in self.subtx_json("log")]
        self.assertEqual(reasons, ["completed", "crashed"])

    def test_a_claimed_path_is_not_undone(self):
        self.change("x", 1)
        self.holder("job", edit("a", "line 9", "child"), flags=["--live"])
        self.assertEqual(self.refusal("undo")["holder"], "job")


class Retention(SharedTreeTest):
    def ids(self):
        return [each["id"] for each in self.subtx_json("log")]

    def configure(self, **history):
        self.write(self.home / ".config/subtx/config.json", json.dumps({"history": history}))

    def disk_bytes(self):
        return sum(path.stat().st_blocks * 512 for path in self.store.rglob("*"))

    def test_gc_gives_the_space_of_a_real_tree_back_and_spares_what_is_open(self):
        shutil.copytree("/usr/include/linux", self.root / "linux", symlinks=True)
        self.write("large", random.randbytes(3 << 20))
        self.write("shared", self.read("linux/fs.h"))
        self.apply([delete("linux", recursive=True), delete("large")])
        self.assertEqual(self.subtx_json("gc")["removed"], 0)
        before = self.snapshot()
        holder = self.holder("job", write("shared"))
        used = self.disk_bytes()

        done = self.subtx_json("gc", "--everything")
        self.assertEqual((done["removed"], done["kept"], self.ids()), (1, 1, []))
        self.assertGreater(done["freed_bytes"], 5 << 20)
        self.assertGreater(used - self.disk_bytes(), done["freed_bytes"] * 0.9)
        holder.terminate()
        self.finish(holder, 1)
        self.assert_tree(before)

    def test_the_oldest_go_by_themselves_past_the_configured_size(self):
        self.configure(bytes=3500)
        for name in "abcde":
            self.apply([write(name, name * 1000)], "--invocation", name)
        self.assertEqual(self.ids(), ["e", "d", "c"])
        self.configure(bytes=1)
        self.assertIn("Removed 2 transactions", self.subtx("gc").stdout)
        self.subtx("undo")
        self.assert_absent("e")

    def test_an_unrecovered_transaction_is_never_pruned(self):
        self.write("a", "old")
        self.crash(write("a"), flags=["--live"])
        self.write("a", "theirs")
        self.subtx("recover", status=3)
        self.apply([write("b")])
        self.assertEqual(self.subtx_json("gc", "--everything")["removed"], 1)
        self.subtx("recover", "--choice", "restore")
        self.assert_file("a", "old")
