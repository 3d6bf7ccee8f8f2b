"""What the machine looks for in each state, compiled once for each pair of detectors."""

import re
from functools import cache

from toolgraft.grammar._detectors import ReasoningDetector, ToolCallDetector
from toolgraft.grammar._markers import Markers, framed
from toolgraft.grammar._patterns import SPACE, followed_by, literal, or_cut, sequence
from toolgraft.grammar._tags import NO_TAGS


class Syntax:
    def __init__(self, reasoning: ReasoningDetector | None, calls: ToolCallDetector | None) -> None:
        detectors = [detector for detector in (reasoning, calls) if detector]
        self.channels = next(filter(None, (detector.channels for detector in detectors)), None)

        tags = reasoning.any_tags if reasoning else NO_TAGS
        framing = reasoning.framing if reasoning else ""
        self.reasoning_framing = _run_of(framing)
        self.reasoning_openers = set(tags.openers)
        self.reasoning_closers = framed(tags.closers, framing)

        call, outer = (calls.call, calls.outer) if calls else (NO_TAGS, NO_TAGS)
        call_framing = calls.framing if calls else ""
        openers = framed(calls.openers, call_framing) if calls else set()
        self.call_framing = _run_of(call_framing)
        self.call_openers = set(calls.openers if calls else ()) - set(outer.openers)
        self.section = outer
        self.after_body = Markers([*call.markers, *outer.closers])
        body_endings = calls.body.endings if calls else ()
        self.call_endings = Markers([*call.markers, *outer.closers, *body_endings])
        self.optional_closer = sequence(SPACE, or_cut(literal(call.closers)))
        self.bare_call = calls.body.start(calls) if calls and "" in calls.bare else None
        # With their framing where they end the run, so that none of it goes back as text.
        self.between_calls = Markers(
            {*(calls.markers if calls else ()), *self.call_openers, *self.reasoning_closers}
            | framed(outer.openers, call_framing)
        )

        answer = [tags for detector in detectors for tags in detector.answer]
        answer_closers = [closer for tags in answer for closer in tags.closers]
        self.answer_openers = {opener for tags in answer for opener in tags.openers}
        self.answer_opener = sequence(SPACE, literal(self.answer_openers))
        self.first_tag = sequence(SPACE, literal([*tags.markers, *self.answer_openers]))
        self.answer_closers = framed(answer_closers, framing)
        more_markup = literal([*answer_closers, *self.answer_openers, *openers, *tags.markers])
        self.answer_end = sequence(
            SPACE, literal(answer_closers), SPACE, followed_by(or_cut(more_markup))
        )

        reserved = reasoning is not None and reasoning.reserved
        anywhere = openers | self.answer_closers | (self.answer_openers if reserved else set())
        self.in_content = Markers(anywhere | set(tags.markers if reserved else ()))
        self.content_has_markup = reserved or bool(answer)
        self.in_reasoning: dict[str | None, Markers] = {
            None: Markers(anywhere | self.reasoning_closers)
        }
        """By the opener, where the output has one."""
        for pair in (reasoning.tags, *reasoning.other_tags) if reasoning else ():
            markers = Markers(anywhere | framed(pair.closers, framing))
            self.in_reasoning.update(dict.fromkeys(pair.openers, markers))


compile_syntax = cache(Syntax)


def _run_of(framing: str) -> re.Pattern[str]:
    return re.compile(f"[{re.escape(framing)}]*" if framing else "")
