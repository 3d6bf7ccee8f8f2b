"""Turns a raw completion into a chat completion, whole or chunk by chunk. It does no I/O."""

import json
from json.encoder import encode_basestring_ascii as quote
from typing import Any

from toolgraft import CallArguments, CallEnd, CallStart, Content, Event, Message, Reasoning
from toolgraft_tools.proxy.choice import Choice, Reading
from toolgraft_tools.proxy.errors import Refusal, unreadable
from toolgraft_tools.proxy.request import Json
from toolgraft_tools.proxy.upstream import broken_off, encode

DONE = b"data: [DONE]\n\n"
_UNREADABLE = (ValueError, KeyError, TypeError, AttributeError)
_decode = json.JSONDecoder().decode


def whole_reply(reading: Reading, raw: Json) -> Json:
    reply: Json = raw | _head(raw, "chat.completion") | {"choices": []}
    try:
        for each in raw["choices"]:
            choice = Choice(reading)
            parsed = Message.from_events(choice.finish(each))
            message = {"role": "assistant", "content": parsed.content}
            message |= dict.fromkeys(reading.routes.reasoning_fields, parsed.reasoning)
            if parsed.tool_calls:
                message["tool_calls"] = parsed.to_openai()["tool_calls"]
            _add(reply, reading, each, {"message": message, "finish_reason": choice.reason})
    except _UNREADABLE as error:
        raise unreadable("a completion of an unknown form") from error
    return reply


class StreamedReply:
    """Takes the bytes of the upstream's event stream, and returns those for the client."""

    def __init__(self, reading: Reading) -> None:
        self.error: Exception | None = None
        """What ends the stream, once the bytes before it have been sent."""
        self._reading, self._rest, self._is_done = reading, b"", False
        self._choices: dict[int, Choice] = {}
        self._head: Json = {}
        self._prefix = ""

    def feed(self, data: bytes) -> bytes:
        *lines, self._rest = (self._rest + data).split(b"\n")
        sent = ""
        try:
            for line in lines:
                if line.startswith(b"data:"):
                    sent += self._event(line[5:].decode())
        except Refusal as error:
            self.error = error
        except _UNREADABLE:
            self.error = unreadable("a chunk of an unknown form")
        return sent.encode()

    def finish(self) -> bytes:
        """A stream is complete only if every choice has said why it ended."""
        finished = sum(choice.reason is not None for choice in self._choices.values())
        expected = max(len(self._choices), self._reading.request.body.get("n") or 1)
        if not self._is_done or finished < expected:
            raise broken_off()
        return DONE

    def _event(self, data: str) -> str:
        if data.strip() == "[DONE]":
            self._is_done = True
            return ""
        raw = _decode(data)
        if (choices := raw.get("choices")) is None:  # the upstream's own error
            raise Refusal(500, [], encode(raw if "error" in raw else {"error": raw}))
        if len(choices) != 1 or raw.get("usage"):
            return self._chunk(raw)
        each = choices[0]
        choice = self._choices.get(index := each["index"])
        if choice is None or each.get("finish_reason") or each.get("logprobs"):
            return self._chunk(raw)
        if each.get("token_ids"):
            return self._chunk(raw)
        # Nearly every chunk gets here: it has only text, and it is not the first or the last.
        if not (events := choice.feed(each["text"])):
            return ""
        delta = self._delta_text(choice, events)
        return f'{self._prefix}{index},"delta":{delta},"finish_reason":null}}]}}\n\n'

    def _delta_text(self, choice: Choice, events: list[Event]) -> str:
        if len(events) == 1:
            event = events[0]
            if type(event) is Content:
                return f'{{"content":{quote(event.text)}}}'
            if (
                type(event) is Reasoning
                and len(names := self._reading.routes.reasoning_fields) == 1
            ):
                return f'{{"{names[0]}":{quote(event.text)}}}'
            if type(event) is CallArguments:
                function = f'{{"arguments":{quote(event.text)}}}'
                return f'{{"tool_calls":[{{"index":{event.index},"function":{function}}}]}}'
        choice.note_calls(events)
        return encode(self._delta(events)).decode()

    def _chunk(self, raw: Json) -> str:
        if not self._head:
            self._head = _head(raw, "chat.completion.chunk")
            self._prefix = f'data: {encode(self._head).decode()[:-1]},"choices":[{{"index":'
        chunk: Json = raw | self._head | {"choices": []}
        sent = ""
        for each in raw["choices"]:
            if (choice := self._choices.get(index := each["index"])) is None:
                choice = self._choices[index] = Choice(self._reading)
                role = '"delta":{"role":"assistant","content":""},"finish_reason":null'
                sent += f"{self._prefix}{index},{role}}}]}}\n\n"
            if choice.reason is not None:  # it only adds fields, such as hidden states
                _add(chunk, self._reading, each, {"delta": {}, "finish_reason": None})
                continue
            events = choice.finish(each) if each.get("finish_reason") else choice.feed(each["text"])
            choice.note_calls(events)
            ours = {"delta": self._delta(events), "finish_reason": choice.reason}
            _add(chunk, self._reading, each, ours)
        return f"{sent}data: {encode(chunk).decode()}\n\n"

    def _delta(self, events: list[Event]) -> Json:
        delta: Json = {}
        for event in events:
            if isinstance(event, CallStart):
                call = {"index": event.index, "id": event.id, "type": "function"}
                call["function"] = {"name": event.name, "arguments": ""}
                delta.setdefault("tool_calls", []).append(call)
            elif isinstance(event, CallArguments):
                calls = delta.setdefault("tool_calls", [])
                if not calls or calls[-1]["index"] != event.index:
                    calls.append({"index": event.index, "function": {"arguments": ""}})
                calls[-1]["function"]["arguments"] += event.text
            elif not isinstance(event, CallEnd):
                is_content = isinstance(event, Content)
                for name in ("content",) if is_content else self._reading.routes.reasoning_fields:
                    delta[name] = delta.get(name, "") + event.text
        return delta


