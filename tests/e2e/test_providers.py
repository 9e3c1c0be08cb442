"""The built program against model servers on loopback: our scripted one, and aimock."""

import email.utils
import json
import re
import shutil
import signal
import socket
import subprocess
import time
import unittest

from support.harness import REPOSITORY, ProjectTest
from support.model_server import PROTOCOLS, ModelServer, Raw, event_stream, http_error, render

KEY = "sk-test-0123456789abcdef"
WRITE = {"calls": [{"tool": "write", "path": "a.txt", "content": "é😀\n"}]}
# The CommonJS build of `llmock`, which unlike the other starts on Debian 12's Node.js 18.
AIMOCK = REPOSITORY / "tests/node_modules/@copilotkit/aimock/dist/cli.cjs"


class ProviderTest(ProjectTest):
    def run_child(self, *flags, **options):
        return self.subtx_json("run", "--scope", ".", *flags, "write the file", **options)

    def play(self, turns, *flags, protocol="openai", **options):
        """Runs a child against a scripted server, and returns the result and the requests."""
        server = ModelServer(self, turns)
        return self.run_child(*server.flags(protocol), *flags, **options), server.requests

    def assert_failed(self, result, code, words):
        self.assertEqual((result["outcome"], result["reason"]), ("rolled_back", "failed"))
        self.assertEqual(result["error"]["code"], code)
        self.assertIn(words, result["error"]["message"])
        self.assert_tree({})

    def assert_refused(self, flags, code, words, **options):
        error = self.run_child(*flags, status=2, **options)["error"]
        self.assertEqual(error["code"], code)
        self.assertIn(words, error["message"])
        self.assertNotIn(KEY, error["message"])

    def assert_written(self, result):
        self.assertEqual((result["outcome"], result["reply"]), ("committed", "Done."))
        self.assertEqual(result["provider_requests"], 2)
        self.assert_file("a.txt", "é😀\n")
        (self.root / "a.txt").unlink()

    def configure(self, **settings):
        path = self.home / ".config" / "subtx" / "config.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(settings))


class Conversation(ProviderTest):
    def test_each_protocol_edits_and_only_appends_to_its_prompt(self):
        for protocol in PROTOCOLS:
            with self.subTest(protocol):
                result, (first, second) = self.play([WRITE, "Done."], protocol=protocol)
                self.assert_written(result)
                usage = result["usage"]
                self.assertEqual((usage["input_tokens"], usage["output_tokens"]), (20, 10))
                self.assertIn("edit", first.tool_names())
                self.assertEqual(len(second.tool_results()), 1)
                self.assertEqual(second.system, first.system)
                self.assertEqual(second.body["tools"], first.body["tools"])
                self.assertEqual(second.messages[: len(first.messages)], first.messages)

    def test_effort_and_output_limit_take_each_protocols_form(self):
        self.configure(max_output_tokens=900)
        forms = {
            "openai": {"reasoning_effort": "low", "max_completion_tokens": 900},
            "openai-responses": {"reasoning": {"effort": "low"}, "max_output_tokens": 900},
            "anthropic": {"output_config": {"effort": "low"}, "max_tokens": 900},
        }
        for protocol, form in forms.items():
            _, (request,) = self.play(["Done."], "--effort", "low", protocol=protocol)
            self.assertEqual({key: request.body.get(key) for key in form}, form)
        self.configure(max_output_tokens=900, max_output_field="max_tokens")
        _, (request,) = self.play(["Done."])
        self.assertEqual([key for key in request.body if "max" in key], ["max_tokens"])

    def test_anthropic_is_asked_to_cache_and_gets_its_thinking_back(self):
        thinking = {"type": "thinking", "thinking": "hm", "signature": "c2ln"}
        call = {"type": "tool_use", "id": "t1", "name": "read", "input": {"path": "absent"}}
        usage = {"input_tokens": 1, "cache_read_input_tokens": 200}
        stream = event_stream(
            {"type": "message_start", "message": {"usage": usage}},
            {"type": "content_block_start", "index": 0, "content_block": thinking},
            {"type": "content_block_start", "index": 1, "content_block": call},
            {"type": "message_delta", "usage": {"cache_creation_input_tokens": 3000}},
            {"type": "message_stop"},
        )
        result, (_, second) = self.play([Raw(stream), "Done."], protocol="anthropic")
        self.assertEqual(second.body["cache_control"], {"type": "ephemeral"})
        self.assertEqual(second.messages[1], {"role": "assistant", "content": [thinking, call]})
        answer = second.messages[2]["content"][0]
        self.assertEqual((answer["tool_use_id"], answer["is_error"]), ("t1", True))
        self.assertEqual(result["usage"]["input_tokens"], 3201 + 10)

    def test_the_token_cap_binds_when_a_server_counts_apart_or_not_at_all(self):
        call = {"function": {"name": "list"}}
        for usage in None, {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 500}:
            chunk = {"choices": [{"delta": {"tool_calls": [call]}}], "usage": usage}
            turns = [Raw(event_stream(chunk, "[DONE]")), "Done."]
            result, _ = self.play(turns, "--max-tokens", "100", status=1)
            self.assertEqual(result["reason"], "token_cap")

    def test_no_call_runs_from_a_turn_with_broken_arguments(self):
        def check(request):
            self.assert_tree({})
            self.assertIn(cause, request.tool_results()[1])
            return "Done."

        broken = {'{"path":"b': "cut off", '{"path":"b","content":"x\0y"}': "content_base64"}
        for protocol in PROTOCOLS:
            for arguments, cause in broken.items():
                calls = [*WRITE["calls"], {"tool": "write", "raw_arguments": arguments}]
                _, requests = self.play([{"calls": calls}, check], protocol=protocol, status=None)
                self.assertEqual(len(requests), 2)

    def test_a_server_that_keeps_the_stream_open_does_not_hold_up_the_turn(self):
        turns = [Raw(render("openai", turn), ending="hang") for turn in (WRITE, "Done.")]
        self.assert_written(self.play(turns)[0])


