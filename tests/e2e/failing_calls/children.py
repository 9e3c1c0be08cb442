"""Children on scripted models, in the foreground and the background."""

import json
import os

from failing_calls.workload import CALLS, LINES, SECRET, Workload
from support.calls import delete, edit, move, read, write
from support.harness import REPOSITORY
from support.model_server import PROTOCOLS, ModelServer

STAND_IN = (REPOSITORY / "tests/e2e/support/scripted_agent.py").read_text()


class Children(Workload):
    """A child is told of a call that failed, so the scripted ones make one change each."""

    def run_child(self, prepare, *arguments, status=0):
        def run():
            ended = self.failing(*arguments)
            said = ended.stdout + ended.stderr
            return (None if self.board.struck and ended.returncode == 0 else ended.returncode), said

        self.sweep_work(prepare, run, status)

    def test_a_nested_child_and_secrets(self):
        nested = {"tool": "delegate", "instruction": "part", "scope": {"write": ["a"]}}
        looks = [read(".env"), read("a"), {"tool": "search", "pattern": "dummy"}, nested]
        model = self.model({"text": "First.", "calls": looks}, {"calls": CALLS[:1]}, "Some", "All")
        self.run_child(self.repository, "run", *model, "--events", "/dev/stdout", "task")

    def test_secrets_behind_links_and_moves(self):
        def prepare():
            self.repository()
            for path in "conf/settings", "d/.npmrc", "private/notes":
                self.write(path, f"_authToken={SECRET}\n")
            self.write("tools/hook", "true\n")
            self.write(".claude/settings.json", "{}")
            for link, target in ((".env.local", "conf/settings"), (".claude/hook", "../tools/hook"),
                                 ("alias", "private")):
                (self.root / link).symlink_to(target)
            os.link(self.root / "private/notes", self.root / "twin")
            server.requests.clear()
            server.turns = [{"calls": calls}, "Done."]

        paths = "conf/settings", ".env.local", "d/.npmrc", "twin", "alias/notes"
        calls = [*map(read, paths), delete(".env.local"), write("tools/hook"), move("d", "n"),
                 read("n/.npmrc"), write("n/.env"), read("n/.env"), move("private", "open"),
                 {"tool": "search", "pattern": "Token"},
                 {"tool": "command", "command": "grep -r Token ."}]
        server = ModelServer(self, [])

        def act():
            ended = self.failing("run", *server.flags(), "--scope=.", "--hide=alias/no*",
                                 "--commands", "--timeout=5", "task")
            return ended.returncode, f"{ended.stdout}{ended.stderr}{server.requests}"

        def judge(ending, sound):
            self.assertEqual(sound[0], 0, sound[1])
            self.assert_explained(*ending)
            self.assert_file("tools/hook", "true\n")
            self.assertTrue((self.root / ".env.local").is_symlink())

        self.sweep(prepare, act, judge)

    def test_a_child_that_mends_a_conflict(self):
        def save(request):
            self.save("line 2\n")
            return "Done."

        def prepare():
            self.files()
            server.requests.clear()
            again = [read("a"), edit("a", "theirs", "both")]
            server.turns = [{"calls": CALLS[:1]}, save, {"calls": again}, "Mended."]

        def act():
            ended = self.failing("run", *server.flags(), "--scope=.", "--timeout=5", "task")
            self.subtx("recover")
            return ended, len(server.requests) > 1

        def judge(ending, sound):
            ended, saved = ending
            self.assertEqual(sound[0].returncode, 0, sound)
            self.assert_explained(ended.returncode, ended.stdout + ended.stderr)
            allowed = ["theirs\n" if saved else "line 2\n"]
            allowed += ["both\n"] if ended.returncode == 0 else []
            self.assertIn(self.read("a").decode(),
                          [LINES.replace("line 2\n", line) for line in allowed], ended)

        server = ModelServer(self, [])
        self.sweep(prepare, act, judge)

    def test_an_exposed_secret(self):
        calls = json.dumps([read(".env"), {"tool": "search", "pattern": "KEY"}, write("z")])
        self.work(self.repository, "apply", "--net", "--expose=.env", "--json", input=calls)

    def test_each_protocol(self):
        server = ModelServer(self, [])

        def prepare():
            server.turns = [{"text": "Now.", "calls": [write("z")]}, "Done."]
            server.requests.clear()

        self.env["KEY"] = SECRET
        for protocol in PROTOCOLS:
            self.run_child(prepare, "run", *server.flags(protocol), "--key-env=KEY", "--effort=low",
                           "--scope=.", "--timeout=5", "task")

    def test_resume(self):
        def prepare():
            self.files()
            model = self.model({"calls": CALLS}, {"calls": [{"tool": "give_up", "reason": "no"}]})
            self.subtx("run", *model, "task", status=1)
            self.save()
            self.model("Done.")

        def conflicting():
            prepare()
            self.save("line 2\n")
            self.model({"calls": [read("a"), edit("a", "1\ntheirs", "1\nboth")]}, "Done.")

        model = self.model()[:2]
        self.run_child(conflicting, "resume", "last", *model, "--dry-run")
        self.run_child(prepare, "resume", "last", *model, "go on")
        self.run_child(lambda: (self.waiting(), self.model("Done.")), "resume", "job", *model,
                       "--scope=.")

    def test_another_vendors_agent(self):
        folder = self.home / ".claude"
        self.env.update(SCRIPTED_AGENT=str(folder), PATH=f"{folder}:{self.env['PATH']}")

        def prepare():
            self.write(folder / "claude", f"#!/usr/bin/python3 -IS\n{STAND_IN}", 0o755)
            self.write(folder / "runs.json", json.dumps([[[write("z")], "Done."]]))

        self.run_child(prepare, "run", "--model=cli/claude", "--scope=.", "--timeout=5", "task")

    def test_in_the_background(self):
        def run():
            started = self.failing("apply", "--background", input=json.dumps(CALLS))
            ended = self.subtx("wait", "last", status=None)
            return ended.returncode, started.stderr + ended.stdout + ended.stderr

        self.sweep_work(self.files, run)

    def test_a_teammate(self):
        model = self.model("Ready.", {"calls": [write("z")]}, "Done.")

        def run():
            said = ""
            for words in (["run", *model, "--background", "--name=mate", "--timeout=5", "task"],
                          ["wait", "mate"], ["send", "mate", "go"], ["wait", "mate"],
                          ["stop", "--all"]):
                ended = self.subtx(*words, program=self.board.failing, status=None)
                said += ended.stdout + ended.stderr
                self.assert_explained(ended.returncode, said)
            self.subtx("stop", "--all", status=None)
            return (None if self.board.struck else ended.returncode), said

        self.sweep_work(self.files, run)
