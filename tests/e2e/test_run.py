"""`subtx run` against a scripted model on loopback: every way that a child can end."""

import json
import shutil
import signal
import subprocess

from support.harness import ProjectTest
from support.model_server import ModelServer, http_error

HANG = {"hang": True}


def write(path, content="new\n"):
    return {"tool": "write", "path": path, "content": content}


def delegate(*scope, **more):
    return {"tool": "delegate", "instruction": "help", "scope": {"all": list(scope)}, **more}


def calls(*each, **more):
    return {"calls": list(each), **more}


class RunTest(ProjectTest):
    def setUp(self):
        super().setUp()
        self.write("src/a.c", "old\n")
        self.write("src/b.c", "old\n")
        self.before = self.snapshot()

    def launch(self, turns, *flags):
        self.server = ModelServer(self, turns)
        return self.start("run", "--scope", "src", *self.server.flags(), "--json", "work", *flags)

    def result(self, process, status):
        return json.loads(self.finish(process, status).stdout)

    def run_child(self, turns, *flags, status=0):
        return self.result(self.launch(turns, *flags), status)

    def assert_rolled_back(self, result, reason):
        self.assertEqual((result["outcome"], result["reason"]), ("rolled_back", reason))
        self.assert_tree(self.before)

    def outside_edit(self, path, then):
        def turn(_):
            self.write(path, "theirs\n")
            return then

        return turn

    def last_answer(self, request):
        return self.server.requests[request].tool_results()[-1]