class Settings(ProviderTest):
    def test_keys_and_addresses_come_from_the_environment(self):
        server = ModelServer(self, ["Done."] * 3)
        environment = {
            "OPENAI_API_KEY": KEY + "\n",
            "OPENAI_BASE_URL": server.origin + "/v1/?api-version=1",
            "ANTHROPIC_API_KEY": "another-key",
            "ANTHROPIC_BASE_URL": server.origin + "/v1",
        }
        for protocol in PROTOCOLS:
            self.run_child("--model", f"{protocol}/org/name", env=environment)
        chat, responses, anthropic = server.requests
        self.assertEqual(chat.path, "/v1/chat/completions?api-version=1")
        self.assertEqual(chat.body["model"], "org/name")
        self.assertEqual(responses.headers["authorization"], f"Bearer {KEY}")
        self.assertEqual(anthropic.path, "/v1/messages")
        self.assertEqual(anthropic.headers["x-api-key"], "another-key")
        self.assertNotIn("authorization", anthropic.headers)

    def test_wrong_settings_are_refused_before_any_request(self):
        server = ModelServer(self, [])
        self.env.update(OPENAI_BASE_URL=server.origin, ANTHROPIC_BASE_URL=server.origin)
        self.assert_refused(["--model", "openai/m"], "missing_key", "OPENAI_API_KEY")
        self.assert_refused(["--model", "anthropic/m"], "missing_key", "ANTHROPIC_API_KEY")
        for model in "m", "openai/", "other/m":
            self.assert_refused(["--model", model], "invalid_model", "PROTOCOL/NAME")
        flags = [*server.flags("anthropic"), "--effort", "minimal"]
        self.assert_refused(flags, "invalid_effort", "low, medium")
        for url in self.base.as_uri(), server.origin.removeprefix("http://"):
            self.assert_refused(["--model", "openai/m", "--base-url", url], "invalid_url", "http")
        self.env["OPENAI_API_KEY"] = KEY + "\r\nX: y"
        self.assert_refused(["--model", "openai/m"], "invalid_key", "OPENAI_API_KEY")
        self.assertEqual(server.requests, [])

    def test_a_vendors_key_goes_to_no_other_server(self):
        self.env.update(OPENAI_API_KEY=KEY, ANTHROPIC_API_KEY=KEY, ANTHROPIC_AUTH_TOKEN=KEY)
        for protocol in PROTOCOLS:
            result, (request,) = self.play([http_error(401, "who")], protocol=protocol, status=1)
            self.assert_failed(result, "unauthorized", "--key-env")
            self.assertNotIn(KEY, str(request.headers))
        server = ModelServer(self, ["Done."])
        self.configure(model="openai/m", base_url=server.origin + "/v1")
        self.run_child()
        self.assertNotIn("authorization", server.requests[0].headers)

    def test_key_env_names_the_key_and_the_configs_is_for_its_own_server(self):
        self.env.update(MINE="dummy-of-mine", OPENAI_API_KEY=KEY)
        own, other = ModelServer(self, ["Done."] * 2), ModelServer(self, ["Done."] * 3)
        self.configure(model="openai/m", base_url=own.origin + "/v1", key_env="MINE")
        self.run_child()
        self.subtx("wait", self.run_child("--background")["id"])
        self.run_child(*other.flags())
        self.run_child(env={"OPENAI_BASE_URL": other.origin + "/v1"})
        self.run_child(*other.flags(), "--key-env", "MINE")
        keys = [each.headers.get("authorization") for each in own.requests + other.requests]
        mine = "Bearer dummy-of-mine"
        self.assertEqual(keys, [mine, mine, None, f"Bearer {KEY}", mine])

        self.assert_refused(["--key-env", "ABSENT"], "missing_key", "ABSENT, which --key-env")
        self.assert_refused(["--key-env", KEY], "missing_key", "without a $")
        self.assertIn("ABSENT", str(self.subtx_json("doctor", "--key-env", "ABSENT", status=2)))

    def test_anthropics_workspace_is_named(self):
        environment = {"ANTHROPIC_WORKSPACE_ID": "wrkspc_1"}
        _, (request,) = self.play(["Done."], protocol="anthropic", env=environment)
        self.assertEqual(request.headers["anthropic-workspace-id"], "wrkspc_1")

    def test_the_configs_settings_for_its_model_are_not_for_another(self):
        settings = {"effort": "low", "max_output_tokens": 900, "max_output_field": "limit"}
        self.configure(model="openai/scripted", **settings)
        _, (request,) = self.play(["Done."])
        self.assertEqual((request.body["reasoning_effort"], request.body["limit"]), ("low", 900))
        _, (request,) = self.play(["Done."], protocol="anthropic")
        self.assertEqual(request.body["max_tokens"], 32000)
        self.assertFalse({"limit", "output_config"} & set(request.body))

    def test_what_a_server_does_not_know_is_left_out_from_then_on(self):
        refusals = [
            http_error(422, {"detail": [{"loc": ["body", "stream_options"]}]}),
            http_error(400, "Unknown parameter: max_completion_tokens"),
        ]
        result, requests = self.play([*refusals, WRITE, "Done."], "--max-output-tokens", "900")
        self.assert_written(result)
        for request in requests[2:]:
            self.assertEqual(request.body["max_tokens"], 900)
            self.assertFalse({"stream_options", "max_completion_tokens"} & set(request.body))
        _, requests = self.play([WRITE, "Done."], "--max-output-tokens", "2")  # and 5 are used
        self.assertEqual(requests[1].body["max_tokens"], 2)

    def test_a_local_server_is_not_reached_through_a_proxy(self):
        proxy = ModelServer(self, [])
        self.assert_written(self.play([WRITE, "Done."], env={"http_proxy": proxy.origin})[0])
        self.assertEqual(proxy.requests, [])

    def test_secrets_stay_out_of_errors_and_the_store(self):
        server = ModelServer(self, [http_error(401, f"bad key {KEY}")])
        flags = ["--model", "openai/m", "--base-url", f"{server.origin}/v1?token={KEY}"]
        flags += ["--key-env", "OPENAI_API_KEY"]
        result = self.run_child(*flags, env={"OPENAI_API_KEY": KEY}, status=1)
        self.assert_failed(result, "unauthorized", "bad key [key]; check OPENAI_API_KEY")
        self.assertNotIn(KEY, json.dumps(result))
        for path in self.store.rglob("*"):
            self.assertFalse(path.is_file() and KEY.encode() in path.read_bytes(), path)


