"""Markup that a parser left in a reply, and the format that it belongs to."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from toolgraft._api import parse, render
from toolgraft._events import Message
from toolgraft._registry import Format, installed
from toolgraft.grammar import ReasoningDetector, ToolCallDetector
from toolgraft.grammar._markers import Markers
from toolgraft_tools.doctor.probe.questions import TOOL, TOOLS
from toolgraft_tools.doctor.probe.reply import Reply


@dataclass(frozen=True)
class Leak:
    field: str
    text: str
    markers: list[str]
    has_call: bool
    """Whether some format reads a call to our tool in the text."""


def leaks_in(reply: Reply) -> list[Leak]:
    """Our questions give a model no cause to write a marker in its answer.

    It may well write one while it thinks, so reasoning counts only where it begins with one, or
    where the reply has nothing else.
    """
    texts = {"content": reply.content}
    has_only_reasoning = not (reply.content.strip() or reply.calls or reply.is_cut)
    if has_only_reasoning or _any_marker().whole.match(reply.reasoning.lstrip()):
        texts["reasoning"] = reply.reasoning
    found = []
    for field, text in texts.items():
        markers = list(dict.fromkeys(_any_marker().whole.findall(text)))
        has_call = TOOL in text and any(_calls(_read(text, f)) for f in installed().formats)
        if set(markers) - _everyday_markers() or has_call:
            found.append(Leak(field, text, markers, has_call))
    return found


def formats_of(leaks: Sequence[Leak]) -> list[str]:
    """The formats that explain the leaks best, the likeliest first."""
    registry = installed()
    scores = {format.name: _score(format, leaks) for format in registry.formats}
    best = max(scores.values(), default=(0, 0))
    names = [name for name, score in scores.items() if score == best and any(best)]

    def likelihood(name: str) -> tuple[int, int]:
        format = registry.format(name)
        as_usual = sum(
            render(Message(tool_calls=message.tool_calls), name) in leak.text
            for leak in leaks
            if _calls(message := _read(leak.text, format))
        )
        return as_usual, len(registry.families(name))

    return sorted(names, key=likelihood, reverse=True)


def is_of_reasoning(marker: str) -> bool:
    return any(marker in _markers(detector) for detector in installed().reasoning.values())


def _score(format: Format, leaks: Sequence[Leak]) -> tuple[int, int]:
    own = Markers(_all_markers(format))
    calls = sum(_calls(_read(leak.text, format)) for leak in leaks if leak.has_call)
    return calls, sum(len(marker) for leak in leaks for marker in own.whole.findall(leak.text))


def _read(text: str, format: Format) -> Message:
    return parse(text, format.name, tools=TOOLS)


def _calls(message: Message) -> int:
    return sum(call.name == TOOL for call in message.tool_calls)


def _all_markers(format: Format) -> set[str]:
    return _markers(format.reasoning) | _markers(format.tool_calls)


def _markers(detector: ReasoningDetector | ToolCallDetector | None) -> set[str]:
    """Less those that are ordinary text too."""
    if detector is None:
        return set()
    markers = set(detector.markers) - set(getattr(detector, "bare", ()))
    markers -= {tag for tags in detector.answer for tag in tags.openers if tag[0].isalpha()}
    return {marker for marker in markers if re.search(r"\w", marker) or len(marker) > 4}


@cache
def _everyday_markers() -> set[str]:
    """What other models may write as text, and so counts only beside another marker."""
    found: set[str] = set()
    for detector in installed().reasoning.values():
        found.update(closer for closer in detector.any_tags.closers if closer[0].isalpha())
        if not detector.reserved:
            found.update(marker for tags in detector.answer for marker in tags.markers)
    return found


@cache
def _any_marker() -> Markers:
    return Markers(marker for format in installed().formats for marker in _all_markers(format))
