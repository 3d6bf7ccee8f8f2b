"""Works out what damaged markup stands for before, between and after the calls of a run.

A damaged opener counts only if what follows is what it would open, and the call must then name an
offered tool. So without tools, only stray closers are repaired.
"""

from typing import Literal

from toolgraft.grammar._calls import Calls
from toolgraft.grammar._damage import CUT, OTHER_TAG, Candidate, nearest
from toolgraft.grammar._lookahead import Ahead, decide, look_ahead
from toolgraft.grammar._markup import Tags
from toolgraft.grammar._patterns import MAX_GAP, Pattern
from toolgraft.grammar._source import Reading, Source, discard
from toolgraft.grammar._syntax import CallSyntax
from toolgraft.grammar.bodies.body import CallBody
from toolgraft.grammar.bodies.json_calls import JsonList
from toolgraft.grammar.bodies.python_calls import PythonCalls
from toolgraft.grammar.bodies.tagged_parameters import TaggedParameters

# Models of every family slip into these, since all have seen them in training.
_COMMON_BODIES = (
    JsonList(),
    PythonCalls(),
    TaggedParameters(
        head=" <function={name}>",
        parameter=Tags("<parameter={key}>", "</parameter>"),
        tail="</function>",
        framing="\n",
    ),
    TaggedParameters(
        head=' <invoke name="{name}">',
        parameter=Tags('<parameter name="{key}">', "</parameter>"),
        tail="</invoke>",
    ),
    TaggedParameters(
        head="{name}", parameter=Tags("<arg_key>{key}</arg_key><arg_value>", "</arg_value>")
    ),
)
_SHORTEST_OPENER = 3
Kind = Literal["call", "section", "stray"]


class Recovery:
    def __init__(self, calls: Calls, syntax: CallSyntax, text_closer: Pattern) -> None:
        self._calls, self._syntax, self._text_closer = calls, syntax, text_closer

    def find_damage(self, ahead: Ahead, has_calls: bool) -> tuple[Kind, int] | None:
        """What the damaged markup here opens, if anything, and where it ends."""
        calls, syntax, at = self._calls, self._syntax, ahead.start
        is_in_a_run = calls.in_section or has_calls
        strays_end = self._past_strays(ahead, at) if is_in_a_run else at
        if ahead.char(at) in syntax.opener_initials and calls.tools.parameters:
            for found in nearest(ahead, syntax.marked_openers, at):
                # A cut opener and a cut closer begin alike, so the longer match wins.
                is_likely = found.cost < CUT or found.end >= max(strays_end, at + _SHORTEST_OPENER)
                if found.cost and is_likely and (kind := self._opened_by(ahead, found)):
                    return kind, found.end
        if strays_end > at:
            return "stray" if has_calls else "section", strays_end
        if is_in_a_run and calls.tools.parameters and self._body_at(ahead, at, calls.in_section):
            return "call", at  # whose opener is missing
        return None

    def other_body(self, opener: str) -> Reading[CallBody]:
        """The body that is there in place of the usual one, perhaps after a doubled opener."""
        source = self._calls.source

        def judge(ahead: Ahead) -> tuple[CallBody, int] | None:
            again = opener and ahead.match(self._syntax.call_opener_again, ahead.start)
            at = again.end() if again else ahead.start
            body = self._body_at(ahead, at, any_syntax=bool(self._calls.tools.parameters))
            return (body, at) if body else None

        if source.exhausted or (found := (yield from decide(source, judge))) is None:
            return self._syntax.detector.body
        source.repair(found[1])
        return found[0]

    def is_complete_without_closer(self) -> Reading[bool]:
        """What follows the arguments may be more of them, and a call must not run without those."""
        source, syntax = self._calls.source, self._syntax

        def judge(ahead: Ahead) -> bool | None:
            at = ahead.start
            for piece in syntax.strays.pieces(ahead, at):
                if piece.marker in syntax.strays.closers:
                    return True
                at = piece.end
            after = ahead.past_space(at)
            if not ahead.char(after) or ahead.match(syntax.body_start, after):
                return True
            return False if at > ahead.start or ahead.char(after) in ',:"' else None

        def no_closer_follows(copy: Source) -> Reading[bool]:
            marker = yield from copy.until(syntax.between_calls, discard, MAX_GAP)
            return marker not in syntax.inside_calls

        result = yield from decide(source, judge)
        return (yield from look_ahead(source, no_closer_follows)) if result is None else result

    def _opened_by(self, ahead: Ahead, found: Candidate) -> Kind | None:
        syntax, after = self._syntax, ahead.past_space(found.end)
        if ahead.match(syntax.call_opener, after):
            return "section"
        if found.marker in syntax.call_openers:
            if found.cost == OTHER_TAG:
                return None  # such as the tags around the prompt's tools, or a tool's response
            is_near = found.cost < CUT or found.end - ahead.start == len(found.marker) - 1
            return "call" if self._starts_a_call(ahead, found.end, is_near) else None
        inner = nearest(ahead, syntax.detector.call.openers, after)
        starts = (self._starts_a_call(ahead, each.end, each.cost < CUT) for each in inner)
        return "section" if any(starts) else None

    def _starts_a_call(self, ahead: Ahead, at: int, after_a_typo: bool) -> bool:
        """A model that misspells one marker of a call often misspells the next one too."""
        if ahead.match(self._syntax.body_start, at):
            return True
        return after_a_typo and bool(self._syntax.detector.body.fit_head(ahead, at, self._calls))

    def _body_at(self, ahead: Ahead, at: int, any_syntax: bool) -> CallBody | None:
        detector = self._syntax.detector
        bodies = (detector.body, *(_COMMON_BODIES if any_syntax else ()))
        return next((body for body in bodies if ahead.match(body.start(detector), at)), None)

    def _past_strays(self, ahead: Ahead, at: int) -> int:
        """A tag or bracket that is not the format's own is a stray only if no text comes next."""
        syntax, own_end = self._syntax, at
        for piece in syntax.strays.pieces(ahead, at):
            at, own_end = piece.end, piece.end if piece.marker else own_end
        after = ahead.past_space(at)
        is_stray = at > own_end and (
            not ahead.char(after)
            or ahead.match(syntax.any_opener, after)
            or ahead.match(syntax.body_start, after)
        )
        # The closer of the answer or of the reasoning must be left for their reader.
        if is_stray and not ahead.match(self._text_closer, ahead.past_space(own_end)):
            return at
        return own_end
