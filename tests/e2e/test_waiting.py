"""Drafts that wait for review: `--review`, `accept`, `reject` and `exec --in`, on every front."""

import json

from support.calls import read, write
from support.mcp_client import ServerTest
from support.sandbox import Gate, SandboxTest
from support.serving import ChatStandIn, ServingTest
from support.terminal import Terminal

LINES = "1\n2\n3\n4\n5\n6\n"
EVERYTHING = {"all": ["."]}


class WaitingTest(SandboxTest):
    def draft(self, *flags, name="w", first="one"):
        """Leaves a draft waiting that changes the first line of `a`."""
        self.write("a", LINES)
        calls = [write("a", LINES.replace("1", first))]
        result = self.apply(calls, "--review", "--scope", ".", "--invocation", name, *flags)
        self.assertEqual((result["outcome"], result["reason"]), ("waiting", "completed"))
        self.assert_file("a", LINES)

    def child(self, turns, *flags):
        (self.base / "turns.json").write_text(json.dumps(turns))
        model = ["--model", f"script/{self.base}/turns.json"]
        return self.subtx_json("run", "--review", "--scope", ".", *model, *flags, "the task")

    def states(self):
        return {each["id"]: each["state"] for each in self.subtx_json("status")["transactions"]}

    def refused(self, *arguments):
        return self.subtx_json(*arguments, status=2)["error"]


class Deciding(WaitingTest):
    def test_attempts_wait_side_by_side_through_recovery_and_pruning(self):
        self.draft("--write", "a", name="first")
        self.draft("--write", "a", name="second", first="uno" * 500000)
        self.assertEqual(self.subtx_json("recover")["finished"], [])
        self.subtx("gc", "--everything")
        self.assertEqual(self.states(), {"first": "waiting", "second": "waiting"})
        self.assertIn("wait for review: 2", self.subtx("doctor", status=None).stdout)
        self.assertIn("+one", self.subtx("diff", "first").stdout)
        self.assertRegex(self.refused("accept")["message"], r"first .*\n *second ")

        self.assertEqual(self.subtx_json("reject", "first")["reason"], "rejected")
        self.subtx("gc", "--everything")
        self.write("a", LINES + "mine\n")
        result = self.subtx_json("accept")
        self.assertEqual((result["id"], result["merged"]), ("second", ["a"]))
        self.assert_file("a", LINES.replace("1", "uno" * 500000) + "mine\n")
        self.assertEqual(self.states(), {})

    def test_a_child_mends_what_verify_finds_and_its_reply_is_kept(self):
        turns = [{"calls": [write("a")]}, "Done?", {"calls": [write("b")]}, "Done."]
        waiting = self.child(turns, "--verify", "ls b")
        self.assertEqual((waiting["outcome"], waiting["verify"]["output"]), ("waiting", "b\n"))
        self.assert_tree({})
        self.apply([write("later")])
        landed = self.subtx_json("accept")
        for key in "id", "reply", "provider_requests", "write_targets":
            self.assertEqual(landed[key], waiting[key])
        self.assertEqual(self.subtx_json("undo")["delete_targets"], ["a", "b"])

    def test_rejected_work_can_be_redone(self):
        self.draft()
        self.subtx("reject")
        self.subtx("redo")
        self.assert_file("a", LINES.replace("1", "one"))

    def test_a_failed_accept_lands_nothing_and_it_goes_on_waiting(self):
        self.git("init", "-q", "-b", "main")
        self.git("commit", "-q", "--allow-empty", "-m", "start")
        self.draft("--verify", "! grep -q broken a")

        def fails(code, content):
            self.write("a", content)
            result = self.subtx_json("accept", status=1)
            self.assertEqual((result["outcome"], result["error"]["code"]), ("waiting", code))
            self.assert_file("a", content)
            self.assertEqual(self.states(), {"w": "waiting"})

        fails("verify_failed", LINES + "broken\n")
        fails("conflict", LINES.replace("1", "mine"))
        self.git("checkout", "-q", "-b", "other")
        fails("other_branch", LINES)
        self.git("checkout", "-q", "main")
        self.assertIsNone(self.subtx_json("accept")["error"])

    def test_one_accepts_at_a_time_and_may_be_stopped_or_killed(self):
        gate = Gate(self)
        gate.open()
        self.draft("--verify", gate.script, *gate.flags)
        gate.wait()
        for end, status in ("terminate", 1), ("kill", -9):
            process = self.start("accept")
            gate.wait()
            for verb in ["accept"], ["reject"], ["exec", "--in", "w", "--", "true"]:
                self.assertEqual(self.refused(*verb)["code"], "draft_busy")
            getattr(process, end)()
            self.finish(process, status)
            self.assertEqual(self.states(), {"w": "waiting"})
            self.assert_file("a", LINES)
        self.assertEqual(self.subtx_json("reject")["outcome"], "rolled_back")

    def test_verify_keeps_the_fence_and_lacks_todays_key_variable(self):
        self.write(".env", "TOKEN=dummy-secret-value\n")
        check = '! grep -q dummy .env && test -z "$PLAIN"'
        self.child([{"calls": [write("a")]}, "Done."], "--verify", check)
        self.write(self.home / ".config/subtx/config.json", '{"key_env": "PLAIN"}')
        self.subtx("accept", env={"PLAIN": "dummy"})

    def test_a_projects_default_of_review_leaves_the_person_free_to_decide(self):
        config = {"projects": {str(self.root): {"review": True}}}
        self.write(self.home / ".config/subtx/config.json", json.dumps(config))
        draft = self.apply([write("a", "a")], "--scope", ".")["id"]
        self.exec("echo b >b", "--in", draft, "--scope", ".")
        self.subtx("recover", "--choice", "keep")
        self.assertEqual(self.subtx_json("accept")["outcome"], "committed")
        self.assertEqual(sorted(self.snapshot()), ["a", "b"])

    def test_refusals(self):
        self.assertEqual(self.refused("accept")["code"], "nothing_waiting")
        self.assertEqual(self.refused("reject", "w")["code"], "unknown_transaction")
        self.assertFalse(self.store.exists())
        self.assertEqual(self.refused("exec", "--review", "--live", "--", "true")["code"], "usage")
        self.write(self.home / ".config/subtx/config.json", '{"live": true}')
        self.draft()
        idle = self.apply([read("a")], "--review", "--verify", "true")
        self.assertEqual((idle["outcome"], idle["notes"]), ("committed", []))
        for verb in "accept", "reject":
            self.assertEqual(self.refused(verb, idle["id"])["code"], "not_waiting")
            self.assertEqual(self.refused(verb, "nobody")["code"], "unknown_transaction")
        for verb in "undo", "redo":
            self.assertIn("`subtx accept w`", self.refused(verb, "w")["message"])
        self.assertEqual(self.states(), {"w": "waiting"})


