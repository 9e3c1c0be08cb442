"""The key, waits and giving up, as MCP, schedules, teammates and commands meet them."""

import json

from support.calls import write
from support.mcp_client import ServerTest
from support.model_server import ModelServer, http_error
from support.sandbox import SandboxTest
from support.serving import ServingTest

KEY = "plain-dummy-words"


class OverMcp(ServerTest):
    def test_the_key_is_sent_and_a_wait_is_progress(self):
        model = ModelServer(self, [http_error(529, "busy"), "Done."])
        client = self.serve(*model.flags(), "--key-env", "MINE", env={"MINE": KEY})
        arguments = {"instruction": "go", "scope": {}}
        meta = {"progressToken": 0}
        client.request("tools/call", name="delegate", arguments=arguments, _meta=meta)
        steps = [message["params"]["message"] for message in client.seen if "method" in message]
        self.assertRegex("\n".join(steps), "trying again in .*busy")
        self.assertEqual(model.requests[1].headers["authorization"], f"Bearer {KEY}")


class Teammate(ServerTest):
    def test_it_gives_up_one_task_and_does_the_next(self):
        give_up = {"tool": "give_up", "reason": "No."}
        turns = [{"calls": [write("a"), give_up, write("c")]}, {"calls": [write("b")]}, "Done."]
        model = ModelServer(self, turns)
        self.subtx("run", "--scope", ".", *model.flags(), "--background", "--name", "ada", "go")
        self.addCleanup(self.subtx, "stop", "ada", status=None)
        result = self.subtx_json("wait", "ada", status=1)
        self.assertEqual((result["reason"], result["reply"]), ("gave_up", "No."))
        self.subtx("send", "ada", "then b")
        self.assertEqual(self.subtx_json("wait", "ada")["write_targets"], ["b"])
        self.assertEqual(len(model.requests[1].tool_results()), 3)
        self.assert_absent("a")


class Scheduled(ServingTest):
    def test_the_key_is_sent(self):
        model = ModelServer(self, ["Done."])
        self.env["MINE"] = KEY
        self.subtx("schedule", "add", "--name", "n", "--schedule", "0 0 1 1 *", "go")
        self.subtx("schedule", "run", "n", *model.flags(), "--key-env", "MINE")
        self.assertEqual(model.requests[0].headers["authorization"], f"Bearer {KEY}")


class Commands(SandboxTest):
    def setUp(self):
        super().setUp()
        # Names that a command would otherwise get, whatever the fence.
        self.env.update(CMAKE_MINE=KEY, CFLAGS=f"-DCOPY={KEY}", CMAKE_OTHER="other-dummy-words")
        config = self.home / ".config" / "subtx" / "config.json"
        config.parent.mkdir(parents=True, exist_ok=True)
        config.write_text(json.dumps({"model": "openai/m", "key_env": "CMAKE_MINE"}))

    def test_a_persons_command_does_not_get_the_key(self):
        shown = self.subtx("exec", "--", "env").stdout
        self.assertIn("CMAKE_OTHER=", shown)
        self.assertNotIn(KEY, shown)
        refused = self.subtx("exec", "--env", "CMAKE_MINE", "--", "env", status=2)
        self.assertIn("the model's key", refused.stderr)

    def test_no_key_reaches_a_childs_command_the_events_or_the_store(self):
        model = ModelServer(self, [{"calls": [{"tool": "command", "command": "env"}]}, "Done."])
        events = self.base / "events"
        flags = ["--commands", "--verify", "env", "--key-env", "CMAKE_OTHER", "--events", events]
        result = self.subtx("run", "--json", *model.flags(), *flags, "go")
        self.assertIn("PATH=", model.requests[1].tool_results()[0])
        kept = [path.read_bytes() for path in [events, *self.store.rglob("*")] if path.is_file()]
        everything = f"{model.requests[1].body} {result.stdout} {result.stderr}".encode()
        for text in everything, *kept:
            self.assertFalse(b"dummy-words" in text)