class Endings(RunTest):
    def test_a_completed_child_commits_and_the_log_repeats_its_result(self):
        result = self.run_child([
            calls(write("elsewhere"), write("src/a.c")),
            calls({"tool": "move", "source": "src/b.c", "destination": "src/c.c"}),
            "Done.",
        ])
        self.assertEqual(self.subtx_json("log"), [result])
        del result["id"], result["usage"]["duration_ms"]
        self.assertLessEqual(result.pop("started_at"), result.pop("ended_at"))
        self.assertEqual(result, {
            "outcome": "committed", "reason": "completed", "error": None, "description": "work",
            "reply": "Done.", "reply_truncated": False, "provider_requests": 3,
            "tool_names": ["write", "write", "move"],
            "write_targets": ["src/a.c"], "delete_targets": [],
            "move_targets": [{"source": "src/b.c", "destination": "src/c.c"}],
            "restored": [], "unrecovered": [], "held_moves": [], "retained_journal": None,
            "changed_by_others": [], "merged": [], "discarded": [], "notes": [], "results": [],
            "agent": None, "inferred": [], "gaps": [],
            "exit_code": None, "output": None, "verify": None, "sandbox": None,
            "usage": {"input_tokens": 30, "output_tokens": 15, "tool_uses": 3},
        })
        self.assert_file("src/a.c", "new\n")
        self.assert_absent("elsewhere")

    def test_the_step_cap_comes_before_request_13_and_redo_brings_the_work_back(self):
        result = self.run_child([calls(write("src/a.c"), repeat=True)], status=1)
        self.assert_rolled_back(result, "step_cap")
        self.assertEqual(len(self.server.requests), 12)
        self.assertEqual(len(result["tool_names"]), 12)
        self.subtx("redo")
        self.assert_file("src/a.c", "new\n")

    def test_the_token_cap_rolls_back(self):
        turns = [calls(write("src/a.c"), repeat=True)]
        self.assert_rolled_back(self.run_child(turns, "--max-tokens=40", status=1), "token_cap")
        self.assertEqual(len(self.server.requests), 3)

    def test_a_server_that_accepts_and_says_nothing_times_out(self):
        result = self.run_child([calls(write("src/a.c")), HANG], "--timeout", "0.5", status=1)
        self.assert_rolled_back(result, "timeout")

    def test_each_stop_signal_cancels_and_rolls_back(self):
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) == signal.SIG_IGN and number == signal.SIGHUP:
                continue  # Under nohup the program rightly ignores it too.
            with self.subTest(number):
                process = self.launch([calls(write("src/a.c")), HANG], "--live")
                self.server.wait_until_hanging()
                self.assert_file("src/a.c", "new\n")
                process.send_signal(number)
                self.assert_rolled_back(self.result(process, 1), "cancelled")

    def test_a_bad_last_turn_fails_and_rolls_back(self):
        endings = {
            "empty": "",
            "cut": {"text": "Done", "stop": "cut", "repeat": True},
            "too long": {"text": "Done", "stop": "length"},
            "refused by the server": http_error(400, "bad request"),
        }
        for name, ending in endings.items():
            with self.subTest(name):
                result = self.run_child([calls(write("src/a.c")), ending], status=1)
                self.assert_rolled_back(result, "failed")
                self.assertTrue(result["error"]["message"])

    def test_arguments_cut_in_mid_json_are_never_run(self):
        cut = {"tool": "write", "raw_arguments": '{"path":"src/a.c","content":"ha'}
        self.run_child([calls(cut), "I gave up."])
        self.assertIn("not run", self.last_answer(1))
        self.assert_tree(self.before)

    def test_a_dry_run_succeeds_and_leaves_nothing(self):
        result = self.run_child([calls(write("src/a.c")), "Done."], "--dry-run")
        self.assert_rolled_back(result, "dry_run")
        self.assertEqual(result["write_targets"], ["src/a.c"])

    def test_an_outside_edit_of_a_declared_file_is_a_conflict(self):
        turns = [calls(write("src/a.c")), self.outside_edit("src/b.c", "Done.")]
        result = self.run_child(turns, "--live", "--write", "src/b.c", status=1)
        self.assertEqual((result["outcome"], result["reason"]), ("rolled_back", "conflict"))
        self.assert_file("src/a.c", "old\n")
        self.assert_file("src/b.c", "theirs\n")

    def test_an_outside_edit_of_a_written_file_is_held(self):
        turns = [calls(write("src/a.c"), write("src/b.c")), self.outside_edit("src/b.c", "Done.")]
        result = self.run_child(turns, "--live", status=3)
        self.assertEqual((result["outcome"], result["unrecovered"]), ("unrecovered", ["src/b.c"]))
        self.assertTrue(result["retained_journal"].startswith(str(self.store)))
        self.assert_file("src/a.c", "old\n")
        self.assert_file("src/b.c", "theirs\n")

    def test_an_outside_edit_can_be_accepted(self):
        turns = [calls(write("src/a.c")), self.outside_edit("src/a.c", "Done.")]
        result = self.run_child(turns, "--live", "--on-conflict", "accept")
        self.assertEqual(result["changed_by_others"], ["src/a.c"])
        self.assert_file("src/a.c", "theirs\n")

    def test_live_work_that_cannot_go_back_whole_says_what_did(self):
        turns = [calls(write("src/a.c"), write("src/b.c")), self.outside_edit("src/a.c", "Done.")]
        flags = [*ModelServer(self, turns).flags(), "--scope", "src", "--live"]
        shown = self.subtx("run", *flags, "go", status=3).stdout
        self.assertRegex(shown, r"restored +src/b.c\n +held +src/a.c\n")

    def test_unfinished_work_is_offered_as_such(self):
        server = ModelServer(self, [calls(write("src/a.c"))] * 2 + ["Done."])
        run = ["run", *server.flags(), "--scope", "src", "go"]
        self.assertIn("To apply that much", self.subtx(*run, "--max-steps=1", status=1).stdout)
        self.assertIn("To apply it", self.subtx(*run, "--dry-run").stdout)

    def test_a_real_source_tree_comes_back_exactly(self):
        shutil.copytree("/usr/include/linux", self.root / "src/linux", symlinks=True)
        original = shutil.copytree(self.root, self.base / "original", symlinks=True)
        self.before = self.snapshot()
        result = self.run_child([calls(
            {"tool": "edit", "path": "src/linux/fs.h", "old": "define", "new": "x", "all": True},
            {"tool": "move", "source": "src/linux/netfilter", "destination": "src/filter"},
            write("src/filter/x_tables.h"),
            {"tool": "delete", "path": "src/linux/usb", "recursive": True},
        )], "--live", "--max-steps", "1", status=1)
        self.assertIn("src/linux/fs.h", result["write_targets"])
        self.assertTrue(result["move_targets"] and result["delete_targets"])
        self.assert_rolled_back(result, "step_cap")
        subprocess.run(["diff", "-r", "--no-dereference", original, self.root], check=True)


