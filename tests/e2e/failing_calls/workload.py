"""The projects that the sweeps start from, and how their endings are judged."""

import collections
import json
import re
import shutil
import subprocess

from support.calls import delete, edit, move, write
from support.faults import FaultTest
from support.harness import wait_until
from support.hooked import HookTest

SECRET = "dummy-3b1f7c9e2a5d"
LINES = "".join(f"line {number}\n" for number in range(1, 21))
LARGE = "-" * 1_100_000 + "\nend\n"  # too large for the database
CALLS = [
    edit("a", "line 2\n", "LINE 2\n"),
    edit("a", "line 18\n", "LINE 18\n"),
    delete("b"),
    move("d", "n/d"),
    write("n/d/new", executable=True),
    delete("e", recursive=True),
    {"tool": "mkdir", "path": "empty"},
]
SCRIPT = (
    "sed -i 's/line 2$/LINE 2/' a; rm b; mkdir n; mv d n/d; echo new >n/d/new; chmod +x n/d/x; "
    "rm -r e; ln -s a link; mv c renamed; mkdir empty"
)

Ending = collections.namedtuple("Ending", "status said before after")


class Workload(FaultTest, HookTest):
    def files(self):
        for path in "a", "b", "c", "d/x", "d/deep/y":
            self.write(path, LINES if path == "a" else f"{path}\n")
        self.write("e/f/binary", b"\0\1")
        (self.root / "d/link").symlink_to("x")

    def save(self, old="line 10\n", new="theirs\n"):
        """As somebody else would."""
        self.write("a", self.read("a").decode().replace(old, new))

    def committed(self, *flags):
        self.files()
        self.apply(CALLS, "--invocation", "job", *flags)
        self.save()

    def waiting(self, *flags):
        self.committed("--review", *flags)

    def crashed(self, prepare=None):
        (prepare or self.files)()
        model = self.model({"calls": CALLS}, {"hang": True})
        child = self.start("run", *model, "--live", "--invocation=job", "--events=/dev/stdout", "x")
        child.stdout.readline()
        wait_until((self.root / "empty").exists)
        child.kill()
        child.wait()

    def repository(self):
        """With a secret that was once committed, another that is not, and ignored files."""
        template = self.base / "repository"
        if template.exists():
            return subprocess.run(["cp", "-aT", template, self.root], check=True)
        self.files()
        self.write(".gitignore", "*.o\n!kept.o\nbuild/\n")
        self.write("d/.gitignore", "*.log\n")
        self.write("old.key", SECRET)
        self.git("init", "-q", "--template=")
        self.git("config", "remote.origin.url", f"https://me:{SECRET}@host.invalid/")
        self.git("add", ".")
        self.git("commit", "-qm", "start")
        self.git("rm", "-q", "old.key")
        self.git("commit", "-qm", "later")
        self.git("gc", "-q")
        self.write(".env", f"KEY={SECRET}\n")
        self.write("build/old.o", "old")
        return shutil.copytree(self.root, template, symlinks=True)

    def model(self, *turns):
        path = self.write(self.base / "turns.json", json.dumps(turns))
        return "--model", f"script/{path}", "--scope", "."

    def configure(self, **settings):
        self.write(self.home / ".config/subtx/config.json", json.dumps(settings))

    def tree(self):
        return {path: it for path, it in self.snapshot().items() if path.split("/")[0] != ".git"}

    def assert_same(self, actual, expected, said):
        paths = {*actual, *expected}
        self.assertFalse({path for path in paths if actual.get(path) != expected.get(path)}, said)

    def assert_explained(self, status, said):
        self.assertIn(status, (0, 1, 2, 3), said)
        self.assertTrue(status == 0 or said.strip(), f"status {status}, and not a word")
        self.assertNotIn(SECRET, said)
        self.assertNotIn("(null)", said)

    def sweep_work(self, prepare, run, status=0, resumes=None):
        """`run` returns a status and what was said, or a status of None if it cannot tell.

        With `resumes`, a failure may stop half way, and that command must then finish the work.
        """

        def act():
            before = self.tree()
            status, said = run()
            self.await_end()
            self.subtx(*(resumes or ["recover"]), status=None if resumes else 0)
            return Ending(status, said, before, self.tree())

        def judge(ending, sound):
            self.assertEqual(sound.status, status, sound.said)
            self.assert_explained(ending.status or 0, ending.said)
            if resumes or ending.status == 0:
                self.assert_same(ending.after, sound.after, f"status 0: {ending.said}")
            elif ending.status in (1, 2) or ending.after != sound.after:
                self.assert_same(ending.after, ending.before, f"{ending.status}: {ending.said}")

        self.sweep(prepare, act, judge)

    def work(self, prepare, *arguments, status=0, resumes=None, **options):
        def run():
            ended = self.failing(*arguments, **options)
            return ended.returncode, ended.stdout + ended.stderr

        self.sweep_work(prepare, run, status, resumes)

    def listing(self, *arguments, status=0):
        """In words and as JSON, of the project as it is."""
        before = self.snapshot()

        def steady(text):
            """Without times, and the root, which `status --all` can do without."""
            return re.sub(r"\d+(\.\d+)?", "0", text.replace(str(self.root), ""))

        def judge(ended, sound):
            self.assertEqual(sound.returncode, status, sound.stderr)
            self.assert_explained(ended.returncode, ended.stdout + ended.stderr)
            if ended.returncode == 0 and not ended.stderr:
                self.assertTrue(steady(ended.stdout) == steady(sound.stdout), ended.stdout)

        for form in ["--json"], []:
            self.sweep(None, lambda: self.failing(*form, *arguments), judge)
        self.assert_tree(before)
