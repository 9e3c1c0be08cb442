"""Each allocation and system call of the whole program fails in turn: see support/faults.py.

Nothing may crash or hang. Work lands whole or not at all, as reported; a listing is whole or an
error; a command stays confined; and no secret gets out. Models and agents are scripted.
"""

import collections
import itertools
import json
import lzma
import os
import re
import select
import shutil
import signal
import subprocess
import urllib.error
import urllib.request

from support.calls import delete, edit, move, read, write
from support.faults import FaultTest, choose_tests
from support.harness import PATIENCE_S, REPOSITORY, snapshot, wait_until
from support.hooked import AGENTS, HookTest
from support.model_server import PROTOCOLS, ModelServer
from support.sandbox import Gate
from support.serving import TOKEN, ChatStandIn
from support.terminal import Terminal
from support.web import Site, UsersProxy

SECRET = "dummy-3b1f7c9e2a5d"
LINES = "".join(f"line {number}\n" for number in range(1, 21))
LARGE = "-" * 1_100_000 + "\nend\n"  # too large for the database
FORMAT_1 = lzma.decompress((REPOSITORY / "tests/fixtures/store-format-1-held.tar.xz").read_bytes())
STAND_IN = (REPOSITORY / "tests/e2e/support/scripted_agent.py").read_text()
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


