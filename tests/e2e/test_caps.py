"""--max-memory and --max-processes. Should a cap fail, each command still takes only so much."""

import contextlib
import json
import os
import shlex
import signal
from pathlib import Path
from subprocess import PIPE

from support.calls import run_child, write
from support.harness import wait_until
from support.sandbox import SandboxTest, as_ordinary_user

MEMORY = ["--max-memory", "64M"]
PROCESSES = ["--max-processes", "10"]
WAIT = "sleep 20"
CROWD = f"for i in $(seq 30); do {WAIT} & done; wait"


def python(*lines):
    prelude = "import ctypes, mmap, os, threading, time; M = 1 << 20"
    return "/usr/bin/python3 -ISc " + shlex.quote("\n".join([prelude, *lines]))


def holding(*lines):
    return python(*lines, "time.sleep(20)")


def running_children(parent):
    children = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            state, its_parent = path.read_bytes().rpartition(b")")[2].split()[:2]
            if int(its_parent) == parent and state != b"Z":
                children.append(int(path.parent.name))
    return children


GREEDY = holding("held = b'x' * (100 * M)")


class Caps(SandboxTest):
    def assert_stopped(self, script, flags):
        error = self.exec(script, *flags, status=1)["error"]
        self.assertEqual(error["code"], flags[0][2:].replace("-", "_"))
        self.assertIn(flags[0], error["message"])

    def test_the_work_of_a_command_that_passes_a_cap_is_kept(self):
        for script, flags in (GREEDY, MEMORY), (CROWD, PROCESSES):
            with self.subTest(flags=flags):
                self.assert_stopped(f"echo fixed >a; {script}", [*flags, "--scope", "a"])
                self.assert_tree({})
                self.assertIn("+fixed", self.subtx("diff").stdout)
                self.subtx("redo")
                self.assert_file("a", "fixed\n")
                (self.root / "a").unlink()

    def test_memory_counts_wherever_it_is_held(self):
        part = holding("held = b'x' * (25 * M)")
        for name, script in {
            "orphans": f"for i in 1 2 3 4; do (setsid {part} &); done; {WAIT}",
            "shared": holding("m = mmap.mmap(-1, 100 * M)",
                              "for _ in range(100): m.write(b'x' * M)"),
            "memfd": holding("f = os.memfd_create('f')",
                             "for _ in range(100): os.write(f, b'x' * M)"),
            "last thread": python(
                "def hold(): time.sleep(0.05); held = b'x' * (100 * M); time.sleep(20)",
                "threading.Thread(target=hold).start()", "ctypes.CDLL(None).pthread_exit(0)"),
        }.items():
            with self.subTest(name):
                self.assert_stopped(script, MEMORY)

    def test_private_folders_count_if_they_are_in_memory(self):
        folders = '"${TMPDIR:-/tmp}" /dev/shm'
        kinds = self.exec(f"for f in {folders}; do [ -w $f ] && stat -fc %T $f; done; true")
        if kinds["output"].split() != ["tmpfs", "tmpfs"]:
            self.skipTest("this sandbox keeps them on disk")
        fill = f"for f in {folders}; do head -c 40M /dev/zero >$f/f; done"
        self.assert_stopped(f"{fill}; {WAIT}", MEMORY)

    def test_what_is_shared_counts_once_and_what_is_only_reserved_not_at_all(self):
        for name, script in {
            "forks": python("m = mmap.mmap(-1, 1 << 36, mmap.MAP_PRIVATE, 0)",
                            "held = b'x' * (40 * M)", "os.fork(); os.fork()", "time.sleep(0.15)"),
            "mapped memfd": python(
                "f = os.memfd_create('f'); os.ftruncate(f, 40 * M); m = mmap.mmap(f, 0)",
                "for _ in range(40): m.write(b'x' * M)", "time.sleep(0.15)"),
            # The FIFO holds the new process back between its vfork and its exec.
            "vfork": 'f=${TMPDIR:-/tmp}/f; mkfifo $f; (sleep 0.3; : >$f) & F=$f ' + python(
                "held = b'x' * (40 * M)",
                "wait = (os.POSIX_SPAWN_OPEN, 0, os.environ['F'], os.O_RDONLY, 0)",
                "os.posix_spawn('/bin/true', ['true'], {}, file_actions=[wait])"),
        }.items():
            with self.subTest(name):
                self.exec(script, *MEMORY)

    def test_just_the_commands_own_processes_count(self):
        three = "sleep {0} & sleep {0} & wait"
        self.exec(three.format(0.1), "--max-processes", "3")
        self.assert_stopped(three.format(20), ["--max-processes", "2"])
        self.exec("i=0; while [ $((i += 1)) -lt 100 ]; do /bin/true; done", "--max-processes", "2")

    def test_processes_count_however_they_are_started(self):
        for name, script in {
            "orphans": f"for i in $(seq 30); do (setsid {WAIT} &); done; {WAIT}",
            "doubling": "f() { [ $1 = 0 ] || { f $(($1 - 1)) & f $(($1 - 1)) & }; sleep 20; }; f 5",
        }.items():
            with self.subTest(name):
                self.assert_stopped(script, PROCESSES)

    def test_threads_count_only_in_great_numbers(self):
        threads = "for _ in range({}): threading.Thread(target=time.sleep, args=[{}]).start()"
        one = ["--max-processes", "1"]
        self.exec("exec " + python(threads.format(20, 0.1)), *one)
        self.assert_stopped("exec " + python(threads.format(70, 20)), one)


