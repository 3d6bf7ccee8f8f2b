"""Merges the chunks of a streamed chat completion into one response, as OpenAI clients do.

A non-streaming response is handled as a stream of one chunk. The input is parsed JSON from a
server that may be broken, so a value of an unexpected type never raises an exception.
"""

from collections.abc import Iterable
from typing import Any

Json = dict[str, Any]

REASONING_KEYS = ("reasoning_content", "reasoning")
_CONCATENATED = ("content", *REASONING_KEYS, "name", "arguments")
_EMPTY: tuple[object, ...] = (None, "", [])


def accumulate(chunks: Iterable[Json], *, join_ids: bool = False) -> Json:
    """Returns every field that the server sent, including unknown ones, less the empty ones.

    Text and logprobs are concatenated, and for other fields the last value wins. `choices` and
    `tool_calls` become dicts whose keys are the items' indexes, as strings.

    Clients disagree about a tool call's id that is sent more than once. Many keep the first. The
    OpenAI SDK concatenates them, and so does `join_ids`.
    """

    def merge(total: Json, part: Json, parent: str) -> None:
        for key, value in part.items():
            earlier = total.get(key)
            if key == "content" and parent in ("delta", "message"):
                value = _content_text(value)
            # In a non-streaming message, clients treat empty content differently from null.
            if value in _EMPTY and (parent, key, value) != ("message", "content", ""):
                continue
            if key in ("choices", "tool_calls"):
                for position, item in enumerate(objects_in(value)):
                    index = position if parent == "message" else item.get("index", position)
                    merge(total.setdefault(key, {}).setdefault(str(index), {}), item, key)
            elif isinstance(value, dict) and (key not in total or isinstance(earlier, dict)):
                merge(total.setdefault(key, {}), value, key)
            elif earlier is None:
                total[key] = value
            elif key in _CONCATENATED or (join_ids and (parent, key) == ("tool_calls", "id")):
                total[key] = _concatenated(earlier, value)
            elif key != "id":
                total[key] = value

    response: Json = {}
    for chunk in chunks:
        merge(response, chunk, "")
    return response


def first_choice(response: Json) -> Json:
    """Of an accumulated response. It is empty if the server sent no choice."""
    return as_object(next(iter(response.get("choices", {}).values()), None))


def tool_calls_of(message: Json) -> list[tuple[Json, Json]]:
    """Each tool call of an accumulated `message` or `delta`, with its `function`."""
    calls = as_object(message.get("tool_calls")).values()
    return [(call, as_object(call.get("function"))) for call in calls]


def _content_text(content: object) -> str | None:
    if isinstance(content, list):  # a list of content parts
        return "".join(as_text(part.get("text")) for part in objects_in(content))
    return content if isinstance(content, str) else None


def _concatenated(earlier: Any, value: Any) -> Any:
    if type(earlier) is type(value) and isinstance(value, str | list):
        return earlier + value
    # Keep the piece that is not text, so that the caller can report it.
    return value if isinstance(earlier, str) else earlier


def objects_in(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def as_object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def as_text(value: object) -> str:
    return value if isinstance(value, str) else ""
