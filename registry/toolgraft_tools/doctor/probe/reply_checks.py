"""What is wrong with one reply."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from toolgraft._registry import Format
from toolgraft.grammar import CallIds
from toolgraft_tools.doctor.probe.leaks import Leak, is_reasoning_marker
from toolgraft_tools.doctor.probe.questions import PARAMETER, TOOL, Exchange
from toolgraft_tools.doctor.probe.reply import Call, Reply

Shown = Callable[[str], str]

# The name, and then the parameter beside punctuation, as no sentence has it.
_CALL_REMAINS = re.compile(
    rf"""{TOOL}[\s\S]{{0,80}}?(?:["'=>({{]{PARAMETER}["']?\s*[:=<>"]|\b{PARAMETER}["']?[:=]["'])"""
)
_MARKUP_TOKENS = 8
"""More than the tokens that frame reasoning and end a turn."""


class Fault(NamedTuple):
    code: str
    problem: str


def faults_in(
    exchange: Exchange,
    others: list[Exchange],
    leaks: list[Leak],
    format: Format | None,
    shown: Shown,
) -> Iterator[Fault]:
    reply = exchange.reply
    yield from (fault for leak in leaks for fault in _leaked(leak, reply))
    if not (reply.calls or reply.is_cut or any(map(_holds_call, leaks))):
        yield from _lost(exchange, others, has_leaks=bool(leaks))
    yield from _finish_reason(reply, shown)
    for call in reply.calls[: -1 if reply.is_cut else None]:
        yield from _function(call, shown)
    ids = format.tool_calls.ids if format and format.tool_calls else CallIds()
    yield from _ids(exchange, ids, shown)


def _holds_call(leak: Leak) -> bool:
    return leak.has_call or not all(map(is_reasoning_marker, leak.markers))


def _leaked(leak: Leak, reply: Reply) -> Iterator[Fault]:
    of_reasoning = [marker for marker in leak.markers if is_reasoning_marker(marker)]
    of_calls = [marker for marker in leak.markers if marker not in of_reasoning]
    if _holds_call(leak):
        markers = " ".join((of_calls or of_reasoning)[:3])
        what = f"Raw tool-call markers ({markers}) are" if markers else "A raw tool call is"
        lost = ", so the model made a call and the parser lost it" * (not reply.calls)
        yield Fault("leaked-call", f"{what} in the {leak.field}{lost * leak.has_call}")
    if of_reasoning:
        empty = ", and the reasoning is empty" * (not reply.reasoning)
        markers = " ".join(of_reasoning[:3])
        yield Fault(
            "leaked-reasoning", f"Raw reasoning markers ({markers}) are in the {leak.field}{empty}"
        )


def _lost(exchange: Exchange, others: list[Exchange], has_leaks: bool) -> Iterator[Fault]:
    """Signs that the model wrote more than this reply, which has no call, holds."""
    reply, question = exchange.reply, exchange.question
    answer = reply.content.strip()
    wrote_nothing = not reply.reasoning and reply.tokens in range(_MARKUP_TOKENS)
    is_mute = not (answer or has_leaks or wrote_nothing)
    signs = {
        "finish_reason is tool_calls, but there is none": reply.finish_reason == "tool_calls",
        f"its name and arguments are text in the {'content' if answer else 'reasoning'}": (
            _CALL_REMAINS.search(answer or reply.reasoning)
        ),
        "the reply has no answer, and the other mode has a call": is_mute
        and any(other.question is question and other.reply.calls for other in others),
        "usage counts more tokens than the reply can hold": reply.missing_tokens > _MARKUP_TOKENS,
    }
    if question.tool_choice == "auto" and (sign := next(filter(signs.get, signs), None)):
        yield Fault("lost-call", f"The model made a call and the parser lost it: {sign}")
    elif question.tool_choice != "none" and is_mute:
        only = ", only reasoning" if reply.reasoning.strip() else ""
        yield Fault("no-answer", f"The reply has neither an answer nor a call{only}")


def _finish_reason(reply: Reply, shown: Shown) -> Iterator[Fault]:
    found = reply.finish_reason
    if found is None:
        yield Fault("finish-reason", "The reply ends with no finish_reason")
    elif reply.calls and found not in ("tool_calls", "length"):
        yield Fault("finish-reason", f"A reply with a call has finish_reason {shown(found)}")
    elif found not in ("tool_calls", "length", "stop"):
        yield Fault("finish-reason", f"The reply ends with finish_reason {shown(found)}")


def _function(call: Call, shown: Shown) -> Iterator[Fault]:
    if call.name != TOOL:
        yield Fault("call-name", f"The call names '{shown(call.name)}', but the tool is {TOOL}")
    if not call.is_text:
        yield Fault("call-arguments", "The arguments are a JSON value, not a string of JSON")
    elif (values := call.values) is None:
        yield Fault("call-arguments", f"The arguments '{shown(call.arguments)}' are no JSON object")
    elif not values:
        yield Fault("call-arguments", f"The arguments are empty, though {PARAMETER} is required")


def _ids(exchange: Exchange, ids: CallIds, shown: Shown) -> Iterator[Fault]:
    earlier = {call.id for call in exchange.earlier.calls} if exchange.earlier else set()
    seen = set()
    # An id with no random part is one that the model writes, and reads again on later turns.
    native = ids.others.format(name=TOOL, number="\0", random="\1")
    form = ids.well_formed if "\1" in native else r"\d+".join(map(re.escape, native.split("\0")))
    for call in exchange.reply.calls:
        if not call.id:
            yield Fault("call-ids", "A call has no id")
        elif call.id in earlier:
            yield Fault("call-ids", f"The id {shown(call.id)} of the first turn is given again")
        elif call.id in seen:
            yield Fault("call-ids", f"Two calls share the id {shown(call.id)}")
        elif call.name == TOOL and not re.fullmatch(form, call.id):
            usual = ids.others.format(name=TOOL, number=0, random="a1b2c3d4" * 4)
            yield Fault("foreign-ids", f"A call's id is {shown(call.id)}, and not like {usual}")
        seen.add(call.id)
