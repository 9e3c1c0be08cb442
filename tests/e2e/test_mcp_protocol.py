"""`subtx mcp` on the wire: both generations, bad messages, and the official clients."""

import json
import re
import shutil
import unittest

from support.calls import write
from support.harness import REPOSITORY, SUBTX, wait_until
from support.mcp_client import STATELESS, ServerTest
from support.model_server import ModelServer

TOOLS = (
    "delegate apply exec begin commit rollback accept reject status log diff undo redo resume "
    "recover task_create task_get task_list task_update task_stop task_wait task_output task_send"
).split()


class Generations(ServerTest):
    def test_the_handshake_echoes_a_known_version_and_offers_the_newest_otherwise(self):
        client = self.serve(version=None)
        for version in "2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25":
            result = client.request("initialize", protocolVersion=version)["result"]
            self.assertEqual(result["protocolVersion"], version)
        result = client.request("initialize", protocolVersion="2031-01-01")["result"]
        self.assertEqual(result["protocolVersion"], "2025-11-25")
        self.assertEqual(result["capabilities"], {"tools": {}})
        self.assertEqual(client.request("ping")["result"], {})

    def test_a_stateless_request_needs_no_opening_but_does_need_its_meta(self):
        client = self.serve(version=None)
        called = client.request("tools/call", name="status", _meta=STATELESS)["result"]
        self.assertEqual((called["resultType"], called["isError"]), ("complete", False))
        for method in "tools/list", "server/discover":
            result = client.request(method, _meta=STATELESS)["result"]
            self.assertEqual((result["ttlMs"], result["cacheScope"]), (0, "private"))
        self.assertEqual(result["supportedVersions"], ["2026-07-28"])
        self.assertEqual(result["_meta"]["io.modelcontextprotocol/serverInfo"]["name"], "subtx")

        for key in STATELESS:
            error = client.request("tools/list", _meta={key: STATELESS[key]})["error"]
            self.assertEqual(error["code"], -32602)
        later = {**STATELESS, "io.modelcontextprotocol/protocolVersion": "2031-01-01"}
        error = client.request("tools/list", _meta=later)["error"]
        self.assertEqual(error["code"], -32022)
        self.assertEqual(error["data"]["requested"], "2031-01-01")
        self.assertEqual(error["data"]["supported"][:2], ["2026-07-28", "2025-11-25"])
        self.assertNotIn("resultType", client.request("tools/list")["result"])

    def test_a_batch_is_answered_as_one_in_the_only_version_that_has_them(self):
        batch = [
            {"jsonrpc": "2.0", "id": "a,]", "method": "tools/call", "params": {"name": "status"}},
            {"jsonrpc": "2.0", "method": "notifications/initialized"},
            {"jsonrpc": "2.0", "id": "b", "method": "ping"},
            7,
        ]
        client = self.serve(version="2025-03-26")
        client.send(batch)
        replies = {reply["id"]: "result" in reply for reply in client.receive()}
        self.assertEqual(replies, {"a,]": True, "b": True})
        client = self.serve()
        client.send(batch)
        self.assertEqual(client.receive()["error"]["code"], -32600)

    def test_starting_and_looking_create_nothing(self):
        client = self.serve()
        self.assertEqual(client.call("status")["transactions"], [])
        self.assertEqual(client.call("log"), {"transactions": []})
        self.assertEqual(client.call("task_list"), {"tasks": [], "runs": []})
        client.close()
        self.assertFalse(self.store.exists())
        self.assert_tree({})

    def test_tools_are_listed_in_order_with_honest_annotations(self):
        def having(hint, *flags):
            tools = self.serve(*flags).request("tools/list")["result"]["tools"]
            self.assertEqual([tool["name"] for tool in tools], TOOLS)
            return {tool["name"] for tool in tools if tool["annotations"][hint]}

        looking = {"status", "log", "diff", "task_get", "task_list", "task_wait", "task_output"}
        self.assertEqual(having("readOnlyHint"), looking)
        self.assertEqual(having("destructiveHint"), {*TOOLS} - looking - {"begin", "task_create"})
        self.assertEqual(having("openWorldHint"), {"delegate", "resume", "task_send"})
        self.assertIn("exec", having("openWorldHint", "--net"))

    def test_the_list_of_tools_stays_light(self):
        for flags in (), ("--net", "--review", "--scope", "src", "--verify", "true"):
            client = self.serve(*flags)
            client.send({"jsonrpc": "2.0", "id": 1, "method": "tools/list"})
            line = client.receive_line()
            self.assertEqual(len(json.loads(line)["result"]["tools"]), len(TOOLS))
            self.assertLess(len(line), 16000)

    def test_apply_tells_the_form_of_each_call(self):
        tools = self.serve().request("tools/list")["result"]["tools"]
        call = tools[TOOLS.index("apply")]["inputSchema"]["properties"]["changes"]["items"]
        forms = dict(re.findall(r"(\w+)\((.*?)\)", call["description"]))
        self.assertEqual(" ".join(forms), "read list search write edit delete move mkdir command")
        self.assertEqual(forms["edit"], "path,old,new,all?,encoding?,if_hash?")
        named = set(re.findall(r"\w+", " ".join(forms.values())))
        self.assertEqual({*call["properties"]}, {"tool", *named})
        self.assertEqual(call["properties"]["all"], {"type": "boolean"})


