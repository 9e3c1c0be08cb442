"""What every end-to-end test starts from: a temporary project and the built program.

Run one file by hand with `cd tests/e2e && SUBTX=../../build/subtx python3 -m unittest test_NAME`.
"""

import hashlib
import json
import os
import random
import stat
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[3]
SUBTX = os.path.abspath(os.environ.get("SUBTX", REPOSITORY / "build" / "subtx"))

# Only a hang takes this long, even under sanitizers on a busy machine.
PATIENCE_S = 120

# The sanitizers' own exit status is 1, which would pass for a rollback.
SANITIZER_STATUS = 99

# Set by `./dev test --full`.
FULL = os.environ.get("SUBTX_FULL") == "1"


def seeded_random():
    """Takes SUBTX_SEED or draws a seed, and prints it."""
    seed = int(os.environ.get("SUBTX_SEED") or random.getrandbits(63))
    print(f"SUBTX_SEED={seed}", flush=True)
    return random.Random(seed)


def wait_until(condition, what="the condition"):
    """Polls until `condition()` is true, and returns its value."""
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting for {what}")
        time.sleep(0.005)
    return value


def _describe(path):
    info = path.lstat()
    content = None
    if stat.S_ISLNK(info.st_mode):
        content = os.readlink(path)
    elif stat.S_ISREG(info.st_mode) and os.access(path, os.R_OK):
        content = path.read_bytes()
        if len(content) > 200:
            content = hashlib.blake2b(content, digest_size=32).hexdigest()
    try:
        attributes = {
            name: os.getxattr(path, name, follow_symlinks=False)
            for name in os.listxattr(path, follow_symlinks=False)
        }
    except OSError:
        attributes = {}
    return stat.filemode(info.st_mode), info.st_uid, info.st_gid, content, attributes


def snapshot(folder):
    """Maps each path under `folder` to its kind, mode, owner, content and extended attributes."""
    tree = {}
    for parent, folders, files in os.walk(folder):
        for name in folders + files:
            path = Path(parent, name)
            tree[str(path.relative_to(folder))] = _describe(path)
    return tree


def _as_bytes(content):
    return content.encode(errors="surrogateescape") if isinstance(content, str) else content


class ProjectTest(unittest.TestCase):
    """Gives each test an empty project, a store and a home folder of its own.

    `root` is the project, `store` is SUBTX_HOME, `home` is HOME, and `base` holds them all.
    `env` is the program's whole environment: no keys, proxies or settings of the user's.
    """

    maxDiff = None

    def setUp(self):
        temporary = tempfile.TemporaryDirectory(prefix="subtx-test-")
        self.addCleanup(temporary.cleanup)
        self.addCleanup(os.umask, os.umask(0o022))
        self.base = Path(temporary.name).resolve()
        self.root = self.base / "project"
        self.store = self.base / "state"
        self.home = self.base / "user"
        self.root.mkdir()
        self.home.mkdir()
        self.env = {
            "PATH": os.environ["PATH"],
            "LANG": "C.UTF-8",
            "HOME": str(self.home),
            "SUBTX_HOME": str(self.store),
            "XDG_CONFIG_HOME": str(self.home / ".config"),
            "XDG_STATE_HOME": str(self.home / ".local" / "state"),
            "XDG_CACHE_HOME": str(self.home / ".cache"),
            "GIT_CONFIG_NOSYSTEM": "1",
            "ASAN_OPTIONS": f"exitcode={SANITIZER_STATUS}",
            "UBSAN_OPTIONS": f"exitcode={SANITIZER_STATUS}:print_stacktrace=1",
        }

    def write(self, path, content, mode=None):
        """Writes text or bytes, exactly, to a path relative to the project; makes its parents."""
        target = self.root / path
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(_as_bytes(content))
        if mode is not None:
            target.chmod(mode)
        return target

    def read(self, path):
        return (self.root / path).read_bytes()

    def snapshot(self):
        return snapshot(self.root)

    def assert_file(self, path, content):
        self.assertEqual(self.read(path), _as_bytes(content))

    def assert_absent(self, path):
        self.assertFalse(os.path.lexists(self.root / path), f"{path} exists")

    def assert_tree(self, expected):
        actual = self.snapshot()
        paths = {*expected, *actual}
        differing = [path for path in paths if expected.get(path) != actual.get(path)]
        self.assertEqual(
            {path: actual.get(path) for path in differing},
            {path: expected.get(path) for path in differing},
        )

    def start(self, *arguments, env=None, cwd=".", program=SUBTX, **options):
        """Starts the program, to be killed when the test ends. `env` adds to `self.env`.

        `options` go to subprocess.Popen. By default there is no input and both outputs are pipes.
        """
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = subprocess.Popen(
            [program, *(word if isinstance(word, bytes) else str(word) for word in arguments)],
            cwd=self.root / cwd,
            env={**self.env, **(env or {})},
            **{**pipes, **options},
        )
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def finish(self, process, status=0, input=None):
        """Waits for a started program and checks its exit status, unless `status` is None.

        Returns a subprocess.CompletedProcess whose outputs are text.
        """
        outputs = process.communicate(_as_bytes(input), timeout=PATIENCE_S)
        stdout, stderr = ((output or b"").decode(errors="surrogateescape") for output in outputs)
        said = f"{process.args}\nstdout: {stdout[-4000:]}\nstderr: {stderr[-8000:]}"
        self.assertNotEqual(process.returncode, SANITIZER_STATUS, said)
        if status is not None:
            self.assertEqual(process.returncode, status, said)
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def subtx(self, *arguments, status=0, input=None, **options):
        """Runs the program to its end: start(), then finish()."""
        if input is not None:
            options["stdin"] = subprocess.PIPE
        return self.finish(self.start(*arguments, **options), status, input)

    def subtx_json(self, *arguments, **options):
        """As subtx() with --json, and returns the one document that it printed."""
        end = arguments.index("--") if "--" in arguments else len(arguments)
        ended = self.subtx(*arguments[:end], "--json", *arguments[end:], **options)
        return json.loads(ended.stdout)

    def apply(self, calls, *flags, **options):
        """Runs a list of tool calls through `subtx apply`, and returns the result."""
        return self.subtx_json("apply", *flags, "-", input=json.dumps(calls), **options)

    def await_work(self, path):
        """Returns once an open transaction has written or deleted `path`."""

        def changed():
            shown = self.subtx_json("status", status=None)["transactions"]
            return any(path in each["write_targets"] + each["delete_targets"] for each in shown)

        wait_until(changed, f"a change of {path}")

    def git(self, *arguments, **options):
        """Runs git in the project, and returns what it printed."""
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        return self.subtx(*identity, *arguments, program="git", **options).stdout