class Failures(ProviderTest):
    def test_passing_failures_are_retried_without_using_a_step(self):
        overloaded = Raw(event_stream({"error": {"type": "overloaded_error"}}))
        overloaded.headers["retry-after"] = "0"
        forced = http_error(400, "again", {"x-should-retry": "true", "retry-after": "0"})
        for first, second, third in (
            (http_error(429, "slow down"), http_error(529, "busy"), overloaded),
            (Raw(status=None, ending="drop"), forced, http_error(408, "late")),
        ):
            result, requests = self.play([first, second, WRITE, third, "Done."])
            self.assert_written(result)
            self.assertEqual(requests[2].body, requests[0].body)

    def test_an_outage_is_waited_out_and_shown(self):
        outage = [http_error(529, "busy")] * 6
        server = ModelServer(self, [WRITE, *outage, "Done.", *outage[:1], "Done."])
        shown = self.subtx("run", "--scope", ".", *server.flags(), "go").stderr
        self.assertEqual(len(re.findall("trying again in .* HTTP 529: busy", shown)), 6)
        self.assert_file("a.txt", "é😀\n")
        run = self.run_child(*server.flags(), "--background")["id"]
        self.subtx("wait", run)
        self.assertIn("trying again in", self.subtx("output", run).stdout)

    def test_lasting_failures_are_not_retried(self):
        elsewhere = ModelServer(self, [])
        for reply, code, words in (
            (http_error(400, "too long"), "provider_error", "too long"),
            (http_error(429, "pay", code="insufficient_quota"), "rate_limited", "pay"),
            (http_error(500, "no", {"x-should-retry": "false"}), "provider_error", "no"),
            (Raw(b"<h1>\nGone</h1>", 404), "provider_error", "<h1> Gone</h1>; check the model"),
            (Raw(b"", 307, {"Location": elsewhere.origin}), "provider_error", "redirects"),
            (Raw(b""), "invalid_reply", "empty"),
        ):
            result, requests = self.play([WRITE, reply, "Done."], status=1)
            self.assert_failed(result, code, words)
            self.assertEqual(len(requests), 2)
        self.assertEqual(elsewhere.requests, [])

    def test_the_wait_that_a_server_asks_for_is_kept(self):
        # Left to itself, the program would have retried and finished within its time.
        date = email.utils.formatdate(time.time() + 50, usegmt=True)
        gemini = [{"error": {"message": "wait", "details": [{"retryDelay": "30s"}]}}]
        replies = [
            http_error(429, "wait", {"Retry-After": "30.5"}),
            http_error(429, "wait", {"Retry-After": date}),
            http_error(429, "wait", {"retry-after-ms": "30000", "Retry-After": "0"}),
            Raw(json.dumps(gemini).encode(), 429),
            http_error(429, "wait", {"Retry-After": "61"}),
            Raw(event_stream({"error": {"code": 429, "message": "Please try again in 11.054s."}})),
            http_error(429, "Please try again in 1m0.5s.", {}),
        ]
        servers = [ModelServer(self, [reply, "Done."]) for reply in replies]
        runs = [self.start("run", "--json", "--timeout", 2, *s.flags(), "go") for s in servers]
        results = [json.loads(self.finish(run, 1).stdout) for run in runs]
        self.assertEqual({result["reason"] for result in results}, {"timeout"})
        for result, seconds in zip(results[-3:], ("61.0", "11.1", "60.5")):
            self.assertIn(f"waiting {seconds} s", result["error"]["message"])

    def test_a_cut_stream_runs_none_of_its_calls(self):
        for protocol in PROTOCOLS:
            for ending, code in ("clean", "reply_cut"), ("drop", "connection_lost"):
                cut = Raw(render(protocol, {**WRITE, "stop": "cut"}), ending=ending)
                result, _ = self.play([cut, "Done."], protocol=protocol, status=1)
                self.assert_failed(result, code, "cut off")
                self.assertEqual(result["write_targets"], [])

    def test_a_turn_stopped_by_the_output_limit_is_not_completion(self):
        for protocol in PROTOCOLS:
            turns = [WRITE, {"text": "I was about to", "stop": "length"}]
            result, _ = self.play(turns, protocol=protocol, status=1)
            self.assertEqual(result["reason"], "failed")
            self.assert_tree({})

    def test_only_a_known_good_ending_is_completion(self):
        endings = {"openai": b'"stop"', "anthropic": b'"end_turn"'}
        for protocol, good in endings.items():
            for bad in b'"network_error"', b"null", b'"tool_calls"':
                last = Raw(render(protocol, "Half way.").replace(good, bad))
                result, _ = self.play([WRITE, last], protocol=protocol, status=1)
                self.assertEqual(result["reason"], "failed")
                self.assert_tree({})

    def test_a_child_that_gives_up_changes_nothing(self):
        give_up = {"calls": [{"tool": "give_up", "reason": "The schema is missing."}]}
        for protocol in PROTOCOLS:
            result, (first, _) = self.play([WRITE, give_up], protocol=protocol, status=1)
            self.assertEqual((result["outcome"], result["reason"]), ("rolled_back", "gave_up"))
            self.assertEqual(result["reply"], "The schema is missing.")
            self.assertIn("give_up", first.tool_names())
            self.assertIn("give_up", first.system)
            self.assert_tree({})

        delegate = {"tool": "delegate", "instruction": "write", "scope": {"write": ["a.txt"]}}
        _, requests = self.play([{"calls": [delegate]}, WRITE, give_up, "Nothing was needed."])
        self.assertRegex(requests[-1].tool_results()[0], "(?s)gave_up.*The schema is missing")
        self.assert_tree({})

    def test_a_server_that_falls_silent_is_given_up(self):
        self.configure(idle_timeout=1)
        started = Raw(render("openai", {"text": "so", "stop": "cut"}), ending="hang")
        result, _ = self.play([{"hang": True}, started], status=1)
        self.assert_failed(result, "server_silent", "sent nothing for 1 s")

    def test_a_signal_ends_the_wait_for_a_silent_server(self):
        server = ModelServer(self, [WRITE, {"hang": True}])
        run = self.start("run", "--json", "--scope", ".", *server.flags(), "go")
        server.wait_until_hanging()
        run.send_signal(signal.SIGTERM)
        self.assertEqual(json.loads(self.finish(run, 1).stdout)["reason"], "cancelled")
        self.assert_tree({})

    def test_an_unreachable_server_is_named(self):
        with socket.socket() as reserved:
            reserved.bind(("127.0.0.1", 0))
            origin = f"http://127.0.0.1:{reserved.getsockname()[1]}"
            result = self.run_child("--model", "openai/m", "--base-url", origin, status=1)
        self.assert_failed(result, "unreachable", f"cannot connect to {origin}")


