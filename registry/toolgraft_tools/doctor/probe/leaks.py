"""Finds raw markup that a server's parser left in a response."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from toolgraft._registry import installed
from toolgraft.grammar._markers import Markers
from toolgraft_tools.doctor.probe.questions import TOOL, TOOLS
from toolgraft_tools.doctor.probe.reply import Reply
from toolgraft_tools.identify import guess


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
    any_marker = Markers(
        guess.distinctive_markers(*registry.reasoning.values(), *registry.tool_calls.values())
    ).whole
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


def formats_of(leaks: Sequence[Leak]) -> list[str]:
    return guess.from_output([leak.text for leak in leaks], TOOL, TOOLS)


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