class Changes(Workload):
    def test_apply(self):
        self.work(self.files, "apply", "--json", input=json.dumps(CALLS))

    def test_apply_live_under_a_config(self):
        def prepare():
            self.committed()
            self.configure(timeout=60, history={"days": 1, "bytes": 1},
                           projects={str(self.root): {"protect": ["*.c"], "hide": ["secret"]}})

        calls = [write("a"), move("n", "m"), write("m/d/x", "again\n")]
        self.work(prepare, "apply", "--live", "--write=a", "--scope={m,n}/**", "--move", "n", "m",
                  "--events", self.base / "events", input=json.dumps(calls))

    def test_a_refused_call(self):
        calls = [*CALLS, edit("c", "absent", "x")]
        self.work(self.files, "apply", "--live", input=json.dumps(calls), status=1)

    def test_the_tools_that_look_and_encodings(self):
        def prepare():
            self.repository()
            self.write("wide", "caf\u00e9\r\nau lait\r\n".encode("utf-16"))
            self.write("latin", "caf\u00e9\n".encode("latin-1"))
            self.write(b"caf\xe9".decode(errors="surrogateescape"), "line\n")

        calls = [
            write("d/drafted"), {"tool": "list"}, {"tool": "list", "glob": "**/{x,y}"},
            {"tool": "search", "pattern": "line 1[0-9]|lait", "context": 1},
            {"tool": "search", "pattern": "x", "glob": "d/*", "files_only": True},
            read("wide"), edit("wide", "lait", "th\u00e9"), read("a", offset=3, limit=2),
            edit("latin", "\u00e9", "\u00e8", encoding="latin1"), write("wide", "new\nlines\n"),
            {"tool": "write", "path": '"caf\\xe9"', "content_base64": "AAEC"},
        ]
        self.work(prepare, "apply", "--scope", ".", input=json.dumps(calls))

    def test_undo(self):
        self.work(self.committed, "undo")

    def test_undo_of_a_part(self):
        self.work(self.committed, "undo", "--json", "--", "a", "b", "e/f")

    def test_undo_that_conflicts(self):
        self.work(lambda: (self.committed(), self.save("LINE 2\n")), "undo", status=2)

    def test_undo_that_leaves_what_cannot_be_parted(self):
        def prepare():
            self.repository()
            agent = AGENTS[0](self)
            agent.write("z", "z\n")
            for path in "b", "c":
                agent.edit(path, path, "edited")
            agent.shell("echo inferred | tee b >c")

        self.work(prepare, "undo", "--inferred=leave")

    def test_pruning_spares_the_only_copy(self):
        def prepare():
            self.committed("--dry-run")
            self.apply([delete("b")])
            self.apply([write("c")], "--review")
            AGENTS[0](self).write("z", "z\n")
            self.configure(history={"bytes": 1})

        self.work(prepare, "apply", input=json.dumps([write("c")]))

    def test_a_live_rollback_around_a_save(self):
        calls = json.dumps([CALLS[0], delete("b")])
        env = {"SUBTX_MEDDLE_AFTER": "b", "SUBTX_MEDDLE": "echo theirs >>a"}

        def act():
            ended = self.failing("apply", "--live", "--verify=false", input=calls, env=env)
            self.subtx("recover", "--choice=merge")
            return ended

        def judge(ended, sound):
            self.assert_explained(ended.returncode, ended.stdout + ended.stderr)
            allowed = [LINES + "theirs\n"] + [LINES] * self.board.struck  # if it never got to b
            self.assertIn(self.read("a").decode(), allowed)
            self.assert_file("b", "b\n")

        self.sweep(self.files, act, judge)

    def test_undo_of_an_answer(self):
        def prepare():
            self.crashed()
            self.save("LINE 2\n")
            self.subtx("recover", "--choice", "restore")

        self.work(prepare, "undo")

    def test_redo(self):
        self.work(lambda: (self.committed(), self.subtx("undo")), "redo")

    def test_redo_of_a_part_of_a_dry_run(self):
        self.work(lambda: self.committed("--dry-run"), "redo", "--", "a", "b")

    def test_review_and_reject(self):
        self.work(self.files, "apply", "--review", input=json.dumps(CALLS))
        self.work(self.waiting, "reject")

    def test_accept(self):
        self.work(self.waiting, "accept")

    def test_accept_of_a_part(self):
        self.work(self.waiting, "accept", "--json", "--", "a", "e")

    def test_accept_that_conflicts(self):
        self.work(lambda: (self.waiting(), self.save("line 2\n")), "accept", status=1)

    def review(self, prepare, keys):
        def run():
            terminal = Terminal(self, "review", program=self.board.failing)
            try:
                terminal.expect("?] ")
                for key in keys:
                    terminal.type(key)
                    if "c confirm, k back" in terminal.expect("?] "):
                        break
                terminal.type("c")
                terminal.expect("?] ")  # if nothing landed
            except AssertionError:
                pass  # it has ended
            terminal.process.terminate()
            said = terminal.finish(None)
            return (terminal.process.returncode if "committed" in said else None), said

        self.sweep_work(prepare, run)

    def test_review_by_hunks(self):
        self.review(self.waiting, "\r?ynkn" + "y" * 20)

    def test_review_that_rejects_one_file_and_leaves_others_waiting(self):
        self.review(lambda: self.apply([*map(write, "abc")], "--review"), "\rynf")

    def test_recover(self):
        self.work(self.crashed, "recover", resumes=["recover"])

    def test_recover_with_answers(self):
        def prepare():
            self.crashed()
            self.save()
            self.write("b", "theirs\n")

        for choice in "restore", "keep":
            words = "recover", "--json", "--choice", choice
            self.work(prepare, *words, resumes=words)

    def test_recover_and_keep(self):
        words = "recover", "--keep", "job"
        self.work(self.crashed, *words, resumes=words)

    def test_undo_of_the_rest_and_of_an_undo(self):
        def prepare():
            self.committed()
            self.subtx("undo", "--", "b")
            self.subtx("undo", "job", "--", "e")
            self.subtx("undo", "last")

        self.work(prepare, "undo", "job")

    def test_large_files_and_attributes(self):
        def prepare():
            for path in "a", "b":
                os.setxattr(self.write(path, path + LARGE), "user.note", b"kept")

        calls = [edit("a", "end", "END"), edit("a", "END", "End"), read("a", offset=2), delete("b"),
                 write("c", LARGE), delete("c")]
        for flags in [], ["--live"]:
            self.work(prepare, "apply", *flags, input=json.dumps(calls))
        self.work(lambda: (prepare(), self.apply(calls)), "undo")
        self.work(lambda: (prepare(), self.apply(calls, "--review")), "gc", "--everything")
        self.work(lambda: (prepare(), self.apply(calls)), "gc", "--everything")

    def test_recover_after_a_commit_in_git(self):
        def prepare():
            self.repository()
            self.crashed(lambda: None)
            self.git("add", "a", "d", "n")
            self.git("commit", "-qm", "part of the work")

        self.work(prepare, "recover", status=3, resumes=["recover"])

    def test_questions_about_held_paths(self):
        def prepare():
            self.crashed()
            self.save("LINE 2\n")
            self.write("n/d/x", "theirs\n")

        def run():
            terminal = Terminal(self, "recover", program=self.board.failing)
            terminal.type("restore\n" * 4)
            said = terminal.finish(None)
            return terminal.process.returncode, said

        self.sweep_work(prepare, run, resumes=["recover", "--choice", "restore"])

    def test_a_store_of_the_first_format(self):
        def prepare():
            subprocess.run(["tar", "-xmf", "-", "--no-same-owner"], input=FORMAT_1, cwd=self.base,
                           check=True)
            self.store.mkdir()
            (self.base / "store").rename(self.subtx_json("doctor")["store"])
            self.configure(history={"days": 365_000})

        words = "recover", "--choice", "merge"
        self.work(prepare, *words, resumes=words)

    def test_undo_in_a_project_that_was_renamed(self):
        def prepare():
            self.root = self.root.rename(self.base / "earlier")
            self.committed()
            self.root = self.root.rename(self.base / "project")

        self.work(prepare, "undo")

    def test_gc(self):
        self.work(lambda: (self.committed(), self.subtx("exec", "--sandbox=mirror", "true")),
                  "gc", "--everything")


