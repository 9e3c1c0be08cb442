"""Children that stop where a test wants them, to be killed or to have company."""

import json
import threading

from support.harness import PATIENCE_S, ProjectTest
from support.model_server import ModelServer


def lines(**changed):
    """Nine numbered lines, with others in the place of some: lines(n1="first")."""
    return "".join(changed.get(f"n{number}", f"line {number}") + "\n" for number in range(1, 10))


class Gate:
    """A scripted turn that holds its child until open() is called, and then gives `turn`."""

    def __init__(self, test, turn):
        self._turn = turn
        self._reached = threading.Event()
        self._opened = threading.Event()
        test.addCleanup(self.open)

    def __call__(self, _request):
        self._reached.set()
        self._opened.wait(PATIENCE_S)
        return self._turn

    def wait_until_reached(self):
        if not self._reached.wait(PATIENCE_S):
            raise AssertionError("the child never came this far")

    def open(self):
        self._opened.set()


class SharedTreeTest(ProjectTest):
    child_flags = ()

    def child(self, name, turns, *flags):
        """Starts a scripted child that may change anything. Its `server` has what it was told."""
        server = ModelServer(self, turns)
        process = self.start(
            "run", "--scope", ".", *server.flags(), "--invocation", name, "--json",
            *self.child_flags, *flags, f"the work of {name}",
        )
        process.server = server
        return process

    def result(self, process, status=0):
        return json.loads(self.finish(process, status).stdout)

    def holder(self, name, *calls, flags=()):
        """A child that has made these calls, and goes no further."""
        process = self.child(name, [{"calls": list(calls)}, {"hang": True}], *flags)
        process.server.wait_until_hanging()
        return process

    def crash(self, *calls, name="job", flags=()):
        process = self.holder(name, *calls, flags=flags)
        process.kill()
        process.wait()


class LiveTreeTest(SharedTreeTest):
    """Its children work in the real tree."""

    child_flags = ("--live",)
