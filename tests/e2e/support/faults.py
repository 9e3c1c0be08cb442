"""Running the program again and again, with one allocation or system call failing each time.

See tests/memory/failing.c. With SUBTX_FULL=1 or SUBTX_EVERY_ROUTE=1, each route fails once, in the
first test that takes it. Otherwise a few of the tests run, with a few faults each.
"""

import codecs
import fcntl
import functools
import mmap
import os
import shutil
import signal
import struct
import subprocess
import tempfile
import unittest
from pathlib import Path

from support.harness import FULL, SUBTX, ProjectTest, seeded_random, wait_until
from support.sandbox import NOBODY

EVERY_ROUTE = FULL or os.environ.get("SUBTX_EVERY_ROUTE") == "1"
SAMPLED_TESTS = 3
SAMPLED_FAULTS = 4
RANDOM = seeded_random()


class Board:
    """failing.c's struct board, and the two programs."""

    HEAD = struct.Struct("4I")
    ROUTE = struct.Struct("64I")

    def __init__(self):
        self._temporary = tempfile.TemporaryDirectory(prefix="subtx-faults-")
        folder = Path(self._temporary.name)
        self.sound = shutil.copy(SUBTX, folder)
        self.failing = shutil.copy(Path(SUBTX).with_name("subtx_failing"), folder)
        self.path = folder / "board"
        with open(self.path, "w+b") as file:
            file.truncate(48 << 20)
            self._memory = mmap.mmap(file.fileno(), 0)
        if os.geteuid() == 0:
            # What goes wrong after a fault must not do so with root's rights.
            for path in folder, self.path:
                os.chown(path, NOBODY, NOBODY)
            for encoding in "idna", "utf-16", "latin-1":
                codecs.lookup(encoding)  # Python may be installed out of that user's reach.
            os.setgroups([])
            os.setgid(NOBODY)
            os.setuid(NOBODY)

    def aim(self, route):
        """At the number of a route, or None to list the new ones."""
        self.HEAD.pack_into(self._memory, 0, 0 if route is None else route + 1, 0, self.routes, 0)

    struck = property(lambda self: self.HEAD.unpack_from(self._memory)[1])
    routes = property(lambda self: self.HEAD.unpack_from(self._memory)[2])
    crash_signal = property(lambda self: self.HEAD.unpack_from(self._memory)[3])

    def is_unused(self):
        with open(self.path) as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return False
        return True

    def describe(self, route):
        """Its calls, innermost first. Route -1 is that of a crash."""
        at = self.HEAD.size + self.ROUTE.size * (route + 1)
        frames = [hex(frame - 1) for frame in self.ROUTE.unpack_from(self._memory, at)[1:] if frame]
        lines = subprocess.check_output(["addr2line", "-fpsie", self.failing, *frames], text=True)
        return " < ".join(line.replace(" at ", " ") for line in lines.splitlines()
                          if "failing.c" not in line or "wrap_" in line)


the_board = functools.cache(Board)


def choose_tests(tests):
    return unittest.TestSuite(tests if EVERY_ROUTE else RANDOM.sample(tests, SAMPLED_TESTS))


class FaultTest(ProjectTest):
    """subtx() is the sound program, and failing() the other."""

    def setUp(self):
        self.board = the_board()
        super().setUp()
        self.env["SUBTX_FAULTS"] = str(self.board.path)
        self.env["ASAN_OPTIONS"] += ":detect_leaks=0:abort_on_error=1"
        self.env["PATH"] = os.defpath
        self.started = []

    def start(self, *arguments, program=None, **options):
        process = super().start(*arguments, program=program or self.board.sound, **options)
        self.started.append(process)
        return process

    def failing(self, *arguments, **options):
        ended = self.subtx(*arguments, program=self.board.failing, status=None, **options)
        self.await_end()
        return ended

    def await_end(self):
        """Of every process of the failing program, workers and helpers too."""
        wait_until(self.board.is_unused, "the program's processes to end")

    def _trial(self, route, prepare, act):
        for process in self.started:
            process.kill()
            process.__exit__(None, None, None)
        self.started.clear()
        self.await_end()
        if prepare:
            subprocess.run(["rm", "-rf", self.root, self.home, self.store], check=True)
            self.root.mkdir()
            self.home.mkdir()
            prepare()
        self.board.aim(route)
        return act()

    def sweep(self, prepare, act, judge):
        """For each fault: prepare() in empty folders, act(), judge(its result, a sound run's).

        If `prepare` is None, the folders stay as they are.
        """
        first = self.board.routes
        sound = self._trial(None, prepare, act)
        judge(sound, sound)
        routes = range(first, self.board.routes)
        if not EVERY_ROUTE:
            routes = RANDOM.sample(routes, min(len(routes), SAMPLED_FAULTS))
        struck = 0
        failures = []
        for route in routes:
            try:
                judge(self._trial(route, prepare, act), sound)
                self.assertFalse(self.board.crash_signal)
            except (AssertionError, subprocess.TimeoutExpired) as failure:
                if number := self.board.crash_signal:
                    failure = f"{signal.Signals(number).name} in {self.board.describe(-1)}"
                failures.append(f"FAULT {self.board.describe(route)}\n{failure}")
            struck += self.board.struck
        print(f"{struck} of {len(routes)} faults struck", flush=True)
        with self.subTest():  # so that the test's other sweeps still run
            if failures:
                self.fail("\n\n".join(failures))
            # A few routes depend on timing, and a later sweep may be left with only those.
            if first == 0 or len(routes) > 20:
                self.assertGreater(struck, 0)
