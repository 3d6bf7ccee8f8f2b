"""Finds the formats that parse a template's sample calls back, and the closest among them."""

import json
import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from toolgraft._api import parse, render
from toolgraft._events import Message
from toolgraft._registry import Format, installed
from toolgraft_tools.identify.conversations import (
    ANSWER,
    SAMPLES,
    THOUGHT,
    TOOLS,
    Sample,
    Transcript,
)
from toolgraft_tools.identify.guess import missing_answer_tags
from toolgraft_tools.identify.turns import MARKER, after_question, candidate_turns

_PIECE = re.compile(rf"{MARKER.pattern}|\w+|\S|\n")
# The distance ignores spaces, but two formats may differ only in a space after a marker.
_SPACED_MARK = re.compile(f"(?:{MARKER.pattern}) ")


class RoundTrip(NamedTuple):
    sample: Sample
    turn: str
    formats: list[str]
    """Every format that parses the turn back."""
    closest: list[str]
    marked: bool
    """Whether the calls have any marker."""


def round_trip(transcripts: Sequence[Transcript], template: str = "") -> RoundTrip | None:
    """Try each sample in turn. `template` may have tags that no rendered turn shows."""
    formats = [each for each in installed().formats if each.tool_calls]
    for number, sample in enumerate(SAMPLES):
        tried = set()
        for transcript in transcripts:
            candidates = tuple(candidate_turns(transcript.calls[number].text, transcript))
            if candidates in tried:
                continue
            tried.add(candidates)
            turns = _parsed_by(formats, candidates, sample)
            if not turns:
                continue
            turn = min(turns.values(), key=len)
            ranks = {each: _rank(each, sample, turn, transcript, template) for each in turns}
            closest = [each for each in turns if ranks[each] == min(ranks.values())]
            names = [each.name for each in turns], [each.name for each in closest]
            return RoundTrip(sample, turn, *names, marked=_has_opener(closest[0], turn))
    return None


def _has_opener(format: Format, turn: str) -> bool:
    assert format.tool_calls is not None
    channels = format.tool_calls.channels
    openers = (*format.tool_calls.openers, *(channels.markers if channels else ()))
    return any(opener in turn for opener in openers)


def _parsed_by(
    formats: Sequence[Format], candidates: Sequence[tuple[str, str]], sample: Sample
) -> dict[Format, str]:
    """Formats repair each other's syntax, so repairs count only if no format parses it cleanly."""
    for may_repair in (False, True):
        turns = {f: turn for f in formats if (turn := _parsed(f, candidates, sample, may_repair))}
        if turns:
            break
    return turns


def _parsed(
    format: Format, candidates: Sequence[tuple[str, str]], sample: Sample, may_repair: bool
) -> str | None:
    """Return the first candidate turn that parses to exactly the sample's calls."""
    assert format.tool_calls is not None
    for prompt, turn in candidates:
        if (may_repair or "" not in format.tool_calls.bare) and not _has_opener(format, turn):
            continue
        for before in (prompt, None):
            message = parse(turn, format.name, tools=TOOLS, prompt=before)
            if not may_repair and any(call.repaired for call in message.tool_calls):
                continue
            calls = [(call.name, json.loads(call.arguments)) for call in message.tool_calls]
            leftover = (message.reasoning or "") + (message.content or "")
            if _canonical(calls) == _canonical(sample.calls) and not leftover.strip():
                return turn
    return None


def _canonical(calls: object) -> str:
    """Compare as JSON, because Python considers 1 and True equal."""
    return json.dumps(calls, sort_keys=True)


def _rank(
    format: Format, sample: Sample, turn: str, transcript: Transcript, template: str
) -> tuple[int, ...]:
    """Rank a format, lower being closer: by the calls' markers and text, then by the answer."""
    calls = render(Message(tool_calls=sample.tool_calls), format.name)
    with_reasoning = after_question(transcript.with_reasoning.text or transcript.answer.text)
    thought = THOUGHT if format.reasoning and THOUGHT in with_reasoning else None
    answer = render(Message(thought, ANSWER), format.name)
    usual = set(MARKER.findall(calls)) & set(MARKER.findall(turn))
    unshared = set(MARKER.findall(answer)) ^ set(MARKER.findall(with_reasoning))
    spaced = set(_SPACED_MARK.findall(calls)) ^ set(_SPACED_MARK.findall(turn))
    return (
        -len(usual),
        len(spaced),
        _distance(calls, turn),
        bool(missing_answer_tags(format, template)),
        len(unshared),
        _distance(answer, with_reasoning),
    )


def _distance(one: str, other: str) -> int:
    """Count the markers, words, symbols and line breaks that only one of the texts has."""
    a, b = _PIECE.findall(one), _PIECE.findall(other)
    blocks = SequenceMatcher(None, a, b, autojunk=False).get_matching_blocks()
    return len(a) + len(b) - 2 * sum(block.size for block in blocks)
