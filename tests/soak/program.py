"""Runs subtx in one project, kills or stops it at random, and notes what no run may do."""

import collections
import contextlib
import json
import os
import signal
import subprocess
import threading
import time

# Nothing that the soak does is a reason for one of these.
WRONG_CODES = {"damaged_store", "io", "out_of_memory", "outcome_unknown", "sync_failed", "usage"}

# A stop is at times longer than the second for which others wait on a stopped process.
LONGEST_STOP_S = 1.3


class Program:
    def __init__(self, path, base, patience_s):
        self.path, self.root, self.patience_s = path, base / "project", patience_s
        self.env = {
            "PATH": os.environ["PATH"],
            "LANG": "C.UTF-8",
            "HOME": str(base / "user"),
            "SUBTX_HOME": str(base / "state"),
            "ASAN_OPTIONS": "exitcode=99",
            "UBSAN_OPTIONS": "exitcode=99:print_stacktrace=1",
        }
        self.faults = []
        self.trace = []
        self.counts = collections.Counter()
        self._counting = threading.Lock()
        self._took_s = {}

    def count(self, what):
        with self._counting:
            self.counts[what] += 1

    def run(self, verb, *arguments, given=None, harm=None):
        """Returns the JSON that it printed, or None if it died first.

        `given` is its input, as JSON. With `harm`, a random.Random, it may get a signal.
        """
        words = [verb, *([] if verb == "hook" else ["--json"]), *arguments]
        started = time.monotonic()
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        # A group of its own, since the kernel drops SIGTSTP in an orphaned one.
        process = subprocess.Popen(
            [self.path, *words], cwd=self.root, env=self.env, process_group=0, **pipes
        )
        with contextlib.suppress(BrokenPipeError):
            os.write(process.stdin.fileno(), json.dumps(given).encode())
        process.stdin.close()
        process.stdin = None
        sent = self._harm(process, verb, harm) if harm and harm.random() < 0.3 else []
        try:
            output, errors = process.communicate(timeout=self.patience_s)
        except subprocess.TimeoutExpired:
            self.faults.append(f"hung: subtx {' '.join(words)}")
            process.kill()
            process.wait()
            process.stdout.close()
            process.stderr.close()
            return None
        ended = time.monotonic()
        if not sent:
            self._took_s[verb] = 0.8 * self._took_s.get(verb, 0.1) + 0.2 * (ended - started)
        self.count("operations")
        errors = errors.decode(errors="replace")
        report = self._read(words, process.returncode, sent, output, errors)
        self.trace.append(
            {"from": started, "to": ended, "words": words, "given": given, "signals": sent,
             "status": process.returncode, "report": report, "errors": errors}
        )
        return report

    def _harm(self, process, verb, random):
        """Signals the process at some point of the time that its verb usually takes."""
        time.sleep(random.uniform(0, self._took_s.get(verb, 0.1)))
        if process.poll() is not None:
            return []
        sent = random.choice(
            [[signal.SIGKILL]] * 4
            + [[signal.SIGTERM], [signal.SIGTSTP, signal.SIGCONT]]
            + [[signal.SIGSTOP, signal.SIGCONT], [signal.SIGSTOP, signal.SIGKILL]]
        )
        process.send_signal(sent[0])
        if sent[1:]:
            time.sleep(LONGEST_STOP_S * random.random() ** 4)
            process.send_signal(sent[1])
        self.count("stopped" if signal.SIGCONT in sent else "killed")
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
        if error and error["code"] in WRONG_CODES:
            self.faults.append(f"failed with {error['code']}: {command}: {error['message']}")
        return report
