"""Verbs that only look."""

import shutil

from failing_calls.workload import LARGE, SECRET, Workload
from support.calls import delete, edit, move, read, write
from support.hooked import AGENTS


class Listings(Workload):
    def test_help(self):
        for words in ["--help"], ["run", "--help"], ["task", "--help"], ["completions", "zsh"]:
            self.listing(*words)

    def test_history(self):
        self.committed()
        self.subtx("undo", "--", "b")
        turns = {"text": "Looking.", "calls": [read("a"), read("nowhere"), write("z")]}, "Done."
        self.subtx("run", *self.model(*turns), "--review", "--verify", "true", "the task")
        for words in ("log", "log a", "show", "show job", "status", "status --all", "diff",
                      "diff job", "diff job --stat", "diff job -- n"):
            self.listing(*words.split())

    def test_history_of_every_kind_of_change(self):
        self.files()
        self.write(".env", "KEY=shown-to-its-owner\n")
        self.write("large", LARGE)
        self.git("init", "-q", "--template=", "--object-format=sha256")
        binary = {"tool": "write", "path": "e/f/binary", "content_base64": "AAI="}
        calls = [binary, delete("d/link"), write("d/link"), move("d", "m"), write("m/x"),
                 delete("b"), edit("large", "end", "END"), write(".env"),
                 write("c", executable=True)]
        self.apply(calls, "--invocation=job")
        self.apply([move("m", "n")])
        agent = AGENTS[0](self)
        agent.edit("a", "line 2\n", "LINE 2\n")
        self.save()
        agent.edit("a", "line 18\n", "LINE 18\n")
        for words in "log n/deep/y m", "diff job", "diff job --stat", "diff", "diff --stat", "show":
            self.listing(*words.split())

    def test_a_crash(self):
        self.crashed()
        self.save("LINE 2\n")
        self.listing("status", status=3)
        self.listing("recover", "--dry-run", status=3)

    def test_runs_tasks_and_schedules(self):
        self.subtx("run", *self.model({"calls": [write("a")]}, "Done."), "--background", "task")
        self.subtx("wait", "last")
        self.subtx("task", "create", "first", "--metadata", '{"a": 1}', "--owner", "me")
        self.subtx("task", "create", "second", "--blocked-by", "1")
        self.subtx("schedule", "add", "--name=n", "--cron=0 3 29 2 *", "--scope=a", "prompt")
        for words in "ps", "wait last", "output last", "task list", "task get 2", "schedule list":
            self.listing(*words.split())

    def test_doctor(self):
        self.committed()
        self.apply([write("waits", LARGE)], "--review")
        AGENTS[0](self).start_write("a", "under way\n")
        self.subtx("setup", "claude", "codex", "gemini", "opencode")
        self.configure(model="openai/any", projects={str(self.root): {"verify": ["true"]}})
        self.env["OPENAI_API_KEY"] = SECRET
        before = self.snapshot()

        def judge(ended, sound):
            self.assert_explained(ended.returncode, ended.stdout + ended.stderr)
            for trial in self.root.glob(".subtx-tmp-doctor-*"):  # its removal may be what failed
                shutil.rmtree(trial)
            self.assert_tree(before)

        for form in ["--json"], []:
            self.sweep(None, lambda: self.failing("doctor", *form), judge)