class Script(ProviderTest):
    def script(self, turns):
        path = self.base / "script.json"
        path.write_text(turns if isinstance(turns, str) else json.dumps(turns))
        return ["--model", f"script/{path}"]

    def test_turns_are_played_in_order(self):
        first = {**WRITE, "usage": {"input_tokens": 7}, "delay_ms": 1}
        result = self.run_child(*self.script([first, "Done."]))
        self.assert_written(result)
        self.assertEqual(result["usage"]["input_tokens"], 7)

    def test_a_script_can_fail_run_out_repeat_and_hang(self):
        result = self.run_child(*self.script([WRITE, {"error": "on purpose"}]), status=1)
        self.assert_failed(result, "provider_error", "on purpose")
        result = self.run_child(*self.script([WRITE]), status=1)
        self.assert_failed(result, "script_ended", "no turn 2")
        result = self.run_child(*self.script([{**WRITE, "repeat": True}]), status=1)
        self.assertEqual((result["reason"], result["provider_requests"]), ("step_cap", 12))
        result = self.run_child(*self.script([{"hang": True}]), "--timeout", "1", status=1)
        self.assertEqual(result["reason"], "timeout")

    def test_a_wrong_script_is_refused_with_the_place(self):
        for turns, words in (
            ('["a",\n]', "line 2, column 1"),
            ({"text": "a"}, "an array of turns"),
            (["a", {"txt": "b"}], 'turn 2: unknown field "txt"'),
            ([{"calls": [{"path": "a"}]}], 'turn 1: "tool" is missing'),
        ):
            self.assert_refused(self.script(turns), "invalid_script", words)
        self.assert_refused(["--model", "script/absent.json"], "invalid_script", "absent.json")


