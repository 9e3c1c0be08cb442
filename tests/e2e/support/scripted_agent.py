"""A scripted stand-in for Claude Code: it takes its flags, speaks MCP and prints its events.

$SCRIPTED_AGENT is a folder. Its `runs.json` has a list of actions for each start of the program,
and `run-N.json` gets what that start was given and answered. An action is a final reply, a list
of calls made together, or one of {"print": EVENT}, {"exit": STATUS, "errors": TEXT},
{"await": FILE} and {"hang": true}.
"""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

FOLDER = Path(os.environ["SCRIPTED_AGENT"])
NUMBER = len(list(FOLDER.glob("run-*.json")))


def flag(name):
    return sys.argv[sys.argv.index(name) + 1]


def show(event):
    print(json.dumps(event), flush=True)


def note(**facts):
    SEEN.update(facts)
    (FOLDER / "next").write_text(json.dumps(SEEN))
    (FOLDER / "next").rename(FOLDER / f"run-{NUMBER}.json")


def ask(*requests):
    for number, (method, params) in enumerate(requests):
        message = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
        RELAY.stdin.write(json.dumps(message).encode() + b"\n")
    RELAY.stdin.flush()
    lines = [RELAY.stdout.readline() for _ in requests]
    return [json.loads(line)["result"] for line in lines]


def begin_reply(number):
    usage = {"input_tokens": 60, "cache_read_input_tokens": 40, "output_tokens": 10}
    show({"type": "assistant", "message": {"id": f"m{number}", "usage": usage}})
    show({"type": "stream_event", "event": {"type": "message_delta", "usage": usage}})


def call(calls):
    requests = [("tools/call", {"name": each.pop("tool"), "arguments": each}) for each in calls]
    answers = [[each["isError"], each["content"][0]["text"]] for each in ask(*requests)]
    note(answers=SEEN["answers"] + answers)


def hang():
    stray = subprocess.Popen(["sleep", "1000"], start_new_session=True)
    note(hanging=[os.getpid(), RELAY.pid, stray.pid])
    signal.pause()


SEEN = {"answers": []}
SERVER = json.loads(flag("--mcp-config"))["mcpServers"]["subtx-child"]
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
RELAY = subprocess.Popen([SERVER["command"], *SERVER["args"]], **PIPES)
_, LISTED = ask(("initialize", {"protocolVersion": "2025-06-18"}), ("tools/list", {}))
note(
    words=sys.argv[1:],
    relay=SERVER["args"],
    input=sys.stdin.read(),
    system=Path(flag("--system-prompt-file")).read_text(),
    folder=os.getcwd(),
    files=os.listdir(),
    env=dict(os.environ),
    tools=[tool["name"] for tool in LISTED["tools"]],
)
for at, action in enumerate(json.loads((FOLDER / "runs.json").read_text())[NUMBER]):
    if isinstance(action, str):
        begin_reply(at)
        show({"type": "result", "is_error": False, "result": action})
    elif isinstance(action, list):
        begin_reply(at)
        call(action)
    elif "print" in action:
        show(action["print"])
    elif "await" in action:
        while not (FOLDER / action["await"]).exists():
            time.sleep(0.005)
    elif "exit" in action:
        sys.stderr.write(action.get("errors", ""))
        sys.exit(action["exit"])
    else:
        hang()
