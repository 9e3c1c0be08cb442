"""Verbs that change the project or its history."""

import json
import lzma
import os
import subprocess

from failing_calls.workload import CALLS, LARGE, LINES, Workload
from support.calls import delete, edit, move, read, write
from support.harness import REPOSITORY
from support.hooked import AGENTS
from support.terminal import Terminal

FORMAT_1 = lzma.decompress((REPOSITORY / "tests/fixtures/store-format-1-held.tar.xz").read_bytes())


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
