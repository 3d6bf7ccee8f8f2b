"""Checks one reply for leaked markup, and for other signs of a missing or buggy parser."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from toolgraft._registry import Format, installed
from toolgraft.grammar import CallIds
from toolgraft.grammar._markers import Markers
from toolgraft_tools.doctor.probe.chat import PARAMETER, TOOL, TOOLS, Call, Exchange, Reply
from toolgraft_tools.identify import guess

Shown = Callable[[str], str]

# The tool's name, then its parameter next to punctuation that a sentence would not have.
_CALL_AS_TEXT = re.compile(
    rf"""{TOOL}[\s\S]{{0,80}}?(?:["'=>({{]{PARAMETER}["']?\s*[:=<>"]|\b{PARAMETER}["']?[:=]["'])"""
)
_MARKUP_TOKENS = 8
"""An upper bound on the special tokens that frame reasoning and end a turn."""


@dataclass(frozen=True)
class Leak:
    field: str
    text: str
    markers: list[str]
    has_call: bool
    """Whether some format parses a call to the probe's tool from the text."""


def leaks_in(reply: Reply) -> list[Leak]:
    """Find leaked markup. The probe's questions give a model no reason to quote a marker.

    A model may still mention one while it reasons, so the reasoning counts only if it begins with
    a marker or the response has nothing else.
    """
    texts, registry = {"content": reply.content}, installed()
    known = guess.distinctive_markers(*registry.reasoning.values(), *registry.tool_calls.values())
    any_marker = Markers(known).whole
    has_only_reasoning = not (reply.content.strip() or reply.calls or reply.is_cut)
    if has_only_reasoning or any_marker.match(reply.reasoning.lstrip()):
        texts["reasoning"] = reply.reasoning
    found = []
    for field, text in texts.items():
        markers = list(dict.fromkeys(any_marker.findall(text)))
        has_call = any(guess.count_calls(text, each.name, TOOL, TOOLS) for each in registry.formats)
        if set(markers) - _ambiguous_markers() or has_call:
            found.append(Leak(field, text, markers, has_call))
    return found


def is_reasoning_marker(marker: str) -> bool:
    return marker in guess.distinctive_markers(*installed().reasoning.values())


@cache
def _ambiguous_markers() -> set[str]:
    """Return the markers that other models write as plain text, and so prove nothing alone."""
    found: set[str] = set()
    for detector in installed().reasoning.values():
        found.update(closer for closer in detector.any_tags.closers if closer[0].isalpha())
        if not detector.reserved:
            found.update(marker for tags in detector.answer for marker in tags.markers)
    return found


class Symptom(NamedTuple):
    """A problem in one reply. Symptoms with the same code are merged into one finding."""

    code: str
    problem: str


def symptoms_in(
    exchange: Exchange,
    others: list[Exchange],
    leaks: list[Leak],
    format: Format | None,
    shown: Shown,
) -> Iterator[Symptom]:
    reply = exchange.reply
    yield from (symptom for leak in leaks for symptom in _leaked(leak, reply))
    if not (reply.calls or reply.is_cut or any(map(_holds_call, leaks))):
        yield from _lost(exchange, others, has_leaks=bool(leaks))
    yield from _finish_reason(reply, shown)
    # If the reply was truncated, its last call is expected to be incomplete.
    for call in reply.calls[: -1 if reply.is_cut else None]:
        yield from _function(call, shown)
    ids = format.tool_calls.ids if format and format.tool_calls else CallIds()
    yield from _ids(exchange, ids, shown)


def _holds_call(leak: Leak) -> bool:
    return leak.has_call or not all(map(is_reasoning_marker, leak.markers))


def _leaked(leak: Leak, reply: Reply) -> Iterator[Symptom]:
    reasoning_markers = [marker for marker in leak.markers if is_reasoning_marker(marker)]
    call_markers = [marker for marker in leak.markers if marker not in reasoning_markers]
    if _holds_call(leak):
        markers = " ".join((call_markers or reasoning_markers)[:3])
        what = f"Raw tool-call markers ({markers}) are" if markers else "A raw tool call is"
        lost = ", so the model made a call and the parser lost it" * (not reply.calls)
        yield Symptom("leaked-call", f"{what} in the {leak.field}{lost * leak.has_call}")
    if reasoning_markers:
        empty = ", and the reasoning is empty" * (not reply.reasoning)
        what = f"Raw reasoning markers ({' '.join(reasoning_markers[:3])})"
        yield Symptom("leaked-reasoning", f"{what} are in the {leak.field}{empty}")


def _lost(exchange: Exchange, others: list[Exchange], has_leaks: bool) -> Iterator[Symptom]:
    """For a reply with no call, look for signs that the model wrote more than it contains."""
    reply, question = exchange.reply, exchange.question
    answer = reply.content.strip()
    wrote_nothing = not reply.reasoning and reply.tokens in range(_MARKUP_TOKENS)
    is_empty = not (answer or has_leaks or wrote_nothing)
    signs = {
        "finish_reason is tool_calls, but there is no call": reply.finish_reason == "tool_calls",
        f"its name and arguments are text in the {'content' if answer else 'reasoning'}": (
            _CALL_AS_TEXT.search(answer or reply.reasoning)
        ),
        "the reply has no answer, and the other streaming mode has a call": is_empty
        and any(other.question is question and other.reply.calls for other in others),
        "usage counts more tokens than the reply can hold": reply.missing_tokens > _MARKUP_TOKENS,
    }
    if question.tool_choice == "auto" and (sign := next(filter(signs.get, signs), None)):
        yield Symptom("lost-call", f"The model made a call and the parser lost it: {sign}")
    elif question.tool_choice != "none" and is_empty:
        only = ", only reasoning" if reply.reasoning.strip() else ""
        yield Symptom("no-answer", f"The reply has neither an answer nor a call{only}")


def _finish_reason(reply: Reply, shown: Shown) -> Iterator[Symptom]:
    found = reply.finish_reason
    if found is None:
        yield Symptom("finish-reason", "The reply ends with no finish_reason")
    elif reply.calls and found not in ("tool_calls", "length"):
        yield Symptom("finish-reason", f"A reply with a call has finish_reason {shown(found)}")
    elif found not in ("tool_calls", "length", "stop"):
        yield Symptom("finish-reason", f"The reply ends with finish_reason {shown(found)}")


def _function(call: Call, shown: Shown) -> Iterator[Symptom]:
    if call.name != TOOL:
        yield Symptom("call-name", f"The call names '{shown(call.name)}', but the tool is {TOOL}")
    if not call.is_text:
        yield Symptom("call-arguments", "The arguments are a JSON value, not a string of JSON")
    elif (values := call.values) is None:
        problem = f"The arguments '{shown(call.arguments)}' are not a JSON object"
        yield Symptom("call-arguments", problem)
    elif not values:
        yield Symptom("call-arguments", f"The arguments are empty, though {PARAMETER} is required")


def _ids(exchange: Exchange, ids: CallIds, shown: Shown) -> Iterator[Symptom]:
    earlier = {call.id for call in exchange.earlier.calls} if exchange.earlier else set()
    seen = set()
    # An id with no random part is one that the model writes itself and reads on later turns, so it
    # must have exactly that form.
    native = ids.others.format(name=TOOL, number="\0", random="\1")
    form = ids.well_formed if "\1" in native else r"\d+".join(map(re.escape, native.split("\0")))
    for call in exchange.reply.calls:
        if not call.id:
            yield Symptom("call-ids", "A call has no id")
        elif call.id in earlier:
            yield Symptom("call-ids", f"The id {shown(call.id)} from the first turn is reused")
        elif call.id in seen:
            yield Symptom("call-ids", f"Two calls share the id {shown(call.id)}")
        elif call.name == TOOL and not re.fullmatch(form, call.id):
            usual = ids.others.format(name=TOOL, number=0, random="a1b2c3d4" * 4)
            problem = f"A call's id is {shown(call.id)}, but should be like {usual}"
            yield Symptom("foreign-ids", problem)
        seen.add(call.id)