class Upsets(Workload):
    """A failing call on top of a lesser disk, a kill or another writer."""

    DISKS = {}, {"SUBTX_TEST_DISK": "no_flags"}

    def test_a_disk_whose_renames_take_no_flags(self):
        calls = [*CALLS, move("c", "renamed"), edit("renamed", "absent", "x")]
        self.work(self.files, "apply", input=json.dumps(calls[:-1]), env=self.DISKS[1])
        self.work(self.files, "apply", "--live", input=json.dumps(calls), env=self.DISKS[1],
                  status=1)

    def test_a_move_to_another_mount(self):
        self.work(self.files, "apply", input=json.dumps(CALLS), env={"SUBTX_TEST_EXDEV": "d"})

    def killed(self, when, name, disk):
        self.files()
        env = {f"SUBTX_MEDDLE_{when}": name, "SUBTX_MEDDLE": "kill -9 $PPID", "SUBTX_FAULTS": ""}
        calls = json.dumps([move("c", "renamed"), *CALLS])
        self.subtx("apply", "--invocation=job", input=calls, env={**env, **disk},
                   program=self.board.failing, status=-signal.SIGKILL)

    def test_recovery_from_a_kill_at_a_rename(self):
        for disk, when, name in itertools.product(self.DISKS, ("BEFORE", "AFTER"), "abd"):
            self.work(lambda: self.killed(when, name, disk), "recover", env=disk,
                      resumes=["recover"])

    def test_keeping_work_that_was_half_landed(self):
        def run():
            ended = self.failing("recover", "--keep=job")
            if ended.returncode != 0:
                self.subtx("recover")
            return ended.returncode, ended.stdout + ended.stderr

        self.sweep_work(lambda: self.killed("AFTER", "b", {}), run, resumes=["redo", "job"])

    def test_a_verified_draft_behind_one_that_was_half_landed(self):
        self.work(lambda: self.killed("AFTER", "b", {}), "apply", "--verify=true",
                  input=json.dumps([write("z")]), resumes=["apply", "--verify=true", self.write(
                      self.base / "again.json", json.dumps([write("z")]))])

    def test_a_folder_that_goes_or_fills_as_the_work_lands(self):
        def act():
            env = {"SUBTX_MEDDLE_BEFORE": "a", "SUBTX_MEDDLE": script}
            ended = self.failing("apply", input=json.dumps(calls), env=env)
            self.subtx("recover")
            return ended

        def judge(ended, sound):
            self.assert_explained(ended.returncode, ended.stdout + ended.stderr)
            landed = {b"LINE 2" in self.read("a"), any(self.root.glob("*/deep/new")),
                      not (self.root / "e/f/binary").exists()}
            self.assertEqual(len(landed), 1, ended)
            self.assertIn((ended.returncode == 0, *landed), [(True, True), (False, False)], ended)

        calls = [CALLS[0], write("d/deep/new"), delete("e", recursive=True)]
        for script in "rm -r d", "mv d elsewhere", "echo >e/f/theirs":
            self.sweep(self.files, act, judge)

    def test_another_dies_half_landed_during_a_verify(self):
        first = self.write(self.base / "first.json", json.dumps(CALLS))

        def run():
            gate = Gate(self, f"gate{next(numbers)}")
            second = self.start("apply", "--scope=z", *gate.flags, "--verify", gate.script, write_z,
                                program=self.board.failing)
            while second.poll() is None and not select.select(gate.fds[:1], [], [], 0.01)[0]:
                pass
            env = {"SUBTX_MEDDLE_AFTER": "b", "SUBTX_MEDDLE": "kill -9 $PPID", "SUBTX_FAULTS": ""}
            self.subtx("apply", first, env=env, program=self.board.failing, status=-signal.SIGKILL)
            gate.open(times=9)
            ended = self.finish(second, None)
            return ended.returncode, ended.stdout + ended.stderr

        numbers = itertools.count()
        write_z = self.write(self.base / "second.json", json.dumps([write("z")]))
        self.sweep_work(self.files, run)

    def test_recovery_after_a_folder_with_a_temporary_was_moved(self):
        def prepare():
            self.files()
            env = {"SUBTX_MEDDLE_BEFORE": "y", "SUBTX_MEDDLE": "kill -9 $PPID", "SUBTX_FAULTS": ""}
            self.subtx("apply", input=json.dumps([write("d/deep/y")]), env=env,
                       program=self.board.failing, status=-signal.SIGKILL)
            (self.root / "d/deep").rename(self.root / "e/moved")

        self.work(prepare, "recover", resumes=["recover"])

    def test_recovery_of_an_answer_that_was_killed_and_built_on(self):
        def prepare():
            self.crashed()
            self.save("LINE 2\n")
            self.write("b", "theirs\n")
            env = {"SUBTX_MEDDLE_AFTER": "a", "SUBTX_MEDDLE": "kill -9 $PPID", "SUBTX_FAULTS": ""}
            self.subtx("recover", "--choice=restore", env=env, program=self.board.failing,
                       status=-signal.SIGKILL)
            self.write("a", "saved\n")

        words = "recover", "--choice=restore", "b"
        self.work(prepare, *words, status=3, resumes=words)
        self.work(prepare, "recover", "--dry-run", status=3, resumes=words)

    def test_saves_while_an_answer_is_carried_out(self):
        def prepare():
            self.crashed()
            self.save("LINE 2\n")
            self.write("b", "theirs\n")
            (self.base / "saved").unlink(missing_ok=True)

        def act():
            env = {"SUBTX_MEDDLE_AFTER": name, "SUBTX_MEDDLE": "echo saved | tee a b >../saved"}
            ended = self.failing("recover", "--choice=restore", env=env)
            self.subtx("recover", "--choice=keep")
            return ended

        def judge(ended, sound):
            self.assert_explained(ended.returncode, ended.stdout + ended.stderr)
            if not self.board.struck or (self.base / "saved").exists():
                self.assertEqual([self.read("a"), self.read("b")], [b"saved\n"] * 2, ended)

        for name in "ab":
            self.sweep(prepare, act, judge)

    def test_recovery_of_a_move_that_had_two_names(self):
        def prepare():
            self.killed("BEFORE", "renamed", {})
            os.link(self.root / "c", self.root / "renamed")

        self.work(prepare, "recover", resumes=["recover"])

    def test_a_save_just_before_a_file_is_replaced(self):
        def race(name, script, flags, disk):
            def act():
                env = {"SUBTX_MEDDLE_BEFORE": name, "SUBTX_MEDDLE": f"{script}; >../saved", **disk}
                (self.base / "saved").unlink(missing_ok=True)
                ended = self.failing("apply", *flags, input=json.dumps(CALLS[:3]), env=env)
                self.subtx("recover", status=None)
                return ended

            def judge(ended, sound):
                self.assert_explained(ended.returncode, ended.stdout + ended.stderr)
                self.assertTrue(self.board.struck or (self.base / "saved").exists())
                if (self.base / "saved").exists():
                    texts = [path.read_bytes() for path in self.root.glob(f"[{name}s]*")]
                    self.assertIn(b"theirs\n", b"".join(texts), ended)
                self.assertFalse([*self.root.glob(".subtx-tmp-*")], ended)

            self.sweep(self.files, act, judge)

        for disk, flags in itertools.product(self.DISKS, ([], ["--live"])):
            race("a", "echo theirs >>a", flags, disk)
            race("b", "echo theirs >>b", flags, disk)

    def test_a_save_on_either_side_of_the_swap(self):
        """The first writer still has the old file open, and the second has found the new one."""

        def act():
            (self.base / "saved").unlink(missing_ok=True)
            script = "echo first | tee -a .subtx-tmp-* >/dev/null; echo second >>a; >../saved"
            env = {"SUBTX_MEDDLE_AFTER": "a", "SUBTX_MEDDLE": script}
            ended = self.failing("apply", input=json.dumps(CALLS[:1]), env=env)
            self.subtx("recover", status=None)
            return ended

        def judge(ended, sound):
            self.assert_explained(ended.returncode, ended.stdout + ended.stderr)
            self.assertTrue(self.board.struck or (self.base / "saved").exists())
            if (self.base / "saved").exists():
                texts = b"".join(path.read_bytes() for path in self.root.glob("[as]*"))
                self.assertTrue(b"first\n" in texts and b"second\n" in texts, ended)

        self.sweep(self.files, act, judge)