class Fronts(SandboxTest):
    def test_a_child_is_told_and_goes_on(self):
        calls = [{"tool": "command", "command": f"touch a; {text}"} for text in (GREEDY, CROWD)]
        _, told = run_child(self, [*calls, write("b")], "--commands", "--scope", ".", *MEMORY,
                            *PROCESSES)
        self.assertIn("more than 64 MiB", str(told[0]))
        self.assertIn("more than 10 processes", str(told[1]))
        self.assertEqual(list(self.snapshot()), ["b"])

    def test_what_subtx_itself_holds_does_not_count(self):
        calls = [write("big", "x" * (12 << 20)), {"tool": "command", "command": "sleep 0.1"}]
        self.apply(calls, "--scope", ".", "--max-memory", "4M")

    def test_a_verify_that_passes_a_cap_fails(self):
        result = self.apply([write("a")], "--verify", CROWD, *PROCESSES, status=1)
        self.assertEqual(result["reason"], "verify_failed")
        self.assertIn("--max-processes", result["error"]["message"])
        self.assert_tree({})

    def test_a_waiting_draft_keeps_its_caps(self):
        self.apply([write("a")], "--review", "--invocation", "capped", *MEMORY, *PROCESSES)
        for script, code in (GREEDY, "max_memory"), (CROWD, "max_processes"):
            self.assertEqual(self.exec(script, "--in", "capped", status=1)["error"]["code"], code)

    def test_a_cap_holds_while_subtx_is_stopped(self):
        process = self.start_exec(f"echo ready; read _; {CROWD}", *PROCESSES, stdin=PIPE)
        self.assertEqual(process.stderr.readline(), b"ready\n")
        process.send_signal(signal.SIGSTOP)
        os.write(process.stdin.fileno(), b"\n")
        wait_until(lambda: not running_children(process.pid), "the command's end")
        process.send_signal(signal.SIGCONT)
        result = json.loads(self.finish(process, 1).stdout)
        self.assertEqual(result["error"]["code"], "max_processes")

    def test_a_command_does_not_outlive_the_watcher_of_its_caps(self):
        process = self.start_exec(f"touch a; echo ready; {WAIT}", "--scope", "a", *PROCESSES)
        self.assertEqual(process.stderr.readline(), b"ready\n")
        # The supervisor is the other child, and has the command below it.
        [watcher] = wait_until(lambda: [child for child in running_children(process.pid)
                                        if not running_children(child)])
        os.kill(watcher, signal.SIGKILL)
        error = json.loads(self.finish(process, 1).stdout)["error"]
        self.assertEqual(error["code"], "io")
        self.assertIn("--max-processes was killed", error["message"])
        self.assert_tree({})

    def test_a_size_has_a_unit_in_flags_and_in_the_config(self):
        for size in "65536k", "64 MiB", "0.0625GB", 64 << 20:
            self.write(self.home / ".config/subtx/config.json", json.dumps({"max_memory": size}))
            self.assertIn("more than 64 MiB", self.exec(GREEDY, status=1)["error"]["message"])
        for size in "", "0", "512", "-1G", "1X", "G", "1GG", "1e9", "9999999T":
            refusal = self.subtx("exec", "--max-memory", size, "--", "true", status=2)
            self.assertIn("such as 512M", refusal.stderr)


CapsAsOrdinaryUser = as_ordinary_user(Caps)
