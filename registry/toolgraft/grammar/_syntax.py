"""What the machine looks for in each state, compiled once for each pair of detectors."""

import re
from functools import cache

from toolgraft.grammar._damage import Strays, initials, lookalikes
from toolgraft.grammar._detectors import ReasoningDetector, ToolCallDetector
from toolgraft.grammar._lookahead import Nesting
from toolgraft.grammar._markers import Markers, framed, framings
from toolgraft.grammar._markup import NO_TAGS, Tags, any_of
from toolgraft.grammar._patterns import SPACE, Pattern, chars, either, literal
from toolgraft.grammar._templates import spellings

# Answers nearly always begin with a capital letter, and their first word should not have to wait.
_MAY_LACK_AN_OPENER = (SPACE + chars(r"[a-z_{\[<]")).lookahead


class CallSyntax:
    """Around and between tool calls."""

    def __init__(self, detector: ToolCallDetector, reasoning: Tags) -> None:
        call, outer, body = detector.call, detector.outer, detector.body
        self.detector, self.section, self.strays = detector, outer, Strays(detector)
        self.framing = _run_of(detector.framing)
        self.call_openers = set(detector.openers) - set(outer.openers)  # bare ones included
        self.marked_openers = sorted({*outer.openers, *call.openers})
        self.opener_initials = initials(self.marked_openers)
        self.any_opener, self.call_opener = literal(*self.marked_openers), literal(*call.openers)
        self.call_opener_again = SPACE + self.call_opener
        self.between_calls = Markers({*detector.markers, *self.call_openers, *reasoning.closers})
        self.nested = Nesting(call.openers, call.closers) if call.openers and call.closers else None

        closer = literal(*call.closers)
        self.closer = SPACE + closer
        self.optional_closer = SPACE + chars(r"[}\]]", 0, 4) + SPACE + closer.or_cut
        # The next call, or the end of the section, also shows that a call is complete.
        self.after_body = SPACE + (closer.named("closer") | literal(*call.openers, *outer.closers))
        self.inside_calls = {*call.closers, *body.markers}
        message_markers = detector.channels.markers if detector.channels else ()
        ends = {*call.markers, *outer.markers, *message_markers, *reasoning.closers}
        self.after_malformed = Markers(ends)
        last_brace = () if call.openers else ("}",)  # where the closer is the stop token
        self.call_endings = Markers([*call.markers, *outer.closers, *body.endings, *last_brace])

        self.body_start = start = body.start(detector)
        may_be_unopened = call.closers and not outer.openers  # then its closer must confirm it
        self.unopened_call = _MAY_LACK_AN_OPENER + start.unnamed if may_be_unopened else either()
        self.call_in_message = self.opener_in_message = SPACE + self.any_opener
        if not call.openers:
            self.call_in_message = (SPACE + chars("[<{]")).lookahead + start.unnamed


class Syntax:
    """In reasoning and content."""

    def __init__(self, reasoning: ReasoningDetector | None, calls: ToolCallDetector | None) -> None:
        detectors = [detector for detector in (reasoning, calls) if detector]
        tags, framing = (reasoning.any_tags, reasoning.framing) if reasoning else (NO_TAGS, "")
        reserved = reasoning is not None and reasoning.reserved
        self.has_reasoning = reasoning is not None
        self.calls = CallSyntax(calls, tags) if calls else None
        self.channels = next(filter(None, (detector.channels for detector in detectors)), None)
        self.intact_markers = {marker for detector in detectors for marker in detector.markers}

        self.reasoning_framing = _run_of(framing)
        self.reasoning_openers = set(tags.openers)
        self.reasoning_closers = framed(tags.closers, framing)
        self.reasoning_opener = SPACE + literal(*tags.openers)
        self.reasoning_closer = SPACE + literal(*tags.closers)
        self.reasoning_nesting = Nesting((), tags.closers)
        # A server that skips special tokens leaves just the word of an opener like `<|x>thought`.
        words = (opener.rpartition(">")[2] for opener in tags.openers if reserved)
        self.opener_word = literal(*filter(str.isalpha, words)) + "\n"

        call_framing, openers = (calls.framing, calls.openers) if calls else ("", ())
        call_openers = framed(openers, call_framing)
        marked = self.calls.marked_openers if self.calls else []
        answer = any_of(*(pair for detector in detectors for pair in detector.answer))
        self.answer_openers = set(answer.openers)
        self.answer_closers = framed(answer.closers, framing)
        self.answer_opener = SPACE + literal(*answer.openers)
        self.first_tag = SPACE + literal(*tags.markers, *answer.openers)
        self.text_closer = literal(*tags.closers, *answer.closers)
        message_closers = spellings(self.channels.close) if self.channels else ()
        self.after_answer = literal(*answer.closers, *message_closers)
        # The answer's closer is markup only before more markup, or at the end of the output.
        more_markup = literal(*answer.markers, *call_openers, *tags.markers) | lookalikes(marked)
        self.answer_end = SPACE + literal(*answer.closers) + SPACE + more_markup.or_cut.lookahead

        reserved_openers = answer.openers if reserved else ()
        anywhere = call_openers | self.answer_closers | set(reserved_openers)
        hint = _hint(marked, call_framing)
        reserved_tags = set(tags.markers if reserved else ())
        self.in_content = Markers(anywhere | reserved_tags, hint, initials(marked))
        self.content_has_markup = reserved or any(detector.answer for detector in detectors)
        # By the opener, or None if the prompt had it: the markers to stop at, and those that close.
        self.in_reasoning: dict[str | None, tuple[Markers, tuple[str, ...]]] = {}
        hint, hinted = hint | _hint(tags.closers, framing), initials([*marked, *tags.closers])
        for pair in (tags, reasoning.tags, *reasoning.other_tags) if reasoning else ():
            markers = Markers(anywhere | framed(pair.closers, framing), hint, hinted)
            for opener in (None,) if pair is tags else pair.openers:
                self.in_reasoning[opener] = markers, (*pair.closers, *reserved_openers)


compile_syntax = cache(Syntax)


def _hint(markers: list[str] | tuple[str, ...], framing: str) -> Pattern:
    return literal(*framings(framing)) + lookalikes(markers)


def _run_of(framing: str) -> re.Pattern[str]:
    characters = framing + "\r" if framing == "\n" else framing
    return re.compile(f"[{re.escape(characters)}]*" if framing else "")
