"""Compares everything that the two servers did with a request that stock handled correctly.

A difference is a bug in toolgraft unless one of the tests in `EXPECTED` accepts it.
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
_TAG = "grammar.structural_tag"
_RANDOM_ID = re.compile(r"(?:call_|chatcmpl-tool-)\w+")


@dataclass(frozen=True)
class Divergence:
    case: str
    mode: str
    field: str
    stock: Any
    toolgraft: Any
    expected: str | None
    """Its name in `EXPECTED`, or None if it is unexpected."""


@dataclass(frozen=True)
class _Pair:
    field: str
    stock: Any
    ours: Any
    our_side: Exchange
    is_streamed: bool
    has_own_tag: bool = False  # a structural tag, where stock has none


def _is_whitespace(pair: _Pair) -> bool:
    if pair.field.rpartition(".")[2] not in _TEXTS:
        return False
    stock, ours = pair.stock or "", pair.ours or ""
    return bool(stock.strip() == ours.strip()) and ours in pair.our_side.text


def _is_json_layout(pair: _Pair) -> bool:
    if not pair.field.endswith(".arguments"):
        return False
    try:
        return json.dumps(json.loads(pair.stock)) == json.dumps(json.loads(pair.ours))
    except (TypeError, ValueError):
        return False


def _is_better_id(pair: _Pair) -> bool:
    """Stock's id may be random where the model wrote one, or its format has a style for ids."""
    if not re.search(r"tool_calls\.\d+\.id$", pair.field) or None in (pair.stock, pair.ours):
        return False
    return pair.stock not in pair.our_side.text and pair.ours != "random"


def _counts_calls(pair: _Pair) -> bool:
    return pair.field.endswith(f"message.tool_calls.{pair.ours}.index")


def _keeps_markers(pair: _Pair) -> bool:
    return pair.field in ("sampling.skip_special_tokens", "sampling.spaces_between_special_tokens")


def _has_more_logprobs(pair: _Pair) -> bool:
    steps = pair.our_side.trace.steps if pair.our_side.trace else []
    return pair.field == "logprobs" and len(pair.stock or ()) < len(pair.ours or ()) == len(steps)


def _counts_reasoning(pair: _Pair) -> bool:
    """Ours must count the reasoning's tokens, with or without the whitespace around it."""
    reasoning = re.escape((pair.our_side.reply.reasoning or "").strip())
    found = reasoning and re.search(rf"\s*({reasoning})\s*", pair.our_side.text)
    if not (pair.field.endswith("reasoning_tokens") and found and pair.our_side.trace):
        return False
    ends = [len(step.text) for step in pair.our_side.trace.steps]
    least, most = (
        sum(start < end and before < stop for before, end in pairwise([0, *ends]))
        for start, stop in (found.span(1), found.span())
    )
    return bool(least <= (pair.ours or 0) <= most)


def _counts_chunks(pair: _Pair) -> bool:
    """This counter counts chunks, and two correct parsers can split a stream differently."""
    is_counted = any("parser" in name for name in pair.our_side.counters)
    is_counter = pair.field.startswith("metrics.") and "parser" in pair.field
    return pair.is_streamed and is_counter and is_counted


def _masks_sooner(pair: _Pair) -> bool:
    """A model that may skip reasoning must start with the reasoning opener or the answer."""
    if pair.field != "masks" or not pair.our_side.trace:
        return False
    reasoning, steps = (pair.our_side.reply.reasoning or "").strip(), pair.our_side.trace.steps
    start = pair.our_side.text.find(reasoning) if reasoning else len(pair.our_side.text)
    rows = zip(pair.stock, pair.ours, steps, strict=True)
    return all(
        stock == ours or (ours and len(step.text) <= start and (reasoning or not stock))
        for stock, ours, step in rows
    )


def _lets_it_think(pair: _Pair) -> bool:
    """Stock applied the grammar from the first token, so the model could not reason."""
    has_reasoning = bool(pair.our_side.reply.reasoning)
    return pair.field == "text" and has_reasoning and bool(pair.ours.endswith(pair.stock))


def _has_native_grammar(pair: _Pair) -> bool:
    """Stock forced the call as bare JSON, or not at all. Our answer is still judged by itself."""
    return pair.has_own_tag and (pair.field in ("text", "masks") or pair.field[:8] == "grammar.")


EXPECTED: dict[str, Callable[[_Pair], bool]] = {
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
    "native-grammar": _has_native_grammar,
}


def divergences(case: str, mode: str, stock: Exchange, ours: Exchange) -> Iterator[Divergence]:
    is_streamed = len(ours.chunks) > 1
    theirs, mine = _observed(stock), _observed(ours)
    has_own_tag = bool(mine.get(_TAG)) and not theirs.get(_TAG)
    if theirs.get("tokens") != mine.get("tokens"):  # then everything derived from them differs too
        theirs, mine = ({**_given(side), "text": side.text} for side in (stock, ours))
    for field in dict.fromkeys([*theirs, *mine]):
        pair = _Pair(field, theirs.get(field), mine.get(field), ours, is_streamed, has_own_tag)
        if pair.stock != pair.ours:
            expected = next((name for name, test in EXPECTED.items() if test(pair)), None)
            yield Divergence(case, mode, field, pair.stock, pair.ours, expected)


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
    """Everything to compare, by field name. Values that differ in every run are normalized."""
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
