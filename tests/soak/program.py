"""Runs subtx in one project, kills or stops it at random, and notes what no run may do."""

import collections
import contextlib
import json
import os
import queue
import signal
import subprocess
import threading
import time
from pathlib import Path

from tripwire import REMOVED, SWAPPED_OUT, trip

# Nothing that the soak does is a reason for one of these.
WRONG_CODES = {"damaged_store", "io", "out_of_memory", "outcome_unknown", "sync_failed", "usage"}

# A stop is at times longer than the second for which others wait on a stopped process.
LONGEST_STOP_S = 1.3


def _describe(process):
    """Where a process, given as its folder in /proc, is stuck."""
    with contextlib.suppress(OSError):
        command, stat, wchan = (
            (process / name).read_text(errors="replace") for name in ("cmdline", "stat", "wchan")
        )
        state = stat.rpartition(")")[2].split()[0]
        return f"{command.replace(chr(0), ' ')}(process {process.name}, state {state}, in {wchan})"
    return f"process {process.name}"


class Program:
    def __init__(self, path, base, patience_s):
        self.path, self.root, self.patience_s = path, base / "project", patience_s
        self.home, self.tmp = base / "state", base / "tmp"
        self.tmp.mkdir()
        self.env = {
            "PATH": os.environ["PATH"],
            "LANG": "C.UTF-8",
            "HOME": str(base / "user"),
            "SUBTX_HOME": str(self.home),
            "TMPDIR": str(self.tmp),
            "ASAN_OPTIONS": "exitcode=99",
            "UBSAN_OPTIONS": "exitcode=99:print_stacktrace=1",
        }
        self.faults = []
        self.trace = []
        self.interrupted = queue.SimpleQueue()  # paths at whose swap a signal was aimed
        self.counts = collections.Counter()
        self._counting = threading.Lock()
        self._took_s = {}

    def count(self, group, what, number=1):
        with self._counting:
            self.counts[group, what] += number

    def count_work(self, kind, succeeded):
        self.count("tried", kind)
        self.count("succeeded", kind, int(succeeded))

    def outlast(self, seconds):
        """Waits for the processes in the project or its store to end. Describes those that stay."""
        deadline = time.monotonic() + seconds
        while True:
            found = []
            for process in [Path("/proc", name) for name in os.listdir("/proc") if name.isdigit()]:
                with contextlib.suppress(OSError):
                    if (process / "cwd").readlink().is_relative_to(self.root.parent):
                        found.append(_describe(process))
            if not found or time.monotonic() >= deadline:
                return found
            time.sleep(0.05)

    def run(self, verb, *arguments, given=None, harm=None, aim=()):
        """Returns the JSON that it printed, or None if it died first.

        `given` is its input, as JSON. With `harm`, a random.Random, it may get a signal,
        perhaps just as it changes one of the paths in `aim`.
        """
        words = [verb, *([] if verb == "hook" else ["--json"]), *arguments]
        harmed = harm and harm.random() < 0.3
        # The leak check stops the process by ptrace, and does not expect signals meanwhile.
        env = {**self.env, "LSAN_OPTIONS": f"detect_leaks={0 if harmed else 1}"}
        started = time.monotonic()
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        # A group of its own, since the kernel drops SIGTSTP in an orphaned one.
        process = subprocess.Popen(
            [self.path, *words], cwd=self.root, env=env, process_group=0, **pipes
        )
        with contextlib.suppress(BrokenPipeError):
            os.write(process.stdin.fileno(), json.dumps(given).encode())
        process.stdin.close()
        process.stdin = None
        sent = self._harm(process, verb, harm, aim) if harmed else []
        try:
            output, errors = process.communicate(timeout=self.patience_s)
        except subprocess.TimeoutExpired:
            self.faults.append(f"hung: subtx {' '.join(words)}, beside {self.outlast(0)}")
            process.kill()
            process.wait()
            process.stdout.close()
            process.stderr.close()
            output, errors, sent = b"", b"", [*sent, signal.SIGKILL]
        ended = time.monotonic()
        if not sent:
            self._took_s[verb] = 0.8 * self._took_s.get(verb, 0.1) + 0.2 * (ended - started)
        self.count("processes", "run")
        errors = errors.decode(errors="replace")
        report = self._read(words, process.returncode, sent, output, errors)
        self.trace.append(
            {"from": started, "to": ended, "pid": process.pid, "words": words, "given": given,
             "signals": sent, "status": process.returncode, "report": report, "errors": errors}
        )
        return report

    def _harm(self, process, verb, random, aim):
        """Signals the process at some point of its verb's usual time, or at a swap of a file."""
        sent = random.choice(
            [[signal.SIGKILL]] * 4
            + [[signal.SIGTERM], [signal.SIGTSTP, signal.SIGCONT]]
            + [[signal.SIGSTOP, signal.SIGCONT]] * 2
            + [[signal.SIGSTOP, signal.SIGKILL]]
        )
        usual_s = self._took_s.get(verb, 0.1)
        if aim and random.random() < 0.7:
            path, event = random.choice(sorted(aim)), random.choice([SWAPPED_OUT, REMOVED])
            trip(process, sent[0], self.root / path, event, 4 * usual_s)
            if random.random() < 0.5:
                self.interrupted.put(path)
        else:
            time.sleep(random.uniform(0, usual_s))
        if process.poll() not in (None, -sent[0]):
            return []
        process.send_signal(sent[0])
        if sent[1:]:
            time.sleep(LONGEST_STOP_S * random.random() ** 4)
            process.send_signal(sent[1])
        self.count("processes", "stopped" if signal.SIGCONT in sent else "killed")
        return sent

    def _read(self, words, status, sent, output, errors):
        command = f"subtx {' '.join(words)}"
        if status not in (0, 1, 2, 3) and -status not in sent:
            self.faults.append(f"crashed with {status}: {command}: {errors}")
        try:
            report = json.loads(output)
        except ValueError:
            if status >= 0:
                self.faults.append(f"printed no JSON: {command}: {errors}")
            return None
        error = report.get("error") if isinstance(report, dict) else None
        if error:
            self.count("errors", error["code"])
        if error and error["code"] in WRONG_CODES:
            self.faults.append(f"failed with {error['code']}: {command}: {error['message']}")
        return report
