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
from toolgraft_tools.identify.guess import missing_signature
from toolgraft_tools.identify.turns import MARK, cuts, reply

_PIECE = re.compile(rf"{MARK.pattern}|\w+|\S|\n")
# The distance is blind to spaces, and one after a marker may be all that two dialects differ in.
_SPACED_MARK = re.compile(f"(?:{MARK.pattern}) ")


class RoundTrip(NamedTuple):
    sample: Sample
    turn: str
    formats: list[str]
    """All that parse it back."""
    closest: list[str]
    marked: bool
    """Whether the calls have any marker."""


def round_trip(transcripts: Sequence[Transcript], template: str = "") -> RoundTrip | None:
    """`template` has the tags that the model is told of, which no sample turn may show."""
    formats = [each for each in installed().formats if each.tool_calls]
    for number, sample in enumerate(SAMPLES):
        tried = set()
        for transcript in transcripts:
            ways = tuple(cuts(transcript.calls[number].text, transcript))
            if ways in tried:
                continue
            tried.add(ways)
            turns = _parsed_by(formats, ways, sample)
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
    formats: Sequence[Format], ways: Sequence[tuple[str, str]], sample: Sample
) -> dict[Format, str]:
    """Formats repair each other's syntax, so a repair counts only if none does without."""
    for may_repair in (False, True):
        turns = {f: turn for f in formats if (turn := _parsed(f, ways, sample, may_repair))}
        if turns:
            break
    return turns


def _parsed(
    format: Format, ways: Sequence[tuple[str, str]], sample: Sample, may_repair: bool
) -> str | None:
    """The first of these turns that is the sample's calls, and nothing else."""
    assert format.tool_calls is not None
    for prompt, turn in ways:
        if (may_repair or "" not in format.tool_calls.bare) and not _has_opener(format, turn):
            continue
        for before in (prompt, None):
            message = parse(turn, format.name, tools=TOOLS, prompt=before)
            if not may_repair and any(call.repaired for call in message.tool_calls):
                continue
            calls = [(call.name, json.loads(call.arguments)) for call in message.tool_calls]
            leftover = (message.reasoning or "") + (message.content or "")
            if _exactly(calls) == _exactly(sample.calls) and not leftover.strip():
                return turn
    return None


def _exactly(calls: object) -> str:
    """Python takes 1 for True; JSON does not."""
    return json.dumps(calls, sort_keys=True)


def _rank(
    format: Format, sample: Sample, turn: str, transcript: Transcript, template: str
) -> tuple[int, ...]:
    """Lower is closer: by the calls' usual markers and their whole text, then by the rest."""
    calls = render(Message(tool_calls=sample.tool_calls), format.name)
    thoughtful = reply(transcript.thoughtful.text or transcript.answer.text)
    thought = THOUGHT if format.reasoning and THOUGHT in thoughtful else None
    answer = render(Message(thought, ANSWER), format.name)
    usual = set(MARK.findall(calls)) & set(MARK.findall(turn))
    unshared = set(MARK.findall(answer)) ^ set(MARK.findall(thoughtful))
    spaced = set(_SPACED_MARK.findall(calls)) ^ set(_SPACED_MARK.findall(turn))
    return (
        -len(usual),
        len(spaced),
        _distance(calls, turn),
        bool(missing_signature(format, template)),
        len(unshared),
        _distance(answer, thoughtful),
    )


def _distance(one: str, other: str) -> int:
    """How many markers, words, signs and line breaks only one of them has."""
    a, b = _PIECE.findall(one), _PIECE.findall(other)
    blocks = SequenceMatcher(None, a, b, autojunk=False).get_matching_blocks()
    return len(a) + len(b) - 2 * sum(block.size for block in blocks)
