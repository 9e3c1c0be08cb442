"""Another vendor's program as the child, with a scripted stand-in for that program."""

import contextlib
import json
import os
import re
import subprocess
import sys
from pathlib import Path

from support.calls import edit, read, write
from support.harness import wait_until
from support.mcp_client import ServerTest

STAND_IN = Path(__file__).parent / "support" / "scripted_agent.py"
RUN = "run", "--model", "cli/claude", "--scope", "src"


class VendorTest(ServerTest):
    def setUp(self):
        super().setUp()
        self.agent = self.home / ".claude"  # the fence lets it write there
        self.agent.mkdir()
        self.install(self.agent)
        self.env["SCRIPTED_AGENT"] = str(self.agent)
        self.env["PATH"] = f"{self.agent}:{self.env['PATH']}"
        self.write("src/a.txt", "one\n")

    def install(self, folder):
        (folder / "claude").write_text(f"#!{sys.executable} -IS\n{STAND_IN.read_text()}")
        (folder / "claude").chmod(0o755)

    def script(self, *runs):
        for old in self.agent.glob("run-*.json"):
            old.unlink()
        (self.agent / "runs.json").write_text(json.dumps(runs))

    def seen(self, number=0):
        path = self.agent / f"run-{number}.json"
        return json.loads(path.read_text()) if path.exists() else {}

    def child(self, runs, *flags, task="go", **options):
        self.script(*runs)
        return self.subtx_json(*RUN, *flags, "--", task, **options)


class Work(VendorTest):
    def test_its_calls_are_a_childs_and_its_exit_is_the_reply(self):
        self.write(".env", "KEY=dummy-3b1f7c9e2a\n")
        first = [read("src/a.txt"), read(".env"), write("outside", "x")]
        result = self.child([[first, [edit("src/a.txt", "one", "two")], "Done."]], task="/go -x")
        self.assertEqual((result["outcome"], result["reply"]), ("committed", "Done."))
        self.assertEqual(result["provider_requests"], 3)
        self.assert_file("src/a.txt", "two\n")
        self.assert_absent("outside")

        seen = self.seen()
        self.assertEqual([refused for refused, _ in seen["answers"]], [False, True, True, False])
        self.assertNotIn("dummy-3b1f7c9e2a", json.dumps(seen))
        self.assertLessEqual({"read", "edit", "delete", "give_up"}, set(seen["tools"]))
        self.assertEqual(seen["input"], "Your task:\n\n/go -x")
        self.assertIn("You are a sub-agent", seen["system"])
        self.assertEqual(seen["files"], [])
        self.assertFalse(os.path.exists(os.path.dirname(seen["folder"])))
        self.assertEqual((seen["env"]["SUBTX_CHILD"], seen["env"]["HOME"]), ("1", str(self.home)))
        self.assertEqual(result["usage"]["input_tokens"], 300)

    def test_a_large_task_and_a_large_call_pass_whole(self):
        task, content = "word " * 40000, "line\n" * 400000
        self.script([[write("src/big", content), read("src/big")], "Done."])
        self.subtx(*RUN[:2], "cli/claude/some/model", *RUN[3:], "-", input=task + "end")
        self.assert_file("src/big", content)
        self.assertTrue(self.seen()["input"].endswith(task + "end"))
        self.assertEqual(self.seen()["words"][-2:], ["--model", "some/model"])

    def test_after_a_failed_verify_a_new_run_is_told_all(self):
        runs = [[write("src/b", "bad\n")], "Tried."], [[edit("src/b", "bad", "good")], "Mended."]
        result = self.child(runs, "--verify", "grep good src/b || { expr 40 + 1717; false; }")
        self.assertEqual((result["reply"], result["provider_requests"]), ("Mended.", 4))
        self.assert_file("src/b", "good\n")
        self.assertRegex(self.seen(1)["input"], r"(?s)go\n.*`write`.*bad.*Tried\..*1757")

    def test_a_nested_child_has_a_program_of_its_own(self):
        delegate = {"tool": "delegate", "instruction": "inner", "scope": {"all": ["src/in"]}}
        runs = [[delegate], [write("src/out", "o")], "Outer."], [[write("src/in", "i")], "Inner."]
        self.assertEqual(self.child(runs, "--max-depth", "2")["reply"], "Outer.")
        self.assertIn("Inner.", self.seen()["answers"][0][1])
        self.assertEqual((self.read("src/in"), self.read("src/out")), (b"i", b"o"))

    def test_caps_and_giving_up_take_the_work_back_and_resume_goes_on(self):
        before = self.snapshot()
        steps = [[write("src/b", "b")], [read("src/b")], [{"tool": "give_up", "reason": "No."}]]
        for flags, reason, requests in (
            (["--max-steps", "2"], "step_cap", 2),
            (["--max-tokens", "100"], "token_cap", 1),
            ([], "gave_up", 3),
        ):
            result = self.child([steps], *flags, status=1)
            self.assertEqual((result["reason"], result["provider_requests"]), (reason, requests))
            self.assert_tree(before)
        self.script(["Done after all."])
        self.subtx("resume", result["id"], "--model", "cli/claude")
        self.assert_file("src/b", "b")

    def test_mcp_and_schedules_can_use_it(self):
        self.script([[write("src/b", "b")], "B."], [[write("src/c", "c")], "C."])
        self.serve(*RUN[1:]).call("delegate", instruction="go", scope={"all": ["src"]})
        self.subtx("schedule", "add", "--name", "n", "--schedule", "0 0 1 1 *", "go")
        self.subtx("schedule", "run", "n", *RUN[1:])
        self.assertEqual((self.read("src/b"), self.read("src/c")), (b"b", b"c"))

    def test_a_teammate_remembers_and_hears_messages_in_mid_task(self):
        waits = [{"await": "sent"}, [read("src/a.txt")], "Unheard."]
        self.script(waits, ["Heard."], [[write("src/b", "b")], "Second."])
        self.subtx(*RUN, "--background", "--name", "ada", "first task")
        wait_until(self.seen, "the program")
        self.subtx("send", "ada", "mind this")
        (self.agent / "sent").touch()
        self.assertEqual(self.subtx_json("wait", "ada")["reply"], "Heard.")
        self.subtx("send", "ada", "second task")
        self.assertEqual(self.subtx_json("wait", "ada")["reply"], "Second.")
        self.subtx("stop", "ada")
        self.assertRegex(self.seen(2)["input"], "(?s)first task.*mind this.*Heard.*second task")
        self.assert_file("src/b", "b")


