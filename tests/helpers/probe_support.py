"""A small chat server for the probe's tests. A bug is simulated by changing a correct reply."""

import json

import toolgraft
from doctor_support import as_kimi, http_server
from toolgraft_tools.doctor.probe import probe

KIMI = "moonshotai/Kimi-K2.5"


def correct_choice(request):
    message = toolgraft.parse(as_kimi(request), model=KIMI).to_openai()
    return {**message, "finish_reason": "tool_calls" if message["tool_calls"] else "stop"}


def chat(change=lambda choice, request: None, models=({"id": KIMI},), seen=None):
    """`change` returns the fields that differ, or else a status and a body."""

    def respond(handler, request):
        if seen is not None:
            seen.append((handler.path, handler.headers["Authorization"], request))
        if request is None:
            return handler.answer({"data": list(models)})
        choice = correct_choice(request)
        changed = change(choice, request) or {}
        if isinstance(changed, tuple):
            return handler.answer(changed[1], changed[0])
        message = choice | changed
        end = {"finish_reason": message.pop("finish_reason")}
        usage = {"usage": message.pop("usage", None)}
        if not request["stream"]:
            return handler.answer({"choices": [{"message": message, **end}], **usage})
        chunks = [{"choices": [{"delta": delta}]} for delta in _deltas(message)]
        chunks += {"choices": [{"delta": {}, **end}]}, {"choices": [], **usage}
        events = [": ping", *(f"data: {json.dumps(chunk)}" for chunk in chunks), "data: [DONE]", ""]
        return handler.answer("\r\n\r\n".join(events).encode())

    return respond


def _deltas(message):
    for key in ("reasoning", "reasoning_content", "content"):
        text = message.get(key) or ""
        yield from ({key: text[at : at + 7]} for at in range(0, len(text), 7))
    for index, call in enumerate(message["tool_calls"] or ()):
        name, arguments = call["function"].values()
        yield {"tool_calls": [{"index": index, "id": call["id"], "function": {"name": name}}]}
        for piece in (arguments[:3], arguments[3:]) if isinstance(arguments, str) else [arguments]:
            yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}


def raw(text):
    """What a server with no parser makes of this text."""
    return {"content": text, "reasoning_content": None, "tool_calls": None, "finish_reason": "stop"}


def probed(respond, **options):
    with http_server(respond) as url:
        return probe(url, **options)


def codes(found):
    return [finding.code for finding in found.findings]