class Records(Workload):
    """What is kept beside the project changes whole or not at all, too."""

    def change(self, prepare, arguments, look):
        def steady():
            return re.sub(r'"(id|\w+_at|\w+At)": *"[^"]*"', "", self.subtx(*look, "--json").stdout)

        def act():
            before = steady()
            ended = self.failing(*arguments)
            return Ending(ended.returncode, ended.stdout + ended.stderr, before, steady())

        def judge(ending, sound):
            self.assertEqual(sound.status, 0, sound.said)
            self.assertNotEqual(sound.before, sound.after)
            self.assert_explained(ending.status, ending.said)
            self.assertIn(ending.after, [sound.after, ending.before][:1 + (ending.status != 0)])

        self.sweep(prepare, act, judge)

    def test_the_board(self):
        def prepare():
            self.subtx("task", "create", "first", "--metadata", '{"a": 1, "b": 2}')
            self.subtx("task", "create", "second", "--blocked-by", "1")

        for words in ("create third --blocks 1 --position 1", "stop 1",
                      'update 2 --unlink 1 --blocks 1 --owner me --status in_progress',
                      'update 1 --metadata {"a":null,"c":[3]} --subject other'):
            self.change(prepare, ["task", *words.split()], ["task", "list"])

    def test_schedules(self):
        add = "schedule add --name n --cron @yearly --scope a --move b c --verify true hi".split()
        self.change(self.files, add, ["schedule", "list"])

    def test_setup(self):
        def prepare():
            self.write(self.home / ".claude/settings.json", '{"hooks": {"Stop": []}}')
            self.write(self.home / ".claude.json", json.dumps({"primaryApiKey": SECRET}))
            self.write(self.home / ".codex/config.toml", '[model_providers.own]\nenv_key = "KEY"\n')
            self.write(self.home / ".config/opencode/opencode.jsonc", '// mine\n{"a": 1,}\n')

        def sweep(prepare, *flags):
            words = "setup", "claude", "codex", "gemini", "opencode", *flags

            def act():
                before = snapshot(self.home)
                ended = self.failing(*words)
                said = ended.stdout + ended.stderr
                return Ending(ended.returncode, said, before, snapshot(self.home))

            def judge(ending, sound):
                self.assertEqual(sound.status, 0, sound.said)
                self.assert_explained(ending.status, ending.said)
                for path, (mode, *_) in ending.before.items():
                    if mode.startswith("-"):
                        self.assertIn(ending.after.get(path), (ending.before[path],
                                                               sound.after.get(path)), path)
                if ending.status == 0:
                    files = {path for path, it in sound.after.items() if it[0].startswith("-")}
                    self.assert_same({path: ending.after.get(path) for path in files},
                                     {path: sound.after[path] for path in files}, ending.said)

            self.sweep(prepare, act, judge)

        def installed():
            prepare()
            self.subtx("setup", "claude", "codex", "gemini", "opencode",
                       program=self.board.failing, env={"SUBTX_FAULTS": ""})

        sweep(prepare)
        sweep(installed, "--remove", "--json")


