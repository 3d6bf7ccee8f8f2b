"""Shadow mode: the stock parsers answer, and toolgraft counts where it would have differed.

On the event loop, an adapter only collects the model's text and the engine's answer. They are
parsed and compared in the background, after the response has been sent.
"""

import json
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from typing import Any

from toolgraft._events import Message, ToolCall
from toolgraft._registry import installed
from toolgraft.adapter._background import in_background
from toolgraft.adapter._capture import save_case
from toolgraft.adapter._metrics import count_calls, counter
from toolgraft.adapter._settings import settings
from toolgraft.adapter._thinking import Prompt, thinking_from_prompt
from toolgraft.adapter._tokenizer import decode_output
from toolgraft.adapter._truncation import is_cut
from toolgraft.grammar import Stream

Output = tuple[str, list[int], str | None, str | int | None]
"""A choice's text and ids, its finish reason, and the stop string or token that ended it."""


def compare_in_shadow(
    request: Any,
    tokenizer: Any,
    prompt: Prompt,
    prior_calls: int,
    outputs: dict[int, Output],
    answer: list[Any],
) -> None:
    """`request` is a chat request, and `answer` the response or its chunks, as objects or SSE."""
    format = installed().format(settings().shadow or "")
    # In these, the engine's answer is not a parse of the model's own format.
    hides_reasoning = not all(
        getattr(request, f"{x}_reasoning", True) for x in ("include", "separate")
    )
    if hides_reasoning or request.tool_choice not in ("auto", "none", None):
        return
    tools = (request.tools or ()) if request.tool_choice != "none" else ()
    options = {
        "tools": [tool.model_dump() for tool in tools],
        "thinking": "off",
        "prior_calls": prior_calls,
    }
    if format.reasoning:
        continued = request.continue_final_message
        options["thinking"] = thinking_from_prompt(format.reasoning, tokenizer, prompt, continued)
    is_as_written = request.skip_special_tokens is False and getattr(tokenizer, "is_fast", False)
    most_calls = 1 if getattr(request, "parallel_tool_calls", True) is False else None
    for index, (text, ids, reason, stop) in outputs.items():
        if reason in ("stop", "length"):
            # A graft would keep markers that stock decoding drops. Ids run past a stop string.
            if ids and not is_as_written and not isinstance(stop, str):
                has_stop_token = reason == "stop" and stop in (None, ids[-1])
                text = decode_output(tokenizer, ids[:-1] if has_stop_token else ids)
            cut = is_cut(reason, stop, format.tool_calls, tokenizer)
            in_background(
                partial(_compare, format.name, text, cut, options, most_calls, answer, index)
            )


def _compare(
    name: str,
    text: str,
    cut: bool,
    options: Any,
    most_calls: int | None,
    answer: list[Any],
    index: int,
) -> None:
    format = installed().format(name)
    modes: dict[str, Any] = {"hold": "whole", "invalid_calls": settings().invalid_calls}
    modes["verbatim"] = not options["tools"]  # with no tools, an engine leaves calls as text
    stream = Stream(format.reasoning, format.tool_calls, **options, **modes)
    ours = Message.from_events(stream.feed(text) + stream.finish(cut))
    theirs = _message(answer, index)
    # Any parser may have streamed the start of a call that was cut, and no client can run it.
    our_calls, their_calls = (
        [call for call in each.tool_calls if not cut or (call.arguments and _decoded(call))]
        for each in (ours, theirs)
    )
    pairs = list(zip(our_calls[:most_calls], their_calls, strict=False))
    has_native_ids = format.tool_calls and "{random" not in format.tool_calls.ids.others
    differs = {
        "tool_calls": len(our_calls[:most_calls]) != len(their_calls)
        or any(a.name != b.name for a, b in pairs),
        "arguments": any(_decoded(a) != _decoded(b) for a, b in pairs if a.name == b.name),
        "ids": has_native_ids and any(a.id != b.id for a, b in pairs),
        "reasoning": (ours.reasoning or "").strip() != (theirs.reasoning or "").strip(),
        "content": (ours.content or "").strip() != (theirs.content or "").strip(),
    }
    kinds, outcomes = [kind for kind, does in differs.items() if does], stream._writer.outcomes
    for kind in kinds:
        counter("shadow_differences", kind).inc()
    count_calls(name, outcomes)
    labels = kinds or [each for each in ("invalid", "repaired") if each in outcomes]
    if labels and (folder := settings().capture):
        save_case(folder, "-".join(labels), name, text, cut, **options)
    counter("responses", name).inc()


def _decoded(call: ToolCall) -> str | None:
    """Equal for arguments that differ only in spelling, and for any that are not JSON."""
    try:
        return json.dumps(json.loads(call.arguments or "{}"), sort_keys=True)
    except ValueError:
        return None


def _message(answer: Iterable[Any], index: int) -> Message:
    reasoning, content = "", ""
    calls: dict[int, dict[str, str]] = defaultdict(lambda: defaultdict(str))
    for chunk in answer:
        lines = chunk.split("\n") if isinstance(chunk, str) else []
        events = [json.loads(line[5:]) for line in lines if line.startswith("data: {")]
        for event in events if lines else [chunk.model_dump()]:
            for choice in (each for each in event.get("choices", ()) if each["index"] == index):
                part = choice.get("delta") or choice.get("message") or {}
                reasoning += part.get("reasoning") or part.get("reasoning_content") or ""
                content += part.get("content") or ""
                for position, call in enumerate(part.get("tool_calls") or ()):
                    total = calls[call["index"] if "delta" in choice else position]
                    total["id"] = total["id"] or call.get("id") or ""
                    for key in ("name", "arguments"):
                        total[key] += (call.get("function") or {}).get(key) or ""
    return Message(
        reasoning, content, [ToolCall(c["id"], c["name"], c["arguments"]) for c in calls.values()]
    )
