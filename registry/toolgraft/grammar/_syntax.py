"""What the machine looks for in each state, compiled once for each pair of detectors."""

import re
from functools import cache, cached_property

from toolgraft.grammar._ahead import Nesting
from toolgraft.grammar._debris import Debris
from toolgraft.grammar._detectors import ReasoningDetector, ToolCallDetector
from toolgraft.grammar._markers import Markers, framed, framings
from toolgraft.grammar._patterns import (
    SPACE,
    either,
    followed_by,
    literal,
    named,
    or_cut,
    repeated,
    sequence,
)
from toolgraft.grammar._slips import initials, lookalikes
from toolgraft.grammar._tags import NO_TAGS, spellings

# Answers nearly always begin with a capital, and their first word should not have to wait.
_UNOPENED_START = followed_by(SPACE, repeated(r"[a-z_{\[<]", 1, 1))


class Syntax:
    def __init__(self, reasoning: ReasoningDetector | None, calls: ToolCallDetector | None) -> None:
        detectors = [detector for detector in (reasoning, calls) if detector]
        self.channels = next(filter(None, (detector.channels for detector in detectors)), None)
        self.whole_markers = {marker for detector in detectors for marker in detector.markers}

        tags = reasoning.any_tags if reasoning else NO_TAGS
        framing = reasoning.framing if reasoning else ""
        self.reasoning_framing = _run_of(framing)
        self.reasoning_openers = set(tags.openers)
        self.reasoning_closers = framed(tags.closers, framing)
        self.closer_again = sequence(SPACE, literal(tags.closers))

        self._calls = calls
        call, outer = (calls.call, calls.outer) if calls else (NO_TAGS, NO_TAGS)
        call_framing = calls.framing if calls else ""
        openers = framed(calls.openers, call_framing) if calls else set()
        self.call_framing = _run_of(call_framing)
        self.call_openers = set(calls.openers if calls else ()) - set(outer.openers)
        self.marked_openers = sorted({*outer.openers, *call.openers})
        self.opener_initials = initials(self.marked_openers)
        self.any_opener = literal(self.marked_openers)
        self.any_call_opener = literal(call.openers)
        self.call_opener_again = sequence(SPACE, self.any_call_opener)
        self.section = outer
        # The next call, or the end of the section, also shows that a call is complete.
        instead = literal([*call.openers, *outer.closers])
        self.after_body = sequence(SPACE, either(named("closer", literal(call.closers)), instead))
        body_markers, body_endings = (calls.body.markers, calls.body.endings) if calls else ((), ())
        self.inside_calls = {*call.closers, *body_markers}
        last_brace = () if call.openers else ("}",)  # where the closer is the stop token
        self.call_endings = Markers([*call.markers, *outer.closers, *body_endings, *last_brace])
        self.closer = sequence(SPACE, literal(call.closers))
        self.optional_closer = sequence(
            SPACE, repeated(r"[}\]]", 0, 4), SPACE, or_cut(literal(call.closers))
        )
        self.bare_call = calls.body.start(calls) if calls and "" in calls.bare else None
        self.unopened_call = either()
        if calls and call.closers and not outer.openers:
            self.unopened_call = sequence(_UNOPENED_START, calls.body.start(calls).unnamed)
        self.opener_in_message = sequence(SPACE, self.any_opener)
        self.call_in_message = self.opener_in_message
        if calls and not call.openers:
            self.call_in_message = sequence(
                followed_by(SPACE, repeated("[<{]", 1, 1)), calls.body.start(calls).unnamed
            )
        self.nested = Nesting(call.openers, call.closers) if call.openers and call.closers else None
        self.between_calls = Markers(
            {*(calls.markers if calls else ()), *self.call_openers, *tags.closers}
        )

        answer = [tags for detector in detectors for tags in detector.answer]
        answer_closers = [closer for tags in answer for closer in tags.closers]
        self.answer_openers = {opener for tags in answer for opener in tags.openers}
        self.answer_opener = sequence(SPACE, literal(self.answer_openers))
        self.first_tag = sequence(SPACE, literal([*tags.markers, *self.answer_openers]))
        self.answer_closers = framed(answer_closers, framing)
        self.after_answer = literal(
            [*answer_closers, *(spellings(self.channels.close) if self.channels else ())]
        )
        self.text_tag = literal([*tags.closers, *answer_closers])
        more_markup = either(
            literal([*answer_closers, *self.answer_openers, *openers, *tags.markers]),
            lookalikes(self.marked_openers),
        )
        self.answer_end = sequence(
            SPACE, literal(answer_closers), SPACE, followed_by(or_cut(more_markup))
        )

        hint = sequence(literal(framings(call_framing)), lookalikes(self.marked_openers))

        closer_hint = sequence(literal(framings(framing)), lookalikes(tags.closers))

        def in_reasoning(closers: set[str]) -> Markers:
            hinted = self.opener_initials | initials(tags.closers)
            return Markers(anywhere | closers, either(hint, closer_hint), hinted)

        reserved = reasoning is not None and reasoning.reserved
        inner_openers = self.answer_openers if reserved else set()
        anywhere = openers | self.answer_closers | inner_openers
        self.in_content = Markers(
            anywhere | set(tags.markers if reserved else ()), hint, self.opener_initials
        )
        self.content_has_markup = reserved or bool(answer)
        self.in_reasoning: dict[str | None, Markers] = {None: in_reasoning(self.reasoning_closers)}
        """By the opener, where the output has one. So is the next."""
        self.reasoning_ends: dict[str | None, tuple[str, ...]] = {
            None: (*tags.closers, *inner_openers)
        }
        for pair in (reasoning.tags, *reasoning.other_tags) if reasoning else ():
            markers = in_reasoning(framed(pair.closers, framing))
            self.in_reasoning.update(dict.fromkeys(pair.openers, markers))
            self.reasoning_ends.update(dict.fromkeys(pair.openers, (*pair.closers, *inner_openers)))
        # A server that skips special tokens leaves just the word of an opener like `<|x>thought`.
        words = (opener.rpartition(">")[2] for opener in tags.openers if reserved)
        self.opener_word = sequence(literal(filter(str.isalpha, words)), literal("\n"))
        self.reasoning_opener = sequence(SPACE, literal(tags.openers))
        self.reasoning_end = Nesting((), tags.closers)

    @cached_property
    def debris(self) -> Debris:
        assert self._calls is not None
        return Debris(self._calls)


compile_syntax = cache(Syntax)


def _run_of(framing: str) -> re.Pattern[str]:
    characters = framing + "\r" if framing == "\n" else framing
    return re.compile(f"[{re.escape(characters)}]*" if framing else "")
