"""A scripted model on loopback that speaks all three protocols and records what it is asked.

    server = ModelServer(self, [{"calls": [{"tool": "list"}]}, "Done."])
    self.subtx("run", *server.flags(), "look around")
    server.requests[1].tool_results()

Each request takes the next turn. A turn is one of:

- a string or a dict, as in the `script` provider's file: text, calls, usage, stop, hang, repeat;
- a Raw, which is sent as it is;
- a function of the Request that returns a turn. It runs while the program waits for its reply, so
  it can look at the project, change it, or block.

So that a test need not script a read before each write, a write over a file that the conversation
has not named yet is given the file's hash as `if_hash`. With `"if_hash": None` it goes without.
A nested child gets the hash of what its parents wrote, which only their draft has.
"""

import contextlib
import dataclasses
import hashlib
import http.server
import json
import threading

from support.harness import PATIENCE_S

PATHS = {
    "openai": "/v1/chat/completions",
    "openai-responses": "/v1/responses",
    "anthropic": "/v1/messages",
}
PROTOCOLS = tuple(PATHS)


@dataclasses.dataclass
class Raw:
    """A response. `ending` is "clean", "drop" (hang up) or "hang". Status None sends nothing."""

    body: bytes = b""
    status: int | None = 200
    headers: dict = dataclasses.field(default_factory=dict)
    ending: str = "clean"


def http_error(status, message, headers=None, **fields):
    """An error response that asks for no wait before a retry, unless `headers` are given."""
    body = json.dumps({"error": {"message": message, **fields}}).encode()
    return Raw(body, status, {"retry-after-ms": "0"} if headers is None else headers)


@dataclasses.dataclass
class Request:
    path: str
    headers: dict
    body: dict

    @property
    def protocol(self):
        return next((name for name in PATHS if self.path.startswith(PATHS[name])), None)

    @property
    def messages(self):
        return self.body.get("messages") or self.body["input"]

    @property
    def system(self):
        return (
            self.body.get("system") or self.body.get("instructions") or self.messages[0]["content"]
        )

    def tool_names(self):
        return [tool.get("function", tool)["name"] for tool in self.body.get("tools", [])]

    def tool_results(self):
        """The text of every tool result in the conversation, oldest first."""
        results = []
        for message in self.messages:
            if message.get("type") == "function_call_output":
                results.append(message["output"])
            elif message.get("role") == "tool":
                results.append(message["content"])
            elif message.get("role") == "user" and isinstance(message["content"], list):
                results += [block["content"] for block in message["content"]]
        return results


def event_stream(*events):
    """Frames events; a string stands for itself."""
    texts = (event if isinstance(event, str) else json.dumps(event) for event in events)
    return "".join(f"data: {text}\n\n" for text in texts).encode()