class Trying(WaitingTest):
    def test_a_command_sees_the_draft_and_without_a_scope_changes_nothing(self):
        self.draft()
        result = self.exec("head -n 1 a", "--in", "w")
        self.assertEqual((result["id"], result["output"]), ("w", "one\n"))
        self.assertEqual(self.exec("touch b", "--in", "w", status=1)["reason"], "denied")
        self.assertEqual(self.exec("false", "--in", "w", status=1)["write_targets"], [])
        self.assertEqual(self.subtx_json("accept")["write_targets"], ["a"])

    def test_last_still_means_the_draft_after_each_kind_of_trial(self):
        self.draft()
        self.exec("echo half >c; false", "--in", "last", "--scope", ".", status=1)
        self.exec("false", "--in", "last", status=1)
        self.exec("true", "--in", "last")
        self.exec("echo b >b", "--in", "last", "--scope", ".")
        self.assertEqual(self.subtx_json("show", "last")["id"], "w")
        self.exec("true", "--in", "last")
        (self.base / "turns.json").write_text(json.dumps([{"calls": [write("d")]}, "Done."]))
        resumed = self.subtx_json("resume", "last", "--model", f"script/{self.base}/turns.json")
        self.assertEqual((resumed["outcome"], resumed["write_targets"]), ("waiting", list("abd")))

    def test_with_a_scope_its_changes_join_and_the_verdict_is_stale(self):
        self.draft("--verify", "cat a", "--protect", "kept")
        result = self.exec("sed -i s/one/ONE/ a; echo b >b", "--in", "w", "--scope", ".")
        self.assertEqual((result["write_targets"], result["verify"]["stale"]), (["a", "b"], True))
        self.exec("touch kept", "--in", "w", "--scope", ".", status=1)
        self.assert_file("a", LINES)
        self.subtx("gc", "--everything")
        landed = LINES.replace("1", "ONE")
        self.assertEqual(self.subtx_json("accept")["verify"], {"exit_code": 0, "output": landed})
        self.assert_file("a", landed)
        self.assert_file("b", "b\n")

    def test_a_failed_or_killed_command_leaves_the_draft_and_loses_nothing(self):
        self.draft()
        gate = Gate(self)
        flags = ["--in", "w", "--scope", ".", "--invocation"]
        self.exec("echo half >b; false", *flags, "failed", status=1)
        process = self.start_exec(f"echo half >b; {gate.script}", *flags, "killed", *gate.flags)
        gate.wait()
        process.kill()
        process.wait()
        self.assertEqual(self.subtx_json("redo", status=2)["error"]["code"], "waiting")
        self.assertEqual(self.subtx_json("accept")["write_targets"], ["a"])
        for name in "failed", "killed":
            self.subtx("redo", name)
            self.assert_file("b", "half\n")
            (self.root / "b").unlink()

    def test_after_a_failed_attempt_the_hint_leads_to_the_draft_and_not_past_its_verify(self):
        self.draft("--verify", "true")
        script = self.write(self.base / "script.json", json.dumps([{"calls": [write("b")]}]))
        for words in (["exec", "--in", "w", "--scope", ".", "--", "sh", "-c", "touch b; false"],
                      ["resume", "w", "--model", f"script/{script}", "--max-steps", "1"]):
            ended = self.subtx(*words, status=1)
            self.assertIn("subtx review w", ended.stdout + ended.stderr)
            self.assertNotIn("subtx redo", ended.stdout + ended.stderr)

    def test_it_runs_under_the_fence_of_a_models_draft(self):
        self.write(".env", "TOKEN=dummy-secret-value\n")
        self.write("private", "dummy\n")
        draft = self.child([{"calls": [write("a")]}, "Done."], "--hide", "private")["id"]
        self.exec("test -e a && ! grep -qs dummy .env private", "--in", draft)

    def test_without_a_command_it_opens_a_shell(self):
        self.draft()
        self.assertEqual(self.refused("exec", "--in", "w")["code"], "usage")
        terminal = Terminal(self, "exec", "--in", "w", "--scope", ".")
        terminal.type("head -n 1 a | tee b\n")
        terminal.expect("one")
        terminal.type("exit\n")
        terminal.finish()
        self.subtx("accept")
        self.assert_file("b", "one\n")