@unittest.skipUnless(AIMOCK.exists() and shutil.which("node"), "needs `npm ci` in tests/")
class IndependentServer(ProviderTest):
    def start_aimock(self, fixtures):
        path = self.base / "fixtures.json"
        path.write_text(json.dumps({"fixtures": fixtures}))
        flags = ["-h", "127.0.0.1", "-p", "0", "-f", path, "--strict", "--chunk-size", "1"]
        server = self.start(AIMOCK, *flags, program="node", stderr=subprocess.STDOUT)
        for line in server.stdout:
            if found := re.search(rb"listening on (http://127\.0\.0\.1:\d+)", line):
                return found[1].decode()
        self.fail("aimock ended without listening")

    def test_each_protocol_does_the_job_against_aimock(self):
        arguments = json.dumps({"path": "a.txt", "content": "é😀\n"}, ensure_ascii=False)
        call = {"id": "call_1", "name": "write", "arguments": arguments}
        origin = self.start_aimock(
            [
                {"match": {"toolCallId": "call_1"}, "response": {"content": "Done."}},
                {"match": {"toolName": "write"}, "response": {"toolCalls": [call]}},
            ]
        )
        for protocol in PROTOCOLS:
            with self.subTest(protocol):
                flags = ["--model", f"{protocol}/mock", "--base-url", origin + "/v1"]
                self.assert_written(self.run_child(*flags))
