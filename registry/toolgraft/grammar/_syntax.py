"""What the machine looks for in each state, compiled once for each pair of detectors."""

import re
from collections.abc import Iterable
from functools import cache

from toolgraft.grammar._detectors import ReasoningDetector, ToolCallDetector
from toolgraft.grammar._markers import Markers


class Syntax:
    def __init__(self, reasoning: ReasoningDetector | None, calls: ToolCallDetector | None) -> None:
        closer = [reasoning.tags.close] if reasoning else []
        self.framing = reasoning.framing if reasoning else ""
        self.reasoning_opener = Markers([reasoning.tags.open] if reasoning else [])
        self.reasoning_closers = _framed(closer, self.framing)
        self.reasoning_framing = _run_of(self.framing)

        openers = _framed(calls.openers, calls.framing) if calls else set()
        sections = calls.sections if calls else ()
        self.call_framing = _run_of(calls.framing if calls else "")
        self.section_opener = Markers(section.open for section in sections)
        self.section_closers = {section.close for section in sections}

        self.in_reasoning = Markers(openers | self.reasoning_closers)
        self.in_content = Markers(openers)
        self.between_calls = Markers([*(calls.markers if calls else ()), *closer])
        self.after_body = Markers([*(calls.call if calls else ()), *self.section_closers])


compile_syntax = cache(Syntax)
NO_MARKERS = Markers([])


def _framed(markers: Iterable[str], framing: str) -> set[str]:
    """Each marker, alone and after one or two framing characters."""
    return {framing * count + marker for marker in markers for count in range(3)}


def _run_of(framing: str) -> re.Pattern[str]:
    return re.compile(f"[{re.escape(framing)}]*" if framing else "")
