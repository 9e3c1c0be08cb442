"""Other commands beside a subtx that is stopped by Ctrl-Z or SIGSTOP."""

import fcntl
import itertools
import json
import os
import signal
import struct
import sys
import threading

from support.calls import write
from support.crashing import crash
from support.harness import PATIENCE_S, wait_until
from support.mcp_client import Client
from support.model_server import ModelServer
from support.terminal import Terminal
from support.workers import WorkerTest

WRITING = 1  # of the three kinds in journal/records/lock.h
FLOCK = "hhqqi"
FILES = 300

# Stands in for a subtx that is stopped in a write to a side store, which is too brief to catch.
HOLD = f"""
import fcntl, os, signal, struct, sys
file = open(sys.argv[1], "r+b")
lock = struct.pack("{FLOCK}", fcntl.F_WRLCK, os.SEEK_SET, {WRITING} << 60, os.getpid(), 0)
fcntl.fcntl(file, fcntl.F_OFD_SETLKW, lock)
os.kill(os.getpid(), signal.SIGSTOP)
"""


class StoppedTest(WorkerTest):
    def setUp(self):
        super().setUp()
        # The leak check at exit stops its process by ptrace, and hangs if a SIGCONT comes between.
        self.env["ASAN_OPTIONS"] = "detect_leaks=0"
        self.write("a", "one\n")
        self.apply([write("a", "two\n")], "--invocation", "first")
        self.rounds = itertools.count()

    def lock_name(self, kind):
        """The holder's process id and transaction number, as one number; 0 if the lock is free."""
        with open(next(self.store.glob("*/locks")), "rb") as file:
            wanted = struct.pack(FLOCK, fcntl.F_WRLCK, os.SEEK_SET, kind << 60, 1, 0)
            found = fcntl.fcntl(file, fcntl.F_OFD_GETLK, wanted)
        mode, _, _, length, _ = struct.unpack(FLOCK, found)
        return 0 if mode == fcntl.F_UNLCK else length

    def start_apply(self, calls, *flags):
        plan = self.base / f"plan-{next(self.rounds)}.json"
        plan.write_text(json.dumps(calls))
        # In a group of its own, as a shell's job is; otherwise Ctrl-Z could be ignored.
        return self.start("apply", "--quiet", "--json", *flags, plan, preexec_fn=os.setpgrp)

    def start_busy(self):
        name = f"busy{next(self.rounds)}"
        calls = [write(f"{name}/{i}", "text\n") for i in range(FILES)]
        return name, self.start_apply(calls, "--invocation", name)

    @staticmethod
    def stop(process, number):
        """False if it ended instead."""
        os.kill(process.pid, number)
        event = os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        return event.si_code == os.CLD_STOPPED

    def stop_a_writer(self):
        """Returns a transaction and its process, which is stopped in a write to the store."""
        while True:
            name, process = self.start_busy()
            while self.stop(process, signal.SIGSTOP):
                if self.lock_name(WRITING) >> 22:
                    return name, process
                process.send_signal(signal.SIGCONT)
                os.sched_yield()
            self.finish(process)

    def resume(self, process):
        process.send_signal(signal.SIGCONT)
        self.finish(process)

    def wait_until_waiting(self, process):
        def is_pausing():
            with open(f"/proc/{process.pid}/wchan") as place:
                return "nanosleep" in place.read()

        wait_until(is_pausing, "it to wait for the lock")


class CtrlZ(StoppedTest):
    def test_a_busy_subtx_stops_only_while_it_holds_no_lock(self):
        stops = 0
        numbers = itertools.cycle([signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU])
        while stops < 200:
            _, process = self.start_busy()
            while self.stop(process, next(numbers)):
                self.assertEqual([self.lock_name(kind) for kind in range(3)], [0, 0, 0])
                stops += 1
                if stops == 100:
                    self.apply([write("a", "three\n")])
                process.send_signal(signal.SIGCONT)
                os.sched_yield()
            self.finish(process)
        self.assert_file("a", "three\n")

    def test_one_that_waits_at_a_question_holds_up_nobody(self):
        crash(self, [write("held", "ours\n")], "--live", "--invocation", "dead")
        self.write("held", "theirs\n")
        terminal = Terminal(self, "recover")
        terminal.expect("theirs")
        self.assertTrue(self.stop(terminal.process, signal.SIGSTOP))
        self.apply([write("a", "three\n")])
        self.assert_file("a", "three\n")

    def test_one_whose_output_is_not_read_holds_up_nobody(self):
        self.apply([write(name, f"{name}\n" * 600_000) for name in "bc"])
        reader = self.start("diff")
        self.assertTrue(reader.stdout.read(1))
        self.apply([write("a", "three\n")])
        self.subtx("gc", "--everything")
        self.assertIn("no longer in the history", self.finish(reader, 2).stderr)