class Prompt(RunTest):
    def test_it_gives_the_scope_the_steps_and_the_agents_file(self):
        self.write("AGENTS.md", "Indent with tabs.")
        self.run_child([calls({"tool": "list"}), "Done."], "--max-steps=5", "--system", "Be terse.")
        first, second = self.server.requests
        for part in ("src", "5 steps", "Indent with tabs.", "Be terse."):
            self.assertIn(part, first.system)
        self.assertEqual(second.messages[: len(first.messages)], first.messages)
        self.assertIn("4 steps remain", self.last_answer(1))
        self.assertNotIn("command", first.tool_names())

    def test_the_agents_file_and_the_instruction_are_text_however_they_were_saved(self):
        for encoding in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32"):
            mark = "\ufeff" if encoding == "utf-16-be" else ""
            saved = f"{mark}Say café.\r\nBe brief.\r\n".encode(encoding)
            self.write("AGENTS.md", saved)
            server = ModelServer(self, ["Done."])
            self.subtx("run", *server.flags(), "-", input=saved)
            request = server.requests[0]
            self.assertIn("\n\nSay café.\nBe brief.\n", request.system)
            self.assertEqual(request.messages[1]["content"], "Say café.\nBe brief.\n")

    def test_wide_text_without_a_mark_is_not_guessed_at(self):
        saved = "Be brief.\n".encode("utf-16-le")
        self.write("AGENTS.md", saved)
        self.run_child(["Done."])
        self.assertIn("read it with `encoding`", self.server.requests[0].system)
        done = self.subtx("run", *self.server.flags(), "-", input=saved, status=2)
        self.assertIn("give it as UTF-8", done.stderr)

    def test_a_long_agents_file_is_cut_with_a_notice(self):
        for size, encoding in (32768, "utf-8"), (32769, "utf-8"), (32769, "utf-32"):
            self.write("AGENTS.md", ("\r\n" * size).encode(encoding))
            self.run_child(["Done."])
            self.assertEqual("Cut here" in self.server.requests[0].system, size > 32768)

    def test_an_instruction_in_a_legacy_encoding_draws_a_warning(self):
        server = ModelServer(self, ["Done."])
        done = self.subtx("run", *server.flags(), "-", input=b"Say caf\xe9.")
        self.assertIn("not all UTF-8", done.stderr)

    def test_an_agents_file_that_is_hidden_or_outside_stays_out(self):
        agents = self.write("AGENTS.md", "private words")
        self.run_child(["Done."], "--hide", "AGENTS.md")
        self.assertNotIn("private words", self.server.requests[0].system)
        agents.symlink_to(agents.rename(self.base / "outside.md"))
        self.run_child(["Done."])
        self.assertNotIn("private words", self.server.requests[0].system)


