"""What tests of commands start from: a project whose sandbox works, as root or as another user."""

import os
import select
import shutil

from support.container import MIRROR, SANDBOX
from support.harness import PATIENCE_S, SUBTX, ProjectTest

NOBODY = 65534


class SandboxTest(ProjectTest):
    """Skips where the system has no sandbox. With `user` set, programs run as that user."""

    user = None
    refusal = None

    def setUp(self):
        super().setUp()
        self.program = SUBTX
        if self.user is not None:
            # The build folder may be out of that user's reach.
            self.program = shutil.copy(SUBTX, self.base)
            self.hand_over()
        if type(self).__dict__.get("refusal") is None:
            type(self).refusal = self.find_refusal()
        if self.refusal:
            self.skipTest(self.refusal)

    def find_refusal(self):
        result = self.subtx_json("exec", "--", "true", status=None)
        error = result["error"]
        if not error and result["sandbox"] != SANDBOX:
            self.assertFalse(MIRROR, "the container let the overlay run")
            return "this system has no overlay; the mirror's run of these tests counts"
        return error["message"] if error and error["code"] == "no_sandbox" else ""

    def hand_over(self):
        """Gives what the test has made so far to the user who runs the programs."""
        if self.user is None:
            return
        for folder, _, files in os.walk(self.base):
            for path in [folder, *(os.path.join(folder, name) for name in files)]:
                try:
                    if os.lstat(path).st_uid != self.user:
                        os.lchown(path, self.user, self.user)
                except FileNotFoundError:
                    continue  # a running transaction's

    def write(self, *arguments, **options):
        target = super().write(*arguments, **options)
        self.hand_over()
        return target

    def start(self, *arguments, program=None, **options):
        if self.user is not None:
            self.hand_over()
            options.update(user=self.user, group=self.user, extra_groups=[])
        return super().start(*arguments, program=program or self.program, **options)

    def exec(self, script, *flags, **options):
        """Runs shell text through `subtx exec`, and returns the result."""
        return self.subtx_json("exec", *flags, "--", "sh", "-c", script, **options)

    def start_exec(self, script, *flags, **options):
        return self.start("exec", "--json", *flags, "--", "sh", "-c", script, **options)

    def need(self, *tools):
        for tool in tools:
            found = self.subtx("-c", f"{tool} --version", program="sh", status=None)
            if found.returncode != 0:
                self.skipTest(f"this user cannot run {tool}")


def as_ordinary_user(tests):
    """A copy of a class of tests that gives up root, for when the suite has it."""
    if os.geteuid() != 0 or os.environ.get("SUBTX_ONCE") == "1":
        return None
    copy = type(f"{tests.__name__}AsOrdinaryUser", (tests,), {"user": NOBODY})
    copy.__module__ = tests.__module__
    return copy


class Gate:
    """A place in a command at which it waits for the test. Give subtx `flags`."""

    def __init__(self, test, name="gate"):
        folder = test.base / name
        folder.mkdir()
        self.fds = []
        for end in ("arrived", "leave"):
            os.mkfifo(folder / end)
            self.fds.append(os.open(folder / end, os.O_RDWR))
            test.addCleanup(os.close, self.fds[-1])
        self.flags = ["--expose", folder]
        self.script = f"echo >{folder}/arrived; read _ <{folder}/leave"

    def wait(self):
        if not select.select(self.fds[:1], [], [], PATIENCE_S)[0]:
            raise AssertionError("no command came to the gate")
        os.read(self.fds[0], 1)

    def open(self, times=1):
        os.write(self.fds[1], b"\n" * times)