class Sigstop(StoppedTest):
    def assert_names(self, text, name, holder):
        self.assertIn(f"process {holder.pid} (transaction {name}), which is stopped", text)

    def test_readers_go_on(self):
        name, holder = self.stop_a_writer()
        self.assertIn(name, self.subtx("status").stdout)
        self.assertIn("first", self.subtx("log").stdout)
        self.assertIn("+two", self.subtx("diff", "first").stdout)
        checks = self.subtx_json("doctor", status=None)["checks"]
        self.assertEqual([check["status"] for check in checks if check["name"] == "store"], ["ok"])
        self.subtx("ps")
        self.subtx("recover", "--quiet")
        client = Client(self, self.start("mcp", stdin=-1))
        client.request("initialize", protocolVersion="2025-06-18", capabilities={},
                       clientInfo={"name": "test", "version": "1"})
        self.assertIn("first", json.dumps(client.finish(client.start("log"))))
        self.resume(holder)

    def test_writers_give_up_and_name_the_holder(self):
        name, holder = self.stop_a_writer()
        calls = [write("a", "three\n")]
        waiters = {
            "timeout": self.start_apply(calls, "--timeout", "1"),
            "store_busy": self.start_apply(calls),
            "cancelled": self.start_apply(calls, "--timeout", "1000"),
        }
        patient = self.start_apply([write("b", "patient\n")], "--timeout", "1000")
        collector = self.start("gc")
        self.assert_names(self.finish(collector, 2).stderr, name, holder)
        self.wait_until_waiting(waiters["cancelled"])
        waiters["cancelled"].send_signal(signal.SIGTERM)
        for code, waiter in waiters.items():
            error = json.loads(self.finish(waiter, 2).stdout)["error"]
            self.assertEqual(error["code"], code)
            self.assert_names(error["message"], name, holder)
        self.assert_file("a", "two\n")
        self.resume(holder)
        self.finish(patient)
        self.assert_file("b", "patient\n")

    def test_a_rollback_that_cannot_write_is_left_to_recovery(self):
        asked = threading.Event()

        def hang(request):
            asked.set()
            return {"hang": True}

        server = ModelServer(self, [{"calls": [write("b", "half\n")]}, hang])
        child = self.start("run", *server.flags(), "--json", "--scope", "b", "work")
        self.assertTrue(asked.wait(PATIENCE_S))
        name, holder = self.stop_a_writer()
        child.send_signal(signal.SIGTERM)
        ended = self.finish(child, 3)
        self.assertEqual(json.loads(ended.stdout)["outcome"], "unrecovered")
        self.assert_names(ended.stdout, name, holder)
        self.resume(holder)
        self.subtx("recover")
        self.assert_absent("b")

    def test_a_background_run_waits_to_record_its_result(self):
        asked, go = threading.Event(), threading.Event()
        self.addCleanup(go.set)

        def answer(request):
            asked.set()
            go.wait(PATIENCE_S)
            return "all done"

        server = ModelServer(self, [{"calls": [write("b", "new\n")]}, answer])
        self.subtx("run", *server.flags(), "--background", "--scope", "b", "work")
        self.assertTrue(asked.wait(PATIENCE_S))
        locks = next(self.store.glob("*/runs/locks"))
        holder = self.start("-c", HOLD, locks, program=sys.executable)
        os.waitid(os.P_PID, holder.pid, os.WSTOPPED | os.WNOWAIT)
        go.set()
        wait_until(lambda: "work" in self.subtx("log").stdout, "the commit")
        self.assertIn(f"process {holder.pid}", self.subtx("send", "last", "hi", status=2).stderr)
        self.assertIn("running", self.subtx("ps").stdout)
        self.resume(holder)
        self.assertIn("all done", self.subtx("wait", "last").stdout)
