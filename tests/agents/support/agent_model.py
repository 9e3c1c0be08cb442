"""The scripted model of model_server.py, as other vendors' agents need it.

    model.turns += [{"calls": [{"tool": "Bash", "command": "true"}]}, "Done."]
    model.requests[-1].text

Beyond what ModelServer does:

- It speaks Gemini's protocol too.
- For OpenAI's responses, a call may have a "namespace", and one with "raw_input" is a custom tool
  call. "arguments" holds a call's arguments where one of them is itself named "tool".
- A request that offers no tools, as for a session's title, takes no turn, and goes into `asides`.
- `sub_agents` maps a prompt to the turns of the sub-agent that is given it.
- A turn with "without": N lacks its last N events, as if the server had closed the stream early.
- `failure`, once set to an error(), is the answer to every request.
"""

import json

from support.model_server import ModelServer, Raw, Request, event_stream, render

_ERRORS = {
    400: ("invalid_request_error", "INVALID_ARGUMENT"),
    401: ("authentication_error", "UNAUTHENTICATED"),
    429: ("rate_limit_error", "RESOURCE_EXHAUSTED"),
}
_JSON = {"Content-Type": "application/json"}


def error(status, message, headers=None, **fields):
    """An error response that all the protocols can read. `fields` go into its "error"."""
    kind, name = _ERRORS.get(status, ("api_error", "INTERNAL"))
    details = {"type": kind, "status": name, "code": status, "message": message, **fields}
    body = json.dumps({"type": "error", "error": details}).encode()
    return Raw(body, status, {**_JSON, "x-should-retry": "false", **(headers or {})})


def _strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, (dict, list)):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _strings(member)


def _text(value):
    return "\n".join(_strings(value))


def _tools(listed, prefix=""):
    for tool in listed:
        if members := tool.get("functionDeclarations"):
            yield from _tools(members)
        elif tool.get("type") == "namespace":
            yield from _tools(tool["tools"], tool["name"] + ".")
        else:
            yield prefix + (tool.get("name") or tool.get("type", "")), tool


class AgentRequest(Request):
    @property
    def protocol(self):
        return "gemini" if self.path.startswith("/v1beta/") else super().protocol

    @property
    def messages(self):
        return self.body.get("contents") or super().messages

    @property
    def text(self):
        """Every string of the conversation, a line each."""
        return _text(self.messages)

    @property
    def tools(self):
        """The tools on offer by name; one in a namespace is NAMESPACE.NAME."""
        added = [tool for item in self.body.get("input", []) for tool in item.get("tools", [])]
        return dict(_tools([*(self.body.get("tools") or []), *added]))

    def tool_names(self):
        return list(self.tools)

    def tool_results(self):
        results = []
        for message in self.messages:
            if message.get("type", "").endswith("_call_output"):
                results.append(message["output"])
            for part in message.get("parts") or message.get("content") or []:
                if isinstance(part, dict) and part.get("type") == "tool_result":
                    results.append(part.get("content"))
                elif isinstance(part, dict) and "functionResponse" in part:
                    results.append(part["functionResponse"]["response"])
        return [_text(result) for result in results]


def _arguments(call):
    own = {key: value for key, value in call.items() if key not in ("tool", "namespace")}
    return call.get("arguments", own)


def _gemini_stream(turn, number, usage):
    parts = [{"text": turn["text"]}] if turn.get("text") else []
    for call in turn.get("calls", []):
        parts.append({"functionCall": {"name": call["tool"], "args": _arguments(call)}})
    counts = {
        "promptTokenCount": usage["input_tokens"],
        "candidatesTokenCount": usage["output_tokens"],
        "totalTokenCount": usage["input_tokens"] + usage["output_tokens"],
    }
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
    if turn.get("without"):
        del candidate["finishReason"]
        return event_stream({"candidates": [candidate], "usageMetadata": counts}, {})
    return event_stream({"candidates": [candidate], "usageMetadata": counts})


