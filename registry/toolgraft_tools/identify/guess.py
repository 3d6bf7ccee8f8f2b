"""Guesses a format from markers: in a chat template, in a tokenizer, or in a model's raw output.

Every guess works the same way. Each installed format is either ruled out or given a rank, and the
formats that no other format outranks are returned. Only the ranking depends on the source:

    source          a format is ruled out if           and is otherwise ranked by
    chat template   one of its call markers is absent  how much of its markup is there
    added tokens    its call opener is not a token     the set of its markers that are tokens
    model output    it explains nothing in the output  the calls it parses, then the markers found

A template can be required to show every marker. Output cannot, because a server may already have
removed some of them.
"""

import re
from collections.abc import Callable, Collection, Sequence
from functools import cache
from typing import Any, NamedTuple

from toolgraft._api import parse, render
from toolgraft._events import Message
from toolgraft._registry import Format, installed
from toolgraft.grammar import ReasoningDetector, ToolCallDetector, ToolList
from toolgraft.grammar._markers import Markers
from toolgraft_tools.identify.conversations import ANSWER, KEY, NAME, ONE_STRING, VALUE
from toolgraft_tools.identify.turns import MARKER

_SAMPLE_WORD = re.compile(f"{NAME}|{KEY}|{VALUE}")
_BODY_START = r"""\s*(\{\s*\\?["']|\[\s*\{|<(?!/))"""
"""The start of a JSON object, a list of objects or an XML element."""

Guesses = dict[str, list[str]]
"""The best formats by name, each with those of its markers that were found."""
_Match = tuple[Any, list[str]] | None
"""A rank and the markers found, or None if the format is ruled out."""


class _CallMarkup(NamedTuple):
    """How a format writes one tool call."""

    example: str
    openers: list[str]
    markers: list[str]
    answer_tags: list[str]


def _best(match: Callable[[Format], _Match]) -> Guesses:
    """Return the formats that no other outranks. A rank that is a set outranks its subsets."""
    matches = {each.name: found for each in installed().formats if (found := match(each))}
    ranks = [rank for rank, _ in matches.values()]
    return {
        name: markers
        for name, (rank, markers) in matches.items()
        if not any(rank < other for other in ranks)
    }


def from_template(text: str, *, needs_example: bool = False) -> Guesses:
    """Guess from a template's source or output. With `needs_example`, it must show a call."""
    text = text.replace("\\n", "\n")

    def match(format: Format) -> _Match:
        call = _call_markup(format)
        if not (call and all(marker in text for marker in call.markers)):
            return None
        # Formats share openers, so an example with another kind of body rules this one out.
        shown, expected = (_body_starts(call.openers[-1:], each) for each in (text, call.example))
        if (shown or needs_example) and not shown & expected:
            return None
        answer_tags = sum(1 if tag in text else -1 for tag in call.answer_tags)
        verbatim = sum(piece in text for piece in _SAMPLE_WORD.split(call.example))
        return (bool(call.openers), len(call.markers), answer_tags, verbatim), call.markers

    return _best(match)


def from_tokens(tokens: Collection[str]) -> Guesses:
    """Guess from a tokenizer's added tokens. Only the opener must be one: other markers vary."""

    def match(format: Format) -> _Match:
        if not (call := _call_markup(format)):
            return None
        needed = MARKER.findall(call.openers[0]) if call.openers else call.markers
        found = [marker for marker in call.markers if marker in tokens]
        return (set(found), found) if needed and all(each in tokens for each in needed) else None

    return _best(match)


def from_reasoning_tags(text: str) -> Guesses:
    """Guess among the formats that have reasoning but no tool calls."""

    def match(format: Format) -> _Match:
        tags = [] if format.tool_calls else reasoning_tags(format, text)
        return (0, tags) if tags else None

    return _best(match)


def from_output(texts: Sequence[str], tool: str, tools: ToolList) -> list[str]:
    """Guess from unparsed output in which the model may have called `tool`; likeliest first."""

    def match(format: Format) -> _Match:
        own = Markers(distinctive_markers(format.reasoning, format.tool_calls)).whole
        found = [marker for text in texts for marker in own.findall(text)]
        calls = sum(count_calls(text, format.name, tool, tools) for text in texts)
        return ((calls, len("".join(found))), found) if calls or found else None

    def likelihood(name: str) -> tuple[int, int]:
        # Formats also parse each other's syntax, so prefer one that writes the calls this way.
        verbatim = sum(
            render(Message(tool_calls=parse(text, name, tools=tools).tool_calls), name) in text
            for text in texts
            if count_calls(text, name, tool, tools)
        )
        return verbatim, len(installed().families(name))

    return sorted(_best(match), key=likelihood, reverse=True)


def count_calls(text: str, format: str, tool: str, tools: ToolList) -> int:
    calls = parse(text, format, tools=tools).tool_calls if tool in text else []
    return sum(call.name == tool for call in calls)


def distinctive_markers(*detectors: ReasoningDetector | ToolCallDetector | None) -> set[str]:
    """Return the detectors' markers, except those that also occur in ordinary text."""
    markers: set[str] = set()
    for detector in filter(None, detectors):
        phrases = {tag for tags in detector.answer for tag in tags.openers if tag[0].isalpha()}
        markers |= set(detector.markers) - set(getattr(detector, "bare", ())) - phrases
    return {marker for marker in markers if re.search(r"\w", marker) or len(marker) > 4}


def missing_answer_tags(format: Format, text: str) -> list[str]:
    """Return the format's answer tags if all that the text has of it is a shared call opener.

    Unrelated models use the same opener, so the opener alone does not identify the format.
    """
    if not (ours := format.tool_calls) or reasoning_tags(format, text):
        return []
    detectors = installed().tool_calls.values()
    others = {opener for each in detectors if each is not ours for opener in each.openers}
    tags = [tag for each in ours.answer for tag in each.markers]
    return tags if ours.call.open in others and not any(tag in text for tag in tags) else []


def reasoning_tags(format: Format, text: str) -> list[str]:
    tags = format.reasoning.any_tags.markers if format.reasoning else ()
    return [tag for tag in tags if tag in text]


@cache
def _call_markup(format: Format) -> _CallMarkup | None:
    if not (detector := format.tool_calls):
        return None
    # Some formats omit their markers at the start of the answer, so put the call after content.
    message = Message(None, ANSWER if "" in detector.bare else None, ONE_STRING.tool_calls)
    example = render(message, format.name).removeprefix(ANSWER)
    answer_tags = [tag for tags in detector.answer for tag in (tags.open, tags.close)]
    openers = [*filter(None, (detector.outer.open, detector.call.open))]
    others = (
        marker
        for marker in MARKER.findall(example)
        if not _SAMPLE_WORD.search(marker) and marker not in "".join(answer_tags)
    )
    markers = [*dict.fromkeys([*openers, *others])]
    return _CallMarkup(example, openers, markers, answer_tags) if markers else None


def _body_starts(openers: list[str], text: str) -> set[str]:
    return {body[0] for each in openers for body in re.findall(re.escape(each) + _BODY_START, text)}