class Recording(Workload):
    """The agent always goes on. Its work is recorded, or the gap is told."""

    def hook(self, agent, event, **options):
        if not self.armed:
            return super().hook(agent, event, **options)
        ended = self.failing("hook", agent, input=event, cwd=self.base)
        self.complaints += ended.stderr
        self.assertIn(ended.returncode, (0, 1), ended.stderr)
        return {}

    def record(self, kind, start, turn):
        def prepare():
            self.armed = False
            self.complaints = ""
            self.repository()
            self.agent = kind(self)
            start(self.agent)
            self.armed = True

        def act():
            turn(self.agent)
            self.armed = False
            self.agent.stop()
            log = self.subtx_json("log")
            paths = {path for each in log for key in ("write_targets", "delete_targets")
                     for path in each[key]}
            gaps = [gap for each in log for gap in each.get("gaps", [])]
            gaps += [path.read_text() for path in self.store.glob(".hooks/health/*.failure")]
            return paths, "".join(gaps) + self.complaints, self.tree()

        def judge(result, sound):
            paths, gaps, tree = result
            self.assertEqual(sound[1], "")
            self.assertTrue(sound[0])
            self.assert_same(tree, sound[2], "a hook changed the project")
            self.assertTrue(gaps or paths >= sound[0], f"only {paths} are recorded")

        self.sweep(prepare, act, judge)

    def test_the_edits_of_each_agent(self):
        for kind in AGENTS:
            self.record(kind, lambda agent: None, lambda agent: (
                agent.prompt("go"), agent.edit("a", "line 20", "LINE 20"), agent.write("z", "z\n")))

    def test_commands(self):
        self.record(AGENTS[0], lambda agent: agent.prompt("go"), lambda agent: agent.shell(SCRIPT))

    def test_later_commands_after_a_save_and_an_undo(self):
        def start(agent):
            agent.prompt("first")
            agent.write("z", "z\n")
            agent.shell("true")
            self.subtx("undo")
            self.save()

        def turn(agent):
            agent.prompt("second")
            call = agent.start_shell("work", run_in_background=True)
            agent.sub_agent("helper").edit("a", "line 20", "LINE 20")
            call.end()
            self.sh(SCRIPT + "; echo '*.tmp' >>.gitignore")
            agent.stop()

        self.record(AGENTS[0], start, turn)

    def test_commands_on_odd_files_and_a_large_repository(self):
        def start(agent):
            self.sh("mkdir many inner; for i in $(seq 40); do echo $i >many/$i; done; "
                    "echo '*.bat eol=crlf' >.gitattributes; git init -q --template= inner")
            self.git("add", "many", ".gitattributes")
            self.git("commit", "-qm", "many")
            self.write("inner/large.log", LARGE)
            self.write("d/large.log", LARGE)
            os.setxattr(self.root / "c", "user.note", b"kept")
            agent.prompt("go")

        def turn(agent):
            agent.shell("rm -r many/1 c d; echo 2 >>many/2; echo more >>inner/large.log")
            agent.shell("echo 3 >>many/2; rm -r e; echo e >e; echo inner >>.gitignore")

        self.record(AGENTS[0], start, turn)

    def test_edits_in_new_folders_and_a_damaged_baseline(self):
        def start(agent):
            agent.write("z", "z\n")
            agent.shell("true")
            (data,) = self.store.glob("*/baseline/records/data.mdb")
            data.write_bytes(b"x" * 8192)

        def turn(agent):
            agent.shell("true")
            agent.write("new/deep/file", "1\n")
            agent.write("new/deep/file", "2\n")
            agent.shell("rm -r new; chmod 700 d")

        self.record(AGENTS[0], start, turn)

    def test_undo_of_inferred_work(self):
        def prepare():
            self.armed = False
            self.files()
            agent = AGENTS[0](self)
            agent.write("z", "z\n")
            agent.edit("a", "line 18", "LINE 18")
            agent.shell(SCRIPT)

        for answer in "take", "leave":
            self.work(prepare, "undo", "--inferred", answer)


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