class Lifetime(VendorTest):
    def hang(self, *flags):
        self.script([[write("src/b", "b")], {"hang": True}])
        process = self.start(*RUN, "--json", *flags, "go")
        wait_until(lambda: "hanging" in self.seen(), "the program to hang")
        return process

    def remains(self):
        seen = self.seen()
        paths = [os.path.dirname(seen["folder"]), *(f"/proc/{id}" for id in seen["hanging"])]
        return list(filter(os.path.exists, paths))

    def test_all_of_it_dies_with_subtx(self):
        process = self.hang()
        self.assertEqual(len(self.remains()), 4)
        process.kill()
        wait_until(lambda: not self.remains(), "the program's end")
        self.assert_absent("src/b")

    def test_all_of_it_has_ended_when_a_stopped_run_reports(self):
        process = self.hang()
        process.terminate()
        self.assertEqual(json.loads(self.finish(process, None).stdout)["reason"], "cancelled")
        self.assertEqual(self.remains(), [])

    def test_the_time_limit_ends_it(self):
        result = self.child([[{"hang": True}]], "--timeout", "0.5", status=1)
        self.assertEqual(result["reason"], "timeout")
        if "hanging" in self.seen():
            self.assertEqual(self.remains(), [])

    def test_only_the_program_is_served(self):
        self.hang()
        relay = self.seen()["relay"]
        self.assertEqual(os.stat(os.path.dirname(relay[-1])).st_mode & 0o777, 0o700)
        stranger = self.start(*relay, stdin=subprocess.PIPE, bufsize=0)
        with contextlib.suppress(BrokenPipeError):
            stranger.stdin.write(b'{"jsonrpc":"2.0","id":1,"method":"tools/list"}\n')
        self.assertEqual((stranger.stdout.readline(), stranger.wait()), (b"", 0))


class Failures(VendorTest):
    def test_each_has_its_code_and_takes_the_work_back(self):
        def refused(kind, text):
            message = {"content": [{"type": "text", "text": text}]}
            return {"print": {"type": "assistant", "error": kind, "message": message}}

        self.env["ANTHROPIC_API_KEY"] = "dummy-8d2e6b0a4c"
        tools = {"print": {"type": "system", "subtype": "init", "tools": ["Bash"]}}
        crash = {"exit": 3, "errors": "\x1b[31mbad\x1b[0m\nkey dummy-8d2e6b0a4c\n"}
        for ending, code, words in (
            ([refused("authentication_failed", "No login")], "agent_login", "auth login.*No login"),
            ([refused("rate_limit", "Resets at 5")], "agent_limit", "usage limit.*Resets at 5"),
            ([tools, "Done."], "agent_unconfined", "Bash"),
            (["Done.", crash], "agent_failed", r"status 3.*bad key \[\$ANTHROPIC_API_KEY\]$"),
            ([{"exit": 0}], "agent_failed", "before it had finished"),
        ):
            error = self.child([[[write("src/b", "b")], *ending]], status=1)["error"]
            self.assertEqual(error["code"], code)
            self.assertRegex(error["message"], words)
            self.assert_absent("src/b")

    def test_a_program_in_the_project_does_not_count(self):
        self.install(self.root)
        error = self.subtx_json(*RUN, "go", env={"PATH": f".::{self.root}"}, status=2)["error"]
        self.assertEqual(error["code"], "agent_missing")
        self.assertIn("install Claude Code", error["message"])

    def test_without_a_usable_model_the_installed_agents_are_named(self):
        self.env["PATH"] = str(self.agent)
        for flags in [], ["--model", "claude"], ["--model", "anthropic/x"]:
            message = self.subtx_json("run", *flags, "go", status=2)["error"]["message"]
            self.assertEqual(re.findall(r"cli/\w+", message), ["cli/claude"])
        refusal = self.serve().refusal("delegate", instruction="go", scope={})
        self.assertIn("cli/claude", refusal["message"])
        self.assertIn("to cli/claude", self.subtx("doctor", status=None).stdout)
        for model, words in ("cli/claude", "is installed"), ("cli/opencode", "install opencode"):
            self.assertIn(words, self.subtx("doctor", "--model", model, status=None).stdout)
        error = self.subtx_json("run", "--model", "cli/other", "go", status=2)["error"]
        self.assertEqual(error["code"], "invalid_model")
