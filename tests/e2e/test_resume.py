"""Going on with work: after a failed verify, in a fresh conversation, and by `resume`."""

import json

from support.calls import delete, edit, move, read, write
from support.harness import wait_until
from support.mcp_client import ServerTest
from support.model_server import PROTOCOLS, ModelServer, Raw, event_stream, http_error

SECRET = "dummy-7f3a9c1e5b2d8046"
TOO_LONG = http_error(400, "Too much.", code="context_length_exceeded")


def calls(*each, text=""):
    return {"text": text, "calls": list(each)}


def told(request):
    """All that a request says besides its system prompt, with line breaks as such."""
    said = [message for message in request.messages if message.get("role") != "system"]
    return json.dumps(said).replace("\\n", "\n")


class ChildTest(ServerTest):
    def child(self, turns, *words, status=0, protocol="openai", **options):
        """Runs a command with a scripted model. Returns the result and the requests."""
        server = ModelServer(self, turns)
        flags = server.flags(protocol)
        return self.subtx_json(*words, *flags, status=status, **options), server.requests


class Verify(ChildTest):
    def test_one_that_cannot_start_ends_the_run_at_once(self):
        self.write("outside.sh", "true\n")
        for command, cause in (
            ("no-such-tester src/a", "not found.*correct --verify"),
            ("./missing.sh", "not found"),
            ("./outside.sh", "make it executable"),
        ):
            words = "run", "--scope", "src", "--verify", "test -d .", "--verify", command, "go"
            result, requests = self.child([calls(write("src/a")), "Done."], *words, status=1)
            self.assertEqual((result["reason"], len(requests)), ("verify_failed", 2))
            self.assertRegex(result["error"]["message"], cause)
            self.assertIn(f"$ test -d .\n$ {command}", requests[0].system)

    def test_a_missing_script_in_the_scope_can_be_mended(self):
        turns = ["Done.", calls(write("src/check.sh", "true\n")), "Done."]
        self.child(turns, "run", "--scope", "src", "--verify", "bash src/check.sh", "go")
        self.assert_file("src/check.sh", "true\n")

    def test_failing_twice_ends_the_run_only_with_no_change_between(self):
        turns = [calls(write("a", "1")), "Done.", calls(write("a", "2")), "Done."]
        turns += [calls(read("a")), "Done."]
        for mode in [], ["--live"]:
            words = "run", *mode, "--scope", "a", "--verify", "false", "go"
            result, requests = self.child(turns, *words, status=1)
            self.assertEqual((result["reason"], len(requests)), ("verify_failed", 6))
            self.assertIn("changed nothing in between", result["error"]["message"])


class TooLong(ChildTest):
    def test_the_child_goes_on_and_has_read_nothing(self):
        self.write("b", "old\n")
        for protocol in PROTOCOLS:
            first = calls(read("b"), write(protocol, "begun\n"), text="Half way.")
            turns = [first, TOO_LONG, calls(write("b", if_hash=None)), "Done."]
            events = self.base / f"{protocol}.events"
            words = "run", "--scope", ".", "--events", str(events), "the task"
            result, requests = self.child(turns, *words, protocol=protocol)
            self.assertRegex(told(requests[2]), r"(?s)the task.*\+begun.*Half way.*10 steps")
            self.assertEqual(requests[2].tool_results(), [])
            self.assertIn("read b to its end", requests[3].tool_results()[0])
            self.assertEqual(result["write_targets"], [protocol])
            self.assertIn("going on with a fresh one", events.read_text())

    def test_each_servers_refusal_is_known(self):
        streamed = {"error": {"message": "request exceeds the available context size"}}
        for refusal in (
            http_error(400, "prompt is too long: 9 tokens > 8 maximum"),
            http_error(400, "This model's maximum context length is 8 tokens."),
            http_error(500, "Too much.", type="exceed_context_size_error"),
            Raw(b"<html>Too large</html>", 413),
            Raw(event_stream(streamed)),
        ):
            _, requests = self.child([calls({"tool": "list"}), refusal, "Done."], "run", "look")
            self.assertIn("You take over", told(requests[2]))

    def test_it_does_not_loop_and_keeps_its_caps(self):
        look = calls({"tool": "list"})
        for turns, flags, code in (
            ([TOO_LONG], [], "context_full"),
            ([look, TOO_LONG, TOO_LONG], [], "context_full"),
            ([look, TOO_LONG, look], ["--max-steps", "3"], "step_cap"),
            ([look, http_error(400, "Bad tool.")], [], "provider_error"),
        ):
            result, requests = self.child(turns, "run", *flags, "look", status=1)
            self.assertEqual((result["error"]["code"], len(requests)), (code, len(turns)))

    def test_a_nested_child_is_told_its_own_task_and_nothing_hidden_from_it(self):
        scope = {"all": ["b"], "hide": ["a"]}
        delegate = {"tool": "delegate", "instruction": "the part", "scope": scope}
        turns = [calls(write("a", "private\n"), delegate), calls(write("b")), TOO_LONG]
        turns += ["Part done.", "All done."]
        _, requests = self.child(turns, "run", "--scope", ".", "the whole")
        self.assertRegex(told(requests[3]), r"(?s)the part.*\+new")
        self.assertNotRegex(told(requests[3]), "private|the whole")
        self.assert_file("b", "new\n")

    def test_a_teammate_keeps_the_gist_of_its_earlier_tasks(self):
        server = ModelServer(self, ["First done.", TOO_LONG, "Second done."])
        client = self.serve(*server.flags())
        client.call("delegate", instruction="first task", scope={}, name="mate")
        client.await_notification()
        client.call("task_send", id="mate", message="second task")
        wait_until(lambda: len(server.requests) == 3)
        self.assertRegex(told(server.requests[2]), "(?s)first task.*second task.*First done")

    def test_a_long_patch_gives_way_to_the_list_of_files(self):
        turns = [calls(write("big", "line\n" * 20000)), TOO_LONG, "Done."]
        _, requests = self.child(turns, "run", "--scope", ".", "go")
        self.assertIn("written big", told(requests[2]))
        self.assertLess(len(told(requests[2])), 2000)