class OverMcp(ServerTest):
    def test_a_parent_can_wait_and_decide(self):
        client = self.serve("--live")
        draft = client.call("apply", changes=[write("a")], review=True)
        self.assertEqual(client.call("reject", id=draft["id"])["reason"], "rejected")
        opened = client.call("begin", scope=EVERYTHING, review=True)["id"]
        client.call("apply", changes=[write("b", "b")], id=opened)
        self.assertEqual(client.call("commit", id=opened, verify="ls b")["outcome"], "waiting")
        self.assert_tree({})
        landed = client.call("accept")
        self.assertEqual((landed["id"], landed["verify"]["output"]), (opened, "b\n"))
        self.assert_file("b", "b")

    def test_a_servers_flags_bind_accept_but_not_the_draft(self):
        self.serve().call("apply", changes=[write("a", "a")], review=True)
        self.assertEqual(self.serve("--scope", "src").refusal("accept")["code"], "out_of_scope")
        failed = self.serve("--verify", "false").call("accept", failed=True)
        self.assertEqual((failed["outcome"], failed["reason"]), ("waiting", "verify_failed"))
        self.assertEqual(self.serve("--dry-run").call("accept")["outcome"], "waiting")
        self.assert_tree({})
        self.subtx("accept")
        self.assert_file("a", "a")

    def test_they_bind_a_part_too(self):
        self.serve().call("apply", changes=[write("a"), write("b")], review=True)
        client = self.serve("--scope", "b")
        self.assertEqual(client.refusal("accept", paths=["a"])["code"], "out_of_scope")
        refusal = self.serve("--review").refusal("accept", paths=["b"])
        self.assertEqual(refusal["code"], "needs_review")
        client.call("accept", paths=["b"])
        self.assertEqual([*self.snapshot()], ["b"])

    def test_a_persons_draft_is_theirs_to_decide(self):
        draft = self.apply([write("a")], "--review", "--scope", ".")["id"]
        words = "exec", "--in", draft, "--scope", ".", "--dry-run", "--", "touch", "b"
        attempt = self.subtx_json(*words)["id"]
        client = self.serve(*self.script("Done.", "Done."))
        for tool in "accept", "reject":
            self.assertEqual(client.refusal(tool)["code"], "needs_review")
        for tool, target in ("resume", draft), ("resume", attempt), ("redo", attempt):
            self.assertEqual(client.refusal(tool, id=target)["code"], "needs_review")
        self.assertEqual(client.refusal("redo")["code"], "waiting")
        self.assert_tree({})

    def test_a_server_with_review_lands_nothing_by_any_route(self):
        done = self.apply([write("undone")])["id"]
        undo = self.subtx_json("undo")["id"]
        client = self.serve("--review", *self.script("Done."))
        draft = client.call("apply", changes=[write("a")], review=False)["id"]
        self.assertEqual(client.refusal("accept", id=draft)["code"], "needs_review")
        self.assertEqual(client.refusal("recover", choice="keep")["code"], "needs_review")
        self.assertEqual(client.refusal("apply", changes=[write("a")], live=True)["code"], "usage")
        self.assertEqual(client.refusal("begin", scope=EVERYTHING, live=True)["code"], "usage")
        client.call("reject", id=draft)
        opened = client.call("begin", scope=EVERYTHING)["id"]
        client.call("apply", changes=[write("b")], id=opened)
        results = [
            client.call("commit", id=opened),
            client.call("redo", id=draft),
            client.call("redo", id=done),
            client.call("exec", command="touch e", scope=EVERYTHING),
            client.call("resume", id=draft),
            client.call("undo", id=undo),
        ]
        writer = self.serve("--review", *self.script({"calls": [write("c")]}, "Done."))
        results.insert(0, writer.call("delegate", instruction="go", scope=EVERYTHING))
        self.assertEqual({result["outcome"] for result in results}, {"waiting"})
        self.assert_tree({})
        self.subtx("accept", results[-1]["id"])
        self.assertEqual([*self.snapshot()], ["undone"])

    def test_a_teammates_notification_says_how_to_accept(self):
        client = self.serve(*self.script({"calls": [write("c")]}, "Done."))
        arguments = {"instruction": "go", "scope": EVERYTHING, "background": True, "name": "ada"}
        client.call("delegate", review=True, **arguments)
        notification = client.await_notification()
        self.assertIn(f"subtx accept {notification['result']['id']}", notification["summary"])
        refusal = self.serve("--review").refusal("task_send", id="ada", message="more")
        self.assertEqual(refusal["code"], "out_of_scope")
        self.assert_tree({})


class Scheduled(ServingTest):
    def test_a_run_waits_and_its_message_says_how_to_accept(self):
        chat = ChatStandIn(self)
        chat.answers = [(200, "ok")]
        config = {"channels": {"slack": {"chats": {"ops": {"webhook": chat.origin + "/hook"}}}}}
        self.write(self.home / ".config/subtx/config.json", json.dumps(config))
        self.script({"calls": [write("a", "a")]}, "Done.")
        self.serve("--live", "--scope", ".")
        path = self.add(scope=EVERYTHING, review=True, target={"channel": "slack"})
        draft = self.call("POST", path + "/run")["result"]["id"]
        task = self.call("GET", path)
        self.assertEqual((task["review"], task["lastStatus"]), (True, "waiting"))
        self.assertIn(f"subtx accept {draft}", chat.posts[-1].body["text"])
        self.assert_tree({})
        self.subtx("accept")
        self.assert_file("a", "a")
