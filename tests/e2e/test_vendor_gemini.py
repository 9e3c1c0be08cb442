"""How a run of Gemini CLI ended. A scripted stand-in prints and records as version 0.72.0 does."""

import json
import sys

from support.harness import ProjectTest

# It writes src/b, leaves $RECORD as its record of responses, and claims success.
STAND_IN = """
import json, os, subprocess, sys
server = json.load(open(".gemini/settings.json"))["mcpServers"]["subtx-child"]
relay = subprocess.Popen([server["command"], *server["args"]], stdin=-1, stdout=-1, bufsize=0)
for method, params in (
    ("initialize", {"protocolVersion": "2025-06-18"}),
    ("tools/list", {}),
    ("tools/call", {"name": "write", "arguments": {"path": "src/b", "content": "b"}}),
):
    request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    relay.stdin.write(json.dumps(request).encode() + b"\\n")
    relay.stdout.readline()
if os.environ["RECORD"]:
    with open(sys.argv[sys.argv.index("--record-responses") + 1], "w") as record:
        record.write(os.environ["RECORD"])
print('{"type":"message","role":"assistant","content":"Next I will","delta":true}')
print('{"type":"result","status":"success","stats":{"input_tokens":20,"output_tokens":10}}')
"""


def chunk(part, **ending):
    return {"candidates": [{"content": {"role": "model", "parts": [part]}, **ending}]}


def line(response, method="generateContentStream"):
    return json.dumps({"method": method, "response": response}, separators=(",", ":")) + "\n"


TEXT = {"text": "Next I will"}
CALL = line([chunk({"functionCall": {"name": "mcp_subtx-child_write"}}, finishReason="STOP")])
ASIDE = line(chunk(TEXT, finishReason="STOP"), "generateContent")
WHOLE = line([chunk({"text": "\0\ud83d"}), chunk(TEXT, finishReason="STOP"), {"usageMetadata": {}}])


class Ending(ProjectTest):
    def setUp(self):
        super().setUp()
        self.write(self.home / ".gemini/gemini", f"#!{sys.executable} -IS{STAND_IN}", 0o755)
        self.env["PATH"] = f"{self.home}/.gemini:{self.env['PATH']}"

    def child(self, record, outcome):
        self.env["RECORD"] = record
        words = "run", "--model", "cli/gemini", "--scope", "src", "go"
        result = self.subtx_json(*words, status=None)
        if result["error"] and result["error"]["code"] == "agent_unconfined":
            self.skipTest("it needs Landlock")
        self.assertEqual((result["outcome"], result["tool_names"]), (outcome, ["write"]))
        return result

    def test_a_reply_that_the_model_ended_commits(self):
        self.child(CALL + WHOLE + ASIDE, "committed")
        self.assert_file("src/b", "b")

    def test_any_other_ending_takes_the_work_back(self):
        for record, code in (
            (CALL + line([chunk(TEXT)]) + ASIDE, "agent_failed"),
            (WHOLE + line([]), "agent_failed"),
            (WHOLE + WHOLE[:-5], "agent_failed"),
            (CALL, "agent_failed"),
            ("", "agent_failed"),
            (line([chunk(TEXT, finishReason="OTHER")]), "agent_failed"),
            (line([chunk(TEXT, finishReason="MAX_TOKENS")]), "output_limit"),
            (line([chunk(TEXT, finishReason="SAFETY")]), "model_refused"),
        ):
            with self.subTest(record):
                self.assertEqual(self.child(record, "rolled_back")["error"]["code"], code)
                self.assert_absent("src/b")
