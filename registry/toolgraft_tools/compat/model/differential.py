"""Compares all that the two servers did with one request, which stock got right.

A difference is a fault of toolgraft's unless it is one of `EXPECTED`.
"""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from toolgraft_tools.chat_replies import REASONING_KEYS, accumulate, first_choice, tool_calls_of
from toolgraft_tools.compat.model.traced_server import Exchange

_TEXTS = ("content", *REASONING_KEYS)
_RANDOM_ID = re.compile(r"(?:call_|chatcmpl-tool-)\w+")


@dataclass(frozen=True)
class Divergence:
    case: str
    mode: str
    field: str
    stock: Any
    toolgraft: Any
    expected: str | None
    """Its name in `EXPECTED`. None for a fault."""


@dataclass(frozen=True)
class _Seen:
    field: str
    stock: Any
    ours: Any
    our_side: Exchange
    is_streamed: bool


def _is_whitespace(seen: _Seen) -> bool:
    if seen.field.rpartition(".")[2] not in _TEXTS:
        return False
    stock, ours = seen.stock or "", seen.ours or ""
    return bool(stock.strip() == ours.strip()) and ours in seen.our_side.text


def _is_json_layout(seen: _Seen) -> bool:
    if not seen.field.endswith(".arguments"):
        return False
    try:
        return json.dumps(json.loads(seen.stock)) == json.dumps(json.loads(seen.ours))
    except (TypeError, ValueError):
        return False


def _is_better_id(seen: _Seen) -> bool:
    """Random ids are alike by now. Stock's may be random where the model or its format has one."""
    if not re.search(r"tool_calls\.\d+\.id$", seen.field) or None in (seen.stock, seen.ours):
        return False
    return seen.stock not in seen.our_side.text and seen.ours != "random"


def _counts_calls(seen: _Seen) -> bool:
    return seen.field.endswith(f"message.tool_calls.{seen.ours}.index")


def _keeps_markers(seen: _Seen) -> bool:
    return seen.field in ("sampling.skip_special_tokens", "sampling.spaces_between_special_tokens")


def _has_more_logprobs(seen: _Seen) -> bool:
    steps = seen.our_side.trace.steps if seen.our_side.trace else []
    return seen.field == "logprobs" and len(seen.stock or ()) < len(seen.ours or ()) == len(steps)


def _counts_reasoning(seen: _Seen) -> bool:
    """Ours must be the count of the tokens that wrote it, with or without the spaces around it."""
    reasoning = re.escape((seen.our_side.reply.reasoning or "").strip())
    found = reasoning and re.search(rf"\s*({reasoning})\s*", seen.our_side.text)
    if not (seen.field.endswith("reasoning_tokens") and found and seen.our_side.trace):
        return False
    ends = [len(step.text) for step in seen.our_side.trace.steps]
    least, most = (
        sum(start < end and before < stop for before, end in pairwise([0, *ends]))
        for start, stop in (found.span(1), found.span())
    )
    return bool(least <= (seen.ours or 0) <= most)


def _counts_chunks(seen: _Seen) -> bool:
    """Such a counter goes by the chunk, and two right parsers cut a stream differently."""
    is_counted = any("parser" in name for name in seen.our_side.counters)
    is_counter = seen.field.startswith("metrics.") and "parser" in seen.field
    return seen.is_streamed and is_counter and is_counted


def _masks_sooner(seen: _Seen) -> bool:
    """A model that may skip its reasoning is held to the opener or the answer from the start."""
    if seen.field != "masks" or not seen.our_side.trace:
        return False
    reasoning, steps = (seen.our_side.reply.reasoning or "").strip(), seen.our_side.trace.steps
    start = seen.our_side.text.find(reasoning) if reasoning else len(seen.our_side.text)
    rows = zip(seen.stock, seen.ours, steps, strict=True)
    return all(
        stock == ours or (ours and len(step.text) <= start and (reasoning or not stock))
        for stock, ours, step in rows
    )


def _lets_it_think(seen: _Seen) -> bool:
    """Stock's grammar began at once, and left the model no room for its reasoning."""
    has_reasoning = bool(seen.our_side.reply.reasoning)
    return seen.field == "text" and has_reasoning and bool(seen.ours.endswith(seen.stock))


EXPECTED: dict[str, Callable[[_Seen], bool]] = {
    "whitespace": _is_whitespace,
    "argument-layout": _is_json_layout,
    "call-ids": _is_better_id,
    "call-index": _counts_calls,
    "marker-decoding": _keeps_markers,
    "all-logprobs": _has_more_logprobs,
    "reasoning-tokens": _counts_reasoning,
    "chunk-counters": _counts_chunks,
    "earlier-mask": _masks_sooner,
    "reasoning-allowed": _lets_it_think,
}


def divergences(case: str, mode: str, stock: Exchange, ours: Exchange) -> Iterator[Divergence]:
    is_streamed = len(ours.chunks) > 1
    theirs, mine = _observed(stock), _observed(ours)
    if theirs.get("tokens") != mine.get("tokens"):  # all that follows from them differs too
        theirs, mine = ({**_given(side), "text": side.text} for side in (stock, ours))
    for field in dict.fromkeys([*theirs, *mine]):
        seen = _Seen(field, theirs.get(field), mine.get(field), ours, is_streamed)
        if seen.stock != seen.ours:
            expected = next((name for name, test in EXPECTED.items() if test(seen)), None)
            yield Divergence(case, mode, field, seen.stock, seen.ours, expected)


def _given(exchange: Exchange) -> dict[str, Any]:
    if exchange.trace is None:
        return {}
    given = exchange.trace.given
    return {
        "prompt": given.prompt,
        "prompt_ids": given.prompt_ids,
        **dict(_flat("sampling", given.sampling)),
        **{f"grammar.{name}": value for name, value in given.grammar.items()},
    }


def _observed(exchange: Exchange) -> dict[str, Any]:
    steps = exchange.trace.steps if exchange.trace else []
    response = accumulate(exchange.chunks)
    for unique in ("id", "created", "system_fingerprint"):
        response[unique] = unique in response
    choice = first_choice(response)
    logprobs = (choice.pop("logprobs", None) or {}).get("content")
    for call, _ in tool_calls_of(choice.get("delta") or choice.get("message", {})):
        if (id := call.get("id")) and id not in exchange.text and ":" not in id:
            call["id"] = "random" if _RANDOM_ID.fullmatch(id) else f"{len(id)} random characters"
    return {
        **_given(exchange),
        "tokens": [step.token for step in steps],
        "masks": [step.mask for step in steps],
        **{path: value for path, value in _flat("response", response) if value != ""},
        "logprobs": logprobs,
        **{f"metrics.{name}": value for name, value in exchange.counters.items()},
    }


def _flat(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _flat(f"{path}.{key}", inner)
    else:
        yield path, value