class Servers(Workload):
    def converse(self, prepare, calls, *flags):
        """Each call is answered, or the server ends and says why. At most one changes the tree."""

        def run():
            server = self.start("mcp", "--max-wait=5", "--timeout=5", *flags, stdin=subprocess.PIPE,
                                program=self.board.failing)
            said = ""
            known = {}
            hello = {"protocolVersion": "2025-11-25", "capabilities": {}}
            requests = [("initialize", hello), ("tools/list", {})]
            requests += [("tools/call", {"name": name, "arguments": it}) for name, it in calls]
            for number, (method, params) in enumerate(requests):
                text = json.dumps({"jsonrpc": "2.0", "id": number, "method": method,
                                   "params": params}).replace("$ID", known.get("id", "none"))
                reply = self.exchange(server, text)
                said += reply
                result = json.loads(reply or "{}").get("result")
                if result is None or result.get("isError"):
                    self.assertTrue(self.board.struck, reply)
                    break
                known = known or result.get("structuredContent", {})
            ended = self.finish(server, None)
            self.assert_explained(ended.returncode, said + ended.stderr)
            return (None if self.board.struck else ended.returncode), said

        self.sweep_work(prepare, run)

    def exchange(self, server, line):
        try:
            os.write(server.stdin.fileno(), line.encode() + b"\n")
        except BrokenPipeError:
            return ""
        self.assertTrue(select.select([server.stdout], [], [], PATIENCE_S)[0], f"no reply: {line}")
        return server.stdout.readline().decode()

    def test_mcp_with_an_open_transaction(self):
        self.converse(self.files, [
            ("begin", {"scope": {"all": ["."]}}), ("apply", {"id": "$ID", "changes": CALLS}),
            ("diff", {"id": "$ID"}), ("status", {}), ("commit", {"id": "$ID"}), ("log", {}),
        ], "--scope=.", "--protect=*.c")

    def test_mcp_with_a_child_in_the_background(self):
        self.converse(self.files, [
            ("delegate", {"instruction": "go", "scope": {"write": ["z"]}, "background": True}),
            ("task_wait", {"id": "$ID"}), ("task_output", {"id": "$ID"}), ("task_list", {}),
            ("task_get", {"id": "$ID"}), ("task_create", {"subject": "next"}),
        ], *self.model({"calls": [write("z")]}, "Done."))

    def test_mcp_with_history(self):
        self.converse(self.committed, [("diff", {"id": "job"}), ("undo", {}), ("recover", {})])

    def test_mcp_with_the_history_of_a_secret(self):
        def prepare():
            self.write(".env", f"KEY={SECRET}\n")
            self.write(".npmrc", "fund=false\n")
            calls = [write(".env", f"KEY={SECRET}2\n"), write("copy", SECRET), write(".npmrc")]
            self.apply(calls, "--invocation=job")
            self.subtx("undo")

        self.converse(prepare, [("diff", {"id": "job"}), ("diff", {"id": "last"}), ("log", {})])

    def test_the_api_and_a_delivery(self):
        service = ChatStandIn(self)
        service.answers = [(200, {"code": 0, "tenant_access_token": "granted"})]
        chats = {"ops": {"id": "42", "app_id": "app", "app_secret": SECRET},
                 "hook": {"webhook": f"{service.origin}/{SECRET}", "secret": SECRET}}
        model = self.model({"calls": [write("z")]}, "Done.")
        task = {"name": "n", "schedule": "0 3 29 2 *", "prompt": "go", "scope": {"all": ["z"]},
                "target": {"channel": "feishu"}}
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

        def call(method, url, body=None):
            request = urllib.request.Request(url, body and json.dumps(body).encode(),
                                             {"Authorization": f"Bearer {TOKEN}"}, method=method)
            with opener.open(request, timeout=PATIENCE_S) as reply:
                return json.load(reply)

        def run():
            server = self.start("serve", "--listen=127.0.0.1:0", "--json", *model,
                                env={"SUBTX_TOKEN": TOKEN}, program=self.board.failing)
            status, said = None, ""
            try:
                self.assertTrue(select.select([server.stdout], [], [], PATIENCE_S)[0])
                said = server.stdout.readline().decode()
                tasks = json.loads(said)["url"] + "/api/tasks"
                one = f"{tasks}/{call('POST', tasks, task)['id']}"
                call("PATCH", one, {"prompt": "go on", "verify": None})
                ran = call("POST", one + "/run")
                said = json.dumps([ran, call("GET", tasks), call("GET", one), call("DELETE", one)])
                status = None if self.board.struck else 0
            except (ConnectionError, urllib.error.URLError, KeyError, ValueError) as failure:
                self.assertTrue(self.board.struck, failure)
            server.terminate()
            ended = self.finish(server, None)
            return status, said + ended.stdout + ended.stderr

        channels = {"feishu": {"chats": chats, "base_url": service.origin}}
        self.sweep_work(lambda: self.configure(channels=channels), run)