def _head(raw: Json, kind: str) -> Json:
    id = str(raw.get("id", ""))
    id = f"chat{id}" if id.startswith("cmpl-") else id
    return {"id": id, "object": kind, "created": raw.get("created"), "model": raw.get("model")}


def _add(reply: Json, reading: Reading, raw: Json, ours: Json) -> None:
    """Add a choice. It keeps the raw one's other fields, whether or not we know them."""
    choice = {name: value for name, value in raw.items() if name != "text"}
    for name in reading.routes.response_fields:
        if (value := choice.pop(name, None)) is not None:
            reply[name] = value
    logprobs = _logprobs(raw.get("logprobs"), reading.request.top_logprobs)
    reply["choices"].append(choice | ours | {"logprobs": logprobs})


def _logprobs(raw: Json | None, top: int | None) -> Json | None:
    """A raw route adds the sampled token to the likeliest ones. A negative `top` asks for all."""
    if not raw or top is None:
        return None
    if (content := raw.get("content")) is None:  # otherwise they have the chat form already
        others = raw.get("top_logprobs") or [None] * len(raw["tokens"])
        content = [
            _entry(token, value) | {"top_logprobs": [_entry(*x) for x in (rivals or {}).items()]}
            for token, value, rivals in zip(
                raw["tokens"], raw["token_logprobs"], others, strict=True
            )
        ]
    for entry in content:
        ranked = sorted(entry["top_logprobs"], key=lambda each: -each["logprob"])
        entry["top_logprobs"] = ranked[:top] if top >= 0 else ranked
    return {"content": content}


def _entry(token: str, logprob: Any) -> Json:
    return {"token": token, "logprob": logprob, "bytes": list(token.encode(errors="replace"))}
