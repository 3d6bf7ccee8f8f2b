"""The fallback: which formats have their markers in a text, or among a tokenizer's tokens."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from toolgraft._api import render
from toolgraft._events import Message
from toolgraft._registry import Format, installed
from toolgraft_tools.identify.conversations import ANSWER, KEY, NAME, ONE_STRING, VALUE
from toolgraft_tools.identify.turns import MARK

_SAMPLE_WORD = re.compile(f"{NAME}|{KEY}|{VALUE}")
_BODY = r"""\s*(\{\s*\\?["']|\[\s*\{|<(?!/))"""
"""How an object, a list or an element begins."""


class Sighting(NamedTuple):
    format: str
    markers: list[str]


class _Markup(NamedTuple):
    format: str
    example: str
    openers: list[str]
    markers: list[str]
    around_answer: list[str]


def in_text(text: str, *, with_example: bool = False) -> list[Sighting]:
    """The best of the formats that have all their markers there.

    An example of a call that goes on otherwise than the format's rules the format out.
    """
    text = text.replace("\\n", "\n")
    ranked = []
    for markup in _markups():
        if not all(marker in text for marker in markup.markers):
            continue
        theirs, ours = (_bodies(markup.openers[-1:], each) for each in (text, markup.example))
        if (theirs or with_example) and not theirs & ours:
            continue
        absent = sum(marker not in text for marker in markup.around_answer)
        verbatim = sum(piece in text for piece in _SAMPLE_WORD.split(markup.example))
        answer = len(markup.around_answer) - 2 * absent
        rank = bool(markup.openers), len(markup.markers), answer, verbatim
        ranked.append((rank, Sighting(markup.format, markup.markers)))
    return [sighting for rank, sighting in ranked if rank == max(each[0] for each in ranked)]


def in_tokens(tokens: Collection[str]) -> list[Sighting]:
    """The formats whose calls open with such tokens, less those that explain fewer than another.

    A marker need not be a token, so one that is absent says nothing.
    """
    found = []
    for markup in _markups():
        needed = MARK.findall(markup.openers[0]) if markup.openers else markup.markers
        if needed and all(marker in tokens for marker in needed):
            present = [marker for marker in markup.markers if marker in tokens]
            found.append(Sighting(markup.format, present))
    return [a for a in found if not any(set(a.markers) < set(b.markers) for b in found)]


def missing_signature(format: Format, text: str) -> list[str]:
    """The tags around a format's answers, if the text has nothing of it but a common opener.

    Unrelated models have hit on the same opener, and it alone does not make them that format's.
    """
    if not (ours := format.tool_calls) or reasoning_tags(format, text):
        return []
    detectors = installed().tool_calls.values()
    others = {opener for each in detectors if each is not ours for opener in each.openers}
    tags = [tag for each in ours.answer for tag in each.markers]
    return tags if ours.call.open in others and not any(tag in text for tag in tags) else []


def reasoning_only(text: str) -> list[Sighting]:
    """The formats without calls whose tags are there."""
    return [
        Sighting(format.name, tags)
        for format in installed().formats
        if not format.tool_calls and (tags := reasoning_tags(format, text))
    ]


def reasoning_tags(format: Format, text: str) -> list[str]:
    tags = format.reasoning.any_tags.markers if format.reasoning else ()
    return [tag for tag in tags if tag in text]


def _markups() -> Iterator[_Markup]:
    for name, detector in installed().tool_calls.items():
        # After content, as some formats leave their markers out at the start.
        content = ANSWER if "" in detector.bare else None
        example = render(Message(None, content, ONE_STRING.tool_calls), name).removeprefix(ANSWER)
        around_answer = [tag for tags in detector.answer for tag in (tags.open, tags.close)]
        openers = [*filter(None, (detector.outer.open, detector.call.open))]
        marks = (
            mark
            for mark in MARK.findall(example)
            if not _SAMPLE_WORD.search(mark) and mark not in "".join(around_answer)
        )
        if markers := [*dict.fromkeys([*openers, *marks])]:
            yield _Markup(name, example, openers, markers, around_answer)


def _bodies(openers: list[str], text: str) -> set[str]:
    return {body[0] for each in openers for body in re.findall(re.escape(each) + _BODY, text)}