class BadMessages(ServerTest):
    def test_ids_come_back_exactly(self):
        client = self.serve()
        for text in b"0", b"-1", b"9007199254740993", b"1.50", b'""', rb'"\u00e9\"}"', b'"7"':
            for method in b'"ping"', b'"tools/call","params":{"name":"log","_meta":{"id":5}}':
                client.send(b'{"jsonrpc":"2.0","method":%s, "id" : %s }' % (method, text))
                self.assertIn(b'"id":%s,"result"' % text, client.receive_line())

    def test_each_gets_its_error_and_the_server_goes_on(self):
        call = b'{"jsonrpc":"2.0","id":"x","method":"tools/call","params":%s}'
        client = self.serve()
        for line, expected in {
            b"hello": (None, -32700),
            b"\xff\x00": (None, -32700),
            b"[" * 100000: (None, -32700),
            call % rb'{"name":"a\u0000"}': ("x", -32700),
            b"42": (None, -32600),
            b"[]": (None, -32600),
            b'{"id":"x","method":"ping"}': ("x", -32600),
            b'{"jsonrpc":"2.0","id":null,"method":"ping"}': (None, -32600),
            b'{"jsonrpc":"2.0","id":{"a":1},"method":"ping"}': (None, -32600),
            b'{"jsonrpc":"2.0","id":"x","method":"resources/list"}': ("x", -32601),
            call % b"[]": ("x", -32602),
            call % b'{"name":"nothing"}': ("x", -32602),
            call % b'{"name":"log","arguments":3}': ("x", -32602),
        }.items():
            client.send(line)
            reply = client.receive()
            self.assertEqual((reply.get("id"), reply["error"]["code"]), expected, line[:80])
            self.assertIsNotNone(reply.get("id", "absent"))
        self.assertEqual(client.request("ping")["result"], {})

    def test_a_version_whose_errors_need_an_id_gets_none_without(self):
        client = self.serve(version="2025-06-18")
        client.send(b"hello")
        client.send(b'{"id":"x","method":"ping"}')
        self.assertEqual(client.receive()["id"], "x")

    def test_notifications_replies_and_blank_lines_get_no_answer(self):
        client = self.serve(version=None)
        params = {"name": "apply", "arguments": {"changes": [write("a")]}}
        client.send({"jsonrpc": "2.0", "method": "tools/call", "params": params})
        client.send({"jsonrpc": "2.0", "id": 9, "result": {}})
        client.send(b" \r")
        client.cancel(77)
        client.close()
        self.assertEqual(client.seen, [])
        self.assert_absent("a")

    def test_an_oversized_message_is_refused_under_its_id_even_if_that_comes_last(self):
        client = self.serve()
        padding = b"x" * (64 << 20)
        client.send(b'{"jsonrpc":"2.0","method":"ping","params":{"id":"%s"},"id":"big"}' % padding)
        self.assertIn("too large", client.reply("big")["error"]["message"])
        self.assertEqual(client.request("ping")["result"], {})

    def test_a_bad_argument_is_a_failed_result_that_names_it(self):
        client = self.serve(*self.script("Done."))
        for tool, arguments, named in (
            ("delegate", {"instruction": "go"}, "scope"),
            ("delegate", {"instruction": "go", "scope": {}, "max_steps": 0}, "max_steps"),
            ("delegate", {"instruction": "go", "scope": {"al": ["src"]}}, "al"),
            ("apply", {"changes": "[]"}, "changes"),
            ("apply", {"changes": [], "verfy": "true"}, "verfy"),
            ("apply", {"changes": [{"tool": "write"}]}, "path"),
            ("exec", {"command": " "}, "command"),
            ("recover", {"choice": "both"}, "restore"),
            ("task_wait", {"id": "a", "timeout": -1}, "timeout"),
        ):
            self.assertIn(named, client.refusal(tool, **arguments)["message"])
        self.assertEqual(self.outcomes(), [])

    def test_progress_rises_and_stops_at_the_reply(self):
        client = self.serve(*self.script({"calls": [write("a"), write("b")]}, "Done."))
        arguments = {"instruction": "go", "scope": {"all": ["."]}}
        meta = {"progressToken": 0}
        reply = client.request("tools/call", name="delegate", arguments=arguments, _meta=meta)
        client.close()
        self.assertEqual(client.seen[-1], reply)
        steps = [message["params"] for message in client.seen if "method" in message]
        self.assertEqual([step["progress"] for step in steps], list(range(1, len(steps) + 1)))
        self.assertEqual({step["progressToken"] for step in steps}, {0})
        self.assertIn("write b", [step["message"] for step in steps])


@unittest.skipUnless(
    shutil.which("node") and (REPOSITORY / "tests/node_modules/@modelcontextprotocol").exists(),
    "needs node, and `npm ci` in tests/",
)
class OfficialClients(ServerTest):
    def drive(self, package):
        progress = self.write(self.base / "progress", "")

        # These clients handle a result at once and a notification a moment later, so they take
        # progress that they read together with its result for late, and report an error.
        def finish(_):
            wait_until(lambda: "write child.txt\n" in progress.read_text(), "the call's progress")
            return "Done."

        model = ModelServer(self, [{"calls": [write("child.txt")]}, finish]).flags()
        driver = REPOSITORY / "tests/e2e/support/mcp_official.mjs"
        ran = self.subtx(driver, package, progress, SUBTX, "mcp", *model, program="node")
        seen = json.loads(ran.stdout)
        self.assertEqual(seen["tools"], TOOLS)
        self.assertEqual((seen["delegated"]["outcome"], seen["errors"]), ("committed", []))
        self.assertEqual((seen["failed"]["isError"], seen["unknown"]), (True, -32602))
        self.assertEqual(seen["inside"]["outcome"], "open")
        # The client closed with that transaction still open.
        self.assertEqual(list(self.snapshot()), ["child.txt"])
        self.assertEqual(self.outcomes()[-1], ("rolled_back", "cancelled"))
        return seen

    def test_the_handshake_client(self):
        self.drive("sdk")

    def test_the_client_that_probes_chooses_the_stateless_generation(self):
        self.assertEqual(self.drive("client")["version"], "2026-07-28")