def _halves(text):
    return text[: len(text) // 2], text[len(text) // 2:]


def _chat_events(text, calls, usage, stop):
    def chunk(delta, reason=None):
        return {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}

    yield from (chunk({"content": half}) for half in _halves(text))
    for index, (call_id, name, arguments) in enumerate(calls):
        yield chunk({"tool_calls": [{"index": index, "id": call_id, "function": {"name": name}}]})
        for half in _halves(arguments):
            yield chunk({"tool_calls": [{"index": index, "function": {"arguments": half}}]})
    if stop != "cut":
        reasons = {"length": "length", "refusal": "content_filter"}
        yield chunk({}, reasons.get(stop, "tool_calls" if calls else "stop"))
        yield {
            "choices": [],
            "usage": {
                "prompt_tokens": usage["input_tokens"],
                "completion_tokens": usage["output_tokens"],
            },
        }
        yield "[DONE]"


def _responses_events(text, calls, usage, stop):
    content = [{"type": "output_text", "text": text}]
    items = [{"type": "message", "role": "assistant", "content": content}] if text else []
    items += [
        {"type": "function_call", "call_id": call_id, "name": name, "arguments": arguments}
        for call_id, name, arguments in calls
    ]
    yield {"type": "response.created"}
    yield from ({"type": "response.output_item.done", "item": item} for item in items)
    if stop == "end":
        yield {"type": "response.completed", "response": {"usage": usage}}
    elif stop != "cut":
        details = {"reason": "max_output_tokens" if stop == "length" else "content_filter"}
        response = {"usage": usage, "incomplete_details": details}
        yield {"type": "response.incomplete", "response": response}


def _anthropic_events(text, calls, usage, stop):
    blocks = [({"type": "text", "text": ""}, "text_delta", "text", text)] if text else []
    for call_id, name, arguments in calls:
        start = {"type": "tool_use", "id": call_id, "name": name, "input": {}}
        blocks.append((start, "input_json_delta", "partial_json", arguments))
    yield {"type": "message_start", "message": {"usage": {**usage, "output_tokens": 1}}}
    for index, (start, kind, key, content) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": start}
        for half in _halves(content):
            delta = {"type": kind, key: half}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    if stop != "cut":
        reasons = {"length": "max_tokens", "refusal": "refusal", "pause": "pause_turn"}
        reason = reasons.get(stop, "tool_use" if calls else "end_turn")
        yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
        yield {"type": "message_stop"}


def render(protocol, turn, number=1):
    """The event stream for a turn that is a string or a dict. `number` goes into the calls' ids."""
    turn = {"text": turn} if isinstance(turn, str) else turn
    calls = []
    for index, call in enumerate(turn.get("calls", [])):
        arguments = json.dumps({key: value for key, value in call.items() if key != "tool"})
        calls.append((f"call_{number}_{index}", call["tool"], call.get("raw_arguments", arguments)))
    usage = {"input_tokens": 10, "output_tokens": 5, **turn.get("usage", {})}
    events = dict(zip(PROTOCOLS, (_chat_events, _responses_events, _anthropic_events)))[protocol]
    return event_stream(*events(turn.get("text", ""), calls, usage, turn.get("stop", "end")))


def _digest(content):
    return hashlib.blake2b(content, digest_size=32).hexdigest()


def _with_hashes(turn, request, root, drafted):
    """`drafted` has the hashes of what the family has written, and is kept up to date."""
    named = json.dumps(request.messages).replace('\\"', '"')
    calls = []
    for call in turn["calls"]:
        path = call.get("path") if call["tool"] == "write" else None
        if isinstance(path, str) and f'"path": "{path}"' not in named:
            with contextlib.suppress(OSError, ValueError):
                if path in drafted or (root / path).is_file():
                    digest = drafted.get(path) or _digest((root / path).read_bytes())
                    call = {"if_hash": digest, **call}
        if isinstance(path, str) and isinstance(call.get("content"), str):
            drafted[path] = _digest(call["content"].encode(errors="replace"))
        named += json.dumps({"path": call.get("path") or call.get("source")})
        calls.append(call)
    return {**turn, "calls": calls}


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        try:
            super().handle()
        except ConnectionError:
            pass  # The program was killed, or had read enough.

    def do_POST(self):
        size = int(self.headers["Content-Length"])
        body = self.rfile.read(size)
        if len(body) < size:
            raise ConnectionResetError
        headers = {name.lower(): value for name, value in self.headers.items()}
        reply = self.server.model.answer(self.path, headers, body)
        if reply.status is not None:
            self.send_response(reply.status)
            for name, value in {"Transfer-Encoding": "chunked", **reply.headers}.items():
                self.send_header(name, value)
            self.end_headers()
        if reply.body:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(reply.body), reply.body))
        if reply.ending == "clean":
            self.wfile.write(b"0\r\n\r\n")
            return
        self.close_connection = True
        if reply.ending == "hang":
            self.server.model.hanging.set()
            self.rfile.read(1)  # Returns when the program hangs up.


class ModelServer:
    """Serves `turns` until `test` ends. An exception in a turn's function fails the test."""

    def __init__(self, test, turns):
        self.turns = list(turns)
        self.requests = []
        self._test = test
        self.hanging = threading.Event()
        self._failures = []
        self._drafted = {}
        self._delegated = False
        self._lock = threading.Lock()
        self._server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.origin = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        test.addCleanup(self._stop)

    def flags(self, protocol="openai"):
        """The flags that point `subtx run` here."""
        base = self.origin if protocol == "anthropic" else self.origin + "/v1"
        return ["--model", f"{protocol}/scripted", "--base-url", base]

    def wait_until_hanging(self):
        """Returns once a turn that hangs has been reached."""
        if not self.hanging.wait(PATIENCE_S):
            raise AssertionError("the turn that hangs was never requested")

    def answer(self, path, headers, body):
        try:
            return self._play(Request(path, headers, json.loads(body.decode())))
        except Exception as failure:
            self._failures.append(failure)
            return http_error(400, f"the test's turn failed: {failure!r}")

    def _play(self, request):
        with self._lock:
            self.requests.append(request)
            number = len(self.requests)
            if request.protocol is None:
                return http_error(404, "no such path")
            if not self.turns:
                return http_error(400, "the scripted server has no more turns")
            turn = self.turns[0]
            if not (isinstance(turn, dict) and turn.get("repeat")):
                del self.turns[0]
        if callable(turn):
            turn = turn(request)
        if isinstance(turn, Raw):
            return turn
        if isinstance(turn, dict) and turn.get("hang"):
            return Raw(status=None, ending="hang")
        if isinstance(turn, dict) and "calls" in turn:
            if not self._delegated and not request.tool_results():
                self._drafted = {}
            self._delegated = any(call["tool"] == "delegate" for call in turn["calls"])
            turn = _with_hashes(turn, request, self._test.root, self._drafted)
        body = render(request.protocol, turn, number)
        return Raw(body, headers={"Content-Type": "text/event-stream"})

    def _stop(self):
        self._server.shutdown()
        self._server.server_close()
        if self._failures:
            raise self._failures[0]