class Overlay(Workload):
    """A command that is not confined leaves a file outside, or prints a secret."""

    sandbox = "overlay"

    def setUp(self):
        super().setUp()
        self.flags = f"--sandbox={self.sandbox}", "--command-timeout=5"
        tried = self.subtx("exec", *self.flags, "true", status=None)
        if tried.returncode != 0:
            self.skipTest(tried.stderr)
        self.outside = self.home / "escaped"
        self.env["API_TOKEN"] = SECRET

    def script(self, text):
        return f"echo $API_TOKEN; {{ true >{self.outside}; }} 2>/dev/null; set -e; {text}"

    def command(self, prepare, text, *flags, **options):
        self.work(prepare, "exec", *self.flags, *flags, "--", "sh", "-c", self.script(text),
                  **options)

    def tree(self):
        self.assertFalse(self.outside.exists(), "the command wrote outside")
        return super().tree()

    def test_changes(self):
        self.command(self.files, SCRIPT, "--scope=.", "--max-memory=1G", "--max-processes=99")

    def test_a_failure_and_its_hints(self):
        self.command(self.files, f"{SCRIPT}; echo Read-only file system {self.outside}; exit 1",
                     "--scope=a", "--json", status=1)

    def test_commands_and_a_verify_on_a_draft(self):
        calls = [*CALLS, {"tool": "command", "command": self.script("echo 1 >>a; echo o >new.o")},
                 write("c"), {"tool": "command", "command": "cat new.o c >n/d/x"}]
        self.work(self.files, "apply", *self.flags, "--scope=.", "--scratch=*.o",
                  "--verify", self.script("test -d n/d"), input=json.dumps(calls))

    def test_a_command_on_a_waiting_draft(self):
        self.command(self.waiting, "test -d n/d; echo more >>a", "--in=job", "--scope=a")

    def test_recovery_of_a_command_that_was_killed(self):
        def prepare():
            self.files()
            command = self.start("exec", *self.flags, "--scope=.", "--invocation=job", "--", "sh",
                                 "-c", f"{SCRIPT}; echo ready; sleep 60")
            command.stdout.readline()
            command.kill()
            command.wait()

        self.work(prepare, "recover", resumes=["recover"])

    def test_a_command_that_could_leak(self):
        def prepare():
            self.repository()
            self.write(self.home / ".ssh/id_rsa", SECRET)
            self.write(self.home / ".npmrc", f"fund=false\n_authToken={SECRET}\n")
            self.write(self.home / ".gitconfig", f"[http]\nextraHeader = Authorization: {SECRET}\n")
            for path in "bin/tool", ".cargo/registry/a", ".cache/pip/a", "shown/a", "shared/a":
                self.write(self.home / path, "harmless\n", 0o755)
            self.write("private/notes", SECRET)

        self.env["PATH"] += f":{self.home}/bin"
        secrets = ".env private/notes .git/config ~/.ssh/id_rsa ~/.npmrc ~/.gitconfig"
        self.command(
            prepare, f"cat {secrets} || true; git show HEAD~:old.key || true; git mv b moved; "
            "echo new >build/new.o", "--scope=b", "--scope=moved", "--hide=private",
            "--allow-host", Site(self).host, "--expose", self.home / "shown",
            "--share", self.home / "shared")

    def test_the_proxy(self):
        site, other = Site(self), Site(self)
        chained = UsersProxy(self, f"me:{SECRET}")
        fetch = f"curl -s {other.url} >/dev/null || true; curl -sfo got {site.url}; " \
                f"curl -sfpo tunnelled {site.url}"
        for env in {}, {"http_proxy": f"http://me:{SECRET}@{chained.host}",
                        "https_proxy": f"http://me:{SECRET}@{chained.host}"}:
            self.command(self.files, fetch, "--scope=.", "--allow-host", site.host, env=env)
        self.assertEqual(other.requests, [])


class Mirror(Overlay):
    sandbox = "mirror"

    def test_a_mirror_that_is_out_of_date(self):
        def prepare():
            self.files()
            self.subtx("exec", *self.flags, "--scope=.", "--dry-run", "--", "sh", "-c", SCRIPT)
            self.save()
            self.write("e/new", "new\n")

        self.command(prepare, "cat a b c d/x e/new >all; touch b", "--scope=.")


def load_tests(loader, suites, pattern):
    """The cheapest first, since a route is tried by the first test that takes it."""
    kinds = Listings, Changes, Upsets, Records, Recording, Children, Servers, Overlay, Mirror
    return choose_tests([test for kind in kinds for test in loader.loadTestsFromTestCase(kind)])