def _responses_stream(turn, number, usage):
    content = [{"type": "output_text", "text": turn.get("text")}]
    message = {"type": "message", "id": f"msg_{number}", "role": "assistant", "content": content}
    items = [message] if turn.get("text") else []
    for index, call in enumerate(turn.get("calls", [])):
        item = {"call_id": f"call_{number}_{index}", "name": call["tool"]}
        if "namespace" in call:
            item["namespace"] = call["namespace"]
        if "raw_input" in call:
            item.update(type="custom_tool_call", input=call["raw_input"])
        else:
            item.update(type="function_call", arguments=json.dumps(_arguments(call)))
        items.append(item)
    response = {"id": f"resp_{number}"}
    usage = {**usage, "total_tokens": usage["input_tokens"] + usage["output_tokens"]}
    return event_stream(
        {"type": "response.created", "response": response},
        *({"type": "response.output_item.done", "item": item} for item in items),
        {"type": "response.completed", "response": {**response, "usage": usage}},
    )


def _anthropic_stream(turn, number, usage):
    """render()'s events, with the names and the message's fields that the vendors' SDKs want."""
    calls = [
        {"tool": call["tool"], "raw_arguments": json.dumps(_arguments(call))}
        for call in turn.get("calls", [])
    ]
    frames = render("anthropic", {**turn, "calls": calls}, number).split(b"\n\n")[:-1]
    events = [json.loads(frame.removeprefix(b"data: ")) for frame in frames]
    events[0]["message"].update(
        id=f"msg_{number}", type="message", role="assistant", model="scripted", content=[]
    )
    return b"".join(f"event: {event['type']}\n".encode() + event_stream(event) for event in events)


_STREAMS = {
    "anthropic": _anthropic_stream,
    "gemini": _gemini_stream,
    "openai-responses": _responses_stream,
}


class AgentModel(ModelServer):
    def __init__(self, test):
        super().__init__(test, [])
        self.asides = []
        self.sub_agents = {}
        self.failure = None

    def _turns_for(self, request):
        """A sub-agent's prompt is in its parent's conversation too, but only within a call."""
        said = _text(
            [
                part
                for message in request.messages
                if message.get("role") not in ("assistant", "model")
                and not message.get("type", "").endswith(("_call", "_call_output"))
                for part in _said(message)
            ]
        )
        return next((turns for key, turns in self.sub_agents.items() if key in said), self.turns)

    def _take(self, request):
        if request.protocol not in _STREAMS or "count" in request.path:
            return error(404, "no such path")
        (self.requests if request.tools else self.asides).append(request)
        if self.failure:
            return self.failure
        if not request.tools:
            return "Scripted."
        turns = self._turns_for(request)
        if not turns:
            return error(400, "the scripted model has no more turns")
        return turns[0] if isinstance(turns[0], dict) and turns[0].get("repeat") else turns.pop(0)

    def _play(self, request):
        request = AgentRequest(request.path, request.headers, request.body)
        with self._lock:
            turn = self._take(request)
            number = len(self.requests) + len(self.asides)
        if callable(turn):
            turn = turn(request)
        if isinstance(turn, Raw):
            return turn
        turn = {"text": turn} if isinstance(turn, str) else turn
        if turn.get("hang"):
            return Raw(status=None, ending="hang")
        usage = {"input_tokens": 10, "output_tokens": 5, **turn.get("usage", {})}
        body = _STREAMS[request.protocol](turn, number, usage)
        if turn.get("without"):
            frames = body.split(b"\n\n")[: -1 - turn["without"]]
            body = b"".join(frame + b"\n\n" for frame in frames)
        if ":generateContent" in request.path:
            return Raw(body.removeprefix(b"data: "), headers=_JSON)
        return Raw(body, headers={"Content-Type": "text/event-stream"})


def _said(message):
    parts = message.get("parts") or message.get("content") or []
    if isinstance(parts, str):
        return [parts]
    return [part.get("text") or part.get("encrypted_content") for part in parts]