class NestedChildren(RunTest):
    def test_a_completed_one_is_absorbed_and_its_events_are_its_own(self):
        events = self.base / "events"
        inner = [calls(write("src/b.c"), write("src/a.c")), "Inner."]
        turns = [calls(delegate("src/a.c")), *inner, "Outer."]
        result = self.run_child(turns, "--invocation", "job", "--events", events)
        self.assertEqual((result["id"], result["write_targets"]), ("job", ["src/a.c"]))
        self.assertEqual((result["provider_requests"], result["usage"]["input_tokens"]), (2, 40))
        self.assertIn("Inner.", self.last_answer(3))
        self.assert_file("src/b.c", "old\n")
        lines = [json.loads(line) for line in events.read_text().splitlines()]
        self.assertEqual([(line["event"], line["invocation"]) for line in lines], [
            ("started", "job"), ("calls", "job"),
            ("started", "job/1"), ("calls", "job/1"), ("ended", "job/1"), ("ended", "job"),
        ])
        self.assertEqual(lines[-1]["outcome"], "committed")

    def test_a_failed_one_takes_back_only_its_own_work(self):
        self.run_child([
            calls(write("src/a.c", "outer\n"), delegate("src", max_steps=1)),
            calls(write("src/a.c"), write("src/b.c")),
            "Outer.",
        ])
        self.assertIn("step_cap", self.last_answer(2))
        self.assert_file("src/a.c", "outer\n")
        self.assert_file("src/b.c", "old\n")

    def test_the_parents_rollback_undoes_it(self):
        turns = [calls(delegate("src")), calls(write("src/a.c")), "Inner.", ""]
        self.assert_rolled_back(self.run_child(turns, status=1), "failed")

    def test_the_scope_cannot_widen(self):
        self.run_child([calls(delegate(".")), "Outer."])
        self.assertEqual(len(self.server.requests), 2)
        self.assertIn("src", self.last_answer(1))

    def test_the_depth_is_capped(self):
        self.run_child([calls(delegate("src")), calls(delegate("src")), "Inner.", "Outer."])
        offered = ["delegate" in request.tool_names() for request in self.server.requests]
        self.assertEqual(offered, [True, False, False, True])
        self.assertIn("--max-depth", self.last_answer(2))

    def test_tokens_are_shared(self):
        turns = [calls(delegate("src")), calls(write("src/a.c"), repeat=True)]
        self.assert_rolled_back(self.run_child(turns, "--max-tokens=40", status=1), "token_cap")
        self.assertEqual(len(self.server.requests), 3)


class Crashes(RunTest):
    def hanging_child(self):
        turns = [calls(write("src/a.c"), write("src/new/c.c")), HANG]
        process = self.launch(turns, "--live", "--invocation", "job")
        self.server.wait_until_hanging()
        return process

    def crash(self):
        process = self.hanging_child()
        process.kill()
        process.wait()

    def test_recovery_takes_a_killed_childs_work_back(self):
        self.crash()
        status = self.subtx_json("status", status=3)
        self.assertEqual([each["state"] for each in status["transactions"]], ["crashed"])
        self.assertEqual(self.subtx_json("status", "--all", cwd="..", status=3), status)
        self.assertIn("src/a.c", self.subtx("recover", "--dry-run", status=None).stdout)
        self.assert_file("src/a.c", "new\n")

        self.assertIn("subtx redo job", self.subtx("recover").stdout)
        self.assert_rolled_back(self.subtx_json("log")[0], "crashed")
        self.subtx("status")
        self.subtx("redo", "job")
        self.assert_file("src/new/c.c", "new\n")

    def test_the_next_command_recovers_first_and_says_so_on_stderr(self):
        self.crash()
        done = self.subtx("apply", "--json", input="[]")
        self.assertEqual(json.loads(done.stdout)["outcome"], "committed")
        self.assertIn("subtx redo job", done.stderr)
        self.assert_tree(self.before)

    def test_a_path_edited_since_is_held_until_it_gets_an_answer(self):
        self.crash()
        self.write("src/a.c", "theirs\n")
        held = self.subtx_json("recover", status=3)
        self.assertEqual((held["unrecovered"], held["retained"][0]["id"]), (["src/a.c"], "job"))
        kept = self.subtx_json("recover", "--root", "..", "--choice", "keep", "a.c", cwd="src")
        self.assertEqual(kept["kept"], ["src/a.c"])
        self.assert_file("src/a.c", "theirs\n")

    def test_the_work_can_be_kept(self):
        self.crash()
        self.subtx("recover", "--keep", "job")
        self.assertEqual(self.subtx_json("log")[0]["outcome"], "committed")
        self.assert_file("src/a.c", "new\n")

    def test_a_live_child_is_left_alone_and_holds_its_claims(self):
        self.hanging_child()
        self.assertEqual([each["id"] for each in self.subtx_json("recover")["left_alone"]], ["job"])
        error = self.apply([write("src/a.c", "other\n")], status=2)["error"]
        self.assertEqual((error["path"], error["holder"]), ("src/a.c", "job"))
        self.assert_file("src/a.c", "new\n")
