"""Work that something else upsets too."""

import itertools
import json
import os
import select
import signal

from failing_calls.workload import CALLS, Workload
from support.calls import delete, edit, move, write
from support.sandbox import Gate


class Upsets(Workload):
    """A failing call on top of a lesser disk, a kill or another writer."""

    DISKS = {}, {"SUBTX_TEST_DISK": "no_flags"}

    def test_a_disk_whose_renames_take_no_flags(self):
        calls = [*CALLS, move("c", "renamed"), edit("renamed", "absent", "x")]
        self.work(self.files, "apply", input=json.dumps(calls[:-1]), env=self.DISKS[1])
        self.work(self.files, "apply", "--live", input=json.dumps(calls), env=self.DISKS[1],
                  status=1)

    def test_a_move_to_another_mount(self):
        self.work(self.files, "apply", input=json.dumps(CALLS), env={"SUBTX_TEST_EXDEV": "d"})

    def killed(self, when, name, disk):
        self.files()
        env = {f"SUBTX_MEDDLE_{when}": name, "SUBTX_MEDDLE": "kill -9 $PPID", "SUBTX_FAULTS": ""}
        calls = json.dumps([move("c", "renamed"), *CALLS])
        self.subtx("apply", "--invocation=job", input=calls, env={**env, **disk},
                   program=self.board.failing, status=-signal.SIGKILL)

    def test_recovery_from_a_kill_at_a_rename(self):
        for disk, when, name in itertools.product(self.DISKS, ("BEFORE", "AFTER"), "abd"):
            self.work(lambda: self.killed(when, name, disk), "recover", env=disk,
                      resumes=["recover"])

    def test_keeping_work_that_was_half_landed(self):
        def run():
            ended = self.failing("recover", "--keep=job")
            if ended.returncode != 0:
                self.subtx("recover")
            return ended.returncode, ended.stdout + ended.stderr

        self.sweep_work(lambda: self.killed("AFTER", "b", {}), run, resumes=["redo", "job"])

    def test_a_verified_draft_behind_one_that_was_half_landed(self):
        self.work(lambda: self.killed("AFTER", "b", {}), "apply", "--verify=true",
                  input=json.dumps([write("z")]), resumes=["apply", "--verify=true", self.write(
                      self.base / "again.json", json.dumps([write("z")]))])

    def test_a_folder_that_goes_or_fills_as_the_work_lands(self):
        def act():
            env = {"SUBTX_MEDDLE_BEFORE": "a", "SUBTX_MEDDLE": script}
            ended = self.failing("apply", input=json.dumps(calls), env=env)
            self.subtx("recover")
            return ended

        def judge(ended, sound):
            self.assert_explained(ended.returncode, ended.stdout + ended.stderr)
            landed = {b"LINE 2" in self.read("a"), any(self.root.glob("*/deep/new")),
                      not (self.root / "e/f/binary").exists()}
            self.assertEqual(len(landed), 1, ended)
            self.assertIn((ended.returncode == 0, *landed), [(True, True), (False, False)], ended)

        calls = [CALLS[0], write("d/deep/new"), delete("e", recursive=True)]
        for script in "rm -r d", "mv d elsewhere", "echo >e/f/theirs":
            self.sweep(self.files, act, judge)

    def test_another_dies_half_landed_during_a_verify(self):
        first = self.write(self.base / "first.json", json.dumps(CALLS))

        def run():
            gate = Gate(self, f"gate{next(numbers)}")
            second = self.start("apply", "--scope=z", *gate.flags, "--verify", gate.script, write_z,
                                program=self.board.failing)
            while second.poll() is None and not select.select(gate.fds[:1], [], [], 0.01)[0]:
                pass
            env = {"SUBTX_MEDDLE_AFTER": "b", "SUBTX_MEDDLE": "kill -9 $PPID", "SUBTX_FAULTS": ""}
            self.subtx("apply", first, env=env, program=self.board.failing, status=-signal.SIGKILL)
            gate.open(times=9)
            ended = self.finish(second, None)
            return ended.returncode, ended.stdout + ended.stderr

        numbers = itertools.count()
        write_z = self.write(self.base / "second.json", json.dumps([write("z")]))
        self.sweep_work(self.files, run)

    def test_recovery_after_a_folder_with_a_temporary_was_moved(self):
        def prepare():
            self.files()
            env = {"SUBTX_MEDDLE_BEFORE": "y", "SUBTX_MEDDLE": "kill -9 $PPID", "SUBTX_FAULTS": ""}
            self.subtx("apply", input=json.dumps([write("d/deep/y")]), env=env,
                       program=self.board.failing, status=-signal.SIGKILL)
            (self.root / "d/deep").rename(self.root / "e/moved")

        self.work(prepare, "recover", resumes=["recover"])

    def test_recovery_of_an_answer_that_was_killed_and_built_on(self):
        def prepare():
            self.crashed()
            self.save("LINE 2\n")
            self.write("b", "theirs\n")
            env = {"SUBTX_MEDDLE_AFTER": "a", "SUBTX_MEDDLE": "kill -9 $PPID", "SUBTX_FAULTS": ""}
            self.subtx("recover", "--choice=restore", env=env, program=self.board.failing,
                       status=-signal.SIGKILL)
            self.write("a", "saved\n")

        words = "recover", "--choice=restore", "b"
        self.work(prepare, *words, status=3, resumes=words)
        self.work(prepare, "recover", "--dry-run", status=3, resumes=words)

    def test_saves_while_an_answer_is_carried_out(self):
        def prepare():
            self.crashed()
            self.save("LINE 2\n")
            self.write("b", "theirs\n")
            (self.base / "saved").unlink(missing_ok=True)

        def act():
            env = {"SUBTX_MEDDLE_AFTER": name, "SUBTX_MEDDLE": "echo saved | tee a b >../saved"}
            ended = self.failing("recover", "--choice=restore", env=env)
            self.subtx("recover", "--choice=keep")
            return ended

        def judge(ended, sound):
            self.assert_explained(ended.returncode, ended.stdout + ended.stderr)
            if not self.board.struck or (self.base / "saved").exists():
                self.assertEqual([self.read("a"), self.read("b")], [b"saved\n"] * 2, ended)

        for name in "ab":
            self.sweep(prepare, act, judge)

    def test_recovery_of_a_move_that_had_two_names(self):
        def prepare():
            self.killed("BEFORE", "renamed", {})
            os.link(self.root / "c", self.root / "renamed")

        self.work(prepare, "recover", resumes=["recover"])

    def test_a_save_just_before_a_file_is_replaced(self):
        def race(name, script, flags, disk):
            def act():
                env = {"SUBTX_MEDDLE_BEFORE": name, "SUBTX_MEDDLE": f"{script}; >../saved", **disk}
                (self.base / "saved").unlink(missing_ok=True)
                ended = self.failing("apply", *flags, input=json.dumps(CALLS[:3]), env=env)
                self.subtx("recover", status=None)
                return ended

            def judge(ended, sound):
                self.assert_explained(ended.returncode, ended.stdout + ended.stderr)
                self.assertTrue(self.board.struck or (self.base / "saved").exists())
                if (self.base / "saved").exists():
                    texts = [path.read_bytes() for path in self.root.glob(f"[{name}s]*")]
                    self.assertIn(b"theirs\n", b"".join(texts), ended)
                self.assertFalse([*self.root.glob(".subtx-tmp-*")], ended)

            self.sweep(self.files, act, judge)

        for disk, flags in itertools.product(self.DISKS, ([], ["--live"])):
            race("a", "echo theirs >>a", flags, disk)
            race("b", "echo theirs >>b", flags, disk)

    def test_a_save_on_either_side_of_the_swap(self):
        """The first writer still has the old file open, and the second has found the new one."""

        def act():
            (self.base / "saved").unlink(missing_ok=True)
            script = "echo first | tee -a .subtx-tmp-* >/dev/null; echo second >>a; >../saved"
            env = {"SUBTX_MEDDLE_AFTER": "a", "SUBTX_MEDDLE": script}
            ended = self.failing("apply", input=json.dumps(CALLS[:1]), env=env)
            self.subtx("recover", status=None)
            return ended

        def judge(ended, sound):
            self.assert_explained(ended.returncode, ended.stdout + ended.stderr)
            self.assertTrue(self.board.struck or (self.base / "saved").exists())
            if (self.base / "saved").exists():
                texts = b"".join(path.read_bytes() for path in self.root.glob("[as]*"))
                self.assertTrue(b"first\n" in texts and b"second\n" in texts, ended)

        self.sweep(self.files, act, judge)
