"""Going on with work: after a failed verify, in a fresh conversation, and by `resume`."""

import json

from support.calls import edit, read, write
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
        turns = [calls(write("a", "private\n"), delegate), calls(write("b")), TOO_LONG, "Ok.", "Ok."]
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
