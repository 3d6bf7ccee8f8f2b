"""Damages one marker of a good call, in each way that models do, and judges what comes back."""

import json
import random
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

import toolgraft
from toolgraft_tools.testing._wire import (
    Call,
    call_detector,
    check_splits,
    cut_at,
    tools_for,
    write,
)

Outcome = Literal["recovered", "leaked", "text", "wrong", "vanished"]
OUTCOMES: tuple[Outcome, ...] = ("recovered", "leaked", "text", "wrong", "vanished")

_MOOR: Call = ("moor_boat", {"berth": "East 4", "metres": 11, "note": "No rush"})
_TIDE: Call = ("read_tide", {"harbour": "Saltmere"})
_TOOLS = tools_for(_MOOR, _TIDE)
_KEYS = {*_MOOR[1], *_TIDE[1]}
_OUTPUTS = [((_MOOR,), None), ((_TIDE, _MOOR), "Looking.")]
# Tags with a field in them, such as a parameter's opener, are not among a format's markers.
_TAG = r"</?[^\s<>][^<>]{0,80}>"


class Mutant(NamedTuple):
    kind: str
    text: str
    calls: tuple[Call, ...]
    content: str | None


def mutants(format: str, seed: int = 0) -> Iterator[Mutant]:
    chance = random.Random(f"{seed} {format}")
    detector = call_detector(format)
    around_answer = {marker for tags in detector.answer for marker in tags.markers}
    known = sorted({*detector.markers, *filter(None, detector.bare)}, key=len, reverse=True)
    marker_pattern = re.compile("|".join([*map(re.escape, known), _TAG]))
    for calls, content in _OUTPUTS:
        text = write(format, *calls, content=content, thinking="off")
        start = text.index(content) if content else 0
        for found in marker_pattern.finditer(text, start):
            if found[0] not in around_answer and found[0].strip("</>") not in _KEYS:
                for kind, damaged in _damage(found[0], chance):
                    yield Mutant(
                        kind, text[: found.start()] + damaged + text[found.end() :], calls, content
                    )


def _damage(marker: str, chance: random.Random) -> Iterator[tuple[str, str]]:
    yield "doubled", marker * 2
    yield "dropped", ""
    if len(marker) < 3:
        return
    yield "cut", marker[: chance.choice([-1, chance.randrange(len(marker) // 2, len(marker))])]
    # Only the markup: a misspelt name or key is the model's own mistake, and comes back as it is.
    keys = [marker.index(key) for key in _KEYS if key in marker]
    markup = re.match(r'[^="]*', marker[: min(keys, default=None)])
    assert markup is not None
    at = chance.randrange(1, max(2, markup.end() - 1))
    head, char, following, tail = marker[:at], marker[at], marker[at + 1 : at + 2], marker[at + 2 :]
    slips = [following, chance.choice("x1_") + following, "x" + char + following]
    slips += [following + char] * bool(tail)
    misspelt = head + chance.choice(slips) + tail
    if misspelt != marker:
        yield "misspelt", misspelt


def outcome_of(format: str, mutant: Mutant) -> Outcome:
    message = toolgraft.parse(mutant.text, format, tools=_TOOLS, thinking="off")
    calls = [(call.name, json.loads(call.arguments)) for call in message.tool_calls]
    rest = ((message.reasoning or "") + (message.content or "")).replace(
        mutant.content or "", "", 1
    )
    if any(call not in mutant.calls for call in calls):
        return "wrong"
    if calls == list(mutant.calls):
        return "leaked" if rest.strip() else "recovered"
    missing = [arguments for name, arguments in mutant.calls if (name, arguments) not in calls]
    values = (str(value) for arguments in missing for value in arguments.values())
    return "text" if missing and all(value in rest for value in values) else "vanished"


def a_damaged_marker_gives_no_wrong_call_and_loses_none(format: str) -> None:
    for mutant in mutants(format):
        assert outcome_of(format, mutant) not in ("wrong", "vanished"), mutant.text
        pieces = cut_at(mutant.text, range(0, len(mutant.text), 4))
        check_splits(format, mutant.text, [pieces], 256, tools=_TOOLS, thinking="off")