class Resume(ChildTest):
    def stop(self, *flags, work=(write("src/a", "begun\n"),)):
        """Has a child reach its step cap. Returns the id."""
        words = "run", "--scope", "src", "--max-steps", "1", *flags, "the task\nin full"
        return self.child([calls(*work, text="So far.")], *words, status=1)[0]["id"]

    def waiting(self):
        return [each["id"] for each in self.subtx_json("status")["transactions"]]

    def test_the_new_child_has_the_work_its_terms_and_the_first_instruction(self):
        self.write("private", "hidden text\n")
        for mode in [], ["--live"]:
            first = self.stop(*mode, "--hide", "private", "--verify", "grep ended src/a")
            self.assert_absent("src/a")
            turns = [calls(read("private"), write("outside")), "Done."]
            words = "resume", first, "--max-steps", "2", "one wish"
            second, requests = self.child(turns, *words, status=1)
            self.assertRegex(told(requests[0]), r"(?s)in full.*\+begun.*So far.*step_cap.*one wish")
            self.assertRegex(" ".join(requests[1].tool_results()), "(?s)hidden.*outside")
            self.assertEqual(second["reason"], "verify_failed")
            self.assertEqual(second["write_targets"], ["src/a"])

            turns = [calls(edit("src/a", "begun", "ended")), "Done."]
            _, requests = self.child(turns, "resume", "last", "another")
            self.assertRegex(told(requests[0]), r"(?s)in full.*verify_failed.*one wish.*another")
            self.assert_file("src/a", "ended\n")
            self.assertEqual(self.subtx_json("redo", status=2)["error"]["code"], "nothing_to_redo")
            self.subtx("undo")
            self.subtx("gc", "--everything")

    def test_a_run_that_changed_nothing_keeps_its_terms_too(self):
        first = self.stop(work=[{"tool": "list"}])
        _, requests = self.child([calls(write("src/a")), "Done."], "resume", first)
        self.assertIn("the task\nin full", told(requests[0]))
        self.assert_file("src/a", "new\n")

    def test_later_edits_are_merged_and_a_conflict_goes_to_the_child(self):
        self.write("src/a", "1\n2\n3\n4\n5\n")
        self.write("src/b", "old\n")
        first = self.stop(work=[edit("src/a", "1", "one"), edit("src/b", "old", "mine")])
        self.write("src/a", "1\n2\n3\n4\nfive\n")
        self.write("src/b", "theirs\n")
        before = self.snapshot()
        unmended, requests = self.child(["Done."], "resume", first, status=1)
        self.assertRegex(told(requests[0]), r"(?s)set aside.*\+mine.*Their changes.*\+theirs")
        self.assertEqual(unmended["reason"], "conflict")
        self.assert_tree(before)

        turns = [calls(edit("src/b", "theirs", "theirs and mine")), "Done."]
        self.child(turns, "resume", unmended["id"])
        self.assert_file("src/a", "one\n2\n3\n4\nfive\n")
        self.assert_file("src/b", "theirs and mine\n")

    def test_moves_and_deletions_are_carried_and_can_conflict(self):
        for name in "d/a", "d/b", "gone", "other":
            self.write(f"src/{name}", f"{name}\n")
        work = [move("src/d", "src/e"), edit("src/e/a", "d/a", "mine"), delete("src/gone")]
        first = self.stop(work=[*work, move("src/other", "src/taken")])
        self.write("src/taken", "theirs\n")
        turns = [calls(read("src/e/a"), move("src/other", "src/free")), "Done."]
        _, requests = self.child(turns, "resume", first)
        self.assertRegex(told(requests[0]), "(?s)set aside.*rename to src/taken")
        files = {str(each.relative_to(self.root / "src")): each.read_text()
                 for each in self.root.rglob("*") if each.is_file()}
        self.assertEqual(
            files, {"e/a": "mine\n", "e/b": "d/b\n", "free": "other\n", "taken": "theirs\n"}
        )

    def test_killed_live_work_keeps_its_verify(self):
        server = ModelServer(self, [calls(write("a")), {"hang": True}])
        flags = "--live", "--scope", "a", "--verify", "false", "--invocation", "killed"
        process = self.start("run", *server.flags(), *flags, "the task")
        server.wait_until_hanging()
        process.kill()
        process.wait()
        result, _ = self.child(["Done.", "Done."], "resume", "killed", status=1)
        self.assertEqual((result["reason"], result["write_targets"]), ("verify_failed", ["a"]))
        self.assert_absent("a")

    def test_a_hand_over_that_is_too_long_is_made_shorter(self):
        first = self.stop(work=[write("src/big", "line\n" * 4000)])
        _, requests = self.child([TOO_LONG, "Done."], "resume", first, "a wish")
        self.assertIn("+line", told(requests[0]))
        self.assertRegex(told(requests[1]), "(?s)in full.*written src/big.*a wish")
        self.assertEqual(told(requests[1]).count("You take over"), 1)

    def test_waiting_work_is_replaced_only_by_work_that_waits(self):
        old = self.apply([write("a", "first\n")], "--review")["id"]
        server = ModelServer(self, [calls(edit("a", "first", "lost")), {"hang": True}])
        process = self.start("resume", old, *server.flags(), "--invocation", "killed")
        server.wait_until_hanging()
        self.assertEqual(self.subtx_json("accept", old, status=2)["error"]["code"], "draft_busy")
        process.kill()
        process.wait()
        self.child([calls({"tool": "give_up", "reason": "No."})], "resume", old, status=1)
        self.assertEqual(self.waiting(), [old])
        self.assertIn("+lost", self.subtx("diff", "killed").stdout)

        new, _ = self.child([calls(edit("a", "first", "second")), "Done."], "resume", old, "again")
        self.assertEqual((new["outcome"], self.waiting()), ("waiting", [new["id"]]))
        self.assert_absent("a")
        self.subtx("accept")
        self.assert_file("a", "second\n")

    def test_nothing_of_unfenced_work_gives_a_secret_away(self):
        self.write(".env", f"TOKEN={SECRET}\n")
        command = "sh", "-c", "cp .env notes; cp .env .env.local"
        flags = "--scope", ".", "--verify", "echo unfenced output | tr a-z A-Z; false"
        old = self.subtx_json("exec", *flags, "--", *command, status=1)["id"]
        turns = [calls(read(".env.local")), calls({"tool": "give_up", "reason": "No."})]
        _, requests = self.child(turns, "resume", old, status=1)
        self.assertRegex(told(requests[0]), "(?s)notes.*output is withheld")
        self.assertNotRegex(told(requests[1]), f"{SECRET}|UNFENCED")

    def test_a_parent_gains_nothing_that_the_person_let_through(self):
        self.write(".env", f"TOKEN={SECRET}\n")
        old = self.stop("--expose", ".env", "--verify", "test -s src/a")
        look = calls(read(".env"), write("src/kept/b"))
        server = ModelServer(self, [look, "Done."])
        flags = "--protect", "src/kept", "--review", "--verify", "true"
        client = self.serve(*server.flags(), *flags)
        result = client.call("resume", id=old, message="go on")
        self.assertEqual((result["outcome"], result["write_targets"]), ("waiting", ["src/a"]))
        self.assertIn("$ test -s src/a\n$ true", server.requests[0].system)
        self.assertNotIn("TOKEN=", told(server.requests[1]))
        narrow = self.serve(*server.flags(), "--scope", "docs")
        self.assertEqual(narrow.refusal("resume", id=old)["code"], "out_of_scope")

        _, requests = self.child([look, "Done."], "resume", old)
        self.assertIn("TOKEN=[secret:TOKEN]", told(requests[1]))

    def test_in_the_background(self):
        first = self.stop()
        started, _ = self.child(["Done."], "resume", first, "--background")
        self.subtx("wait", started["id"])
        self.assert_file("src/a", "begun\n")

    def test_refusals_and_the_offer(self):
        def refusal(*words):
            return self.child([], "resume", *words, status=2)[0]["error"]["code"]

        self.assertEqual(refusal("abc"), "unknown_transaction")
        self.assertEqual(refusal(self.apply([write("a")])["id"]), "nothing_to_resume")
        undo = self.subtx_json("undo", "--dry-run")["id"]
        self.assertEqual(refusal(undo), "no_scope")
        self.child(["Done."], "resume", undo, "--scope", "a")
        self.assert_absent("a")

        flags = *self.script(calls({"tool": "list"})), "--max-steps", "1", "--invocation", "x1"
        ended = self.subtx("run", *flags, "look", status=1)
        self.assertIn("subtx resume x1", ended.stdout + ended.stderr)
