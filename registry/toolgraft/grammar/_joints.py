"""Tells what damaged markup stands for at the joints of a run: before, between and after calls."""

from typing import Literal, NamedTuple

from toolgraft.grammar._ahead import Ahead, decide, look_ahead
from toolgraft.grammar._calls import Calls
from toolgraft.grammar._patterns import MAX_GAP
from toolgraft.grammar._siblings import SIBLINGS
from toolgraft.grammar._slips import CUT, STRANGE, Slip, nearest
from toolgraft.grammar._source import Reading, Source, discard
from toolgraft.grammar._syntax import Syntax
from toolgraft.grammar.bodies.body import CallBody

_LEAST_OF_AN_OPENER = 3
_MORE_ARGUMENTS = (",", ":", '"')

Kind = Literal["call", "section", "debris"]


class Damage(NamedTuple):
    kind: Kind
    """What it opens, if anything."""
    end: int


class Joints:
    def __init__(self, source: Source, calls: Calls, syntax: Syntax) -> None:
        self._source, self._calls, self._syntax = source, calls, syntax

    def find_damage(self, has_calls: bool) -> Reading[Damage | None]:
        source = self._source
        if source.exhausted:
            return None
        return (yield from decide(source, lambda ahead: self._judge_damage(ahead, has_calls)))

    def _judge_damage(self, ahead: Ahead, has_calls: bool) -> Damage | None:
        calls, syntax, at = self._calls, self._syntax, ahead.start
        goes_on = calls.in_section or has_calls
        debris_end = self._past_debris(ahead, at) if goes_on else at
        if ahead.char(at) in syntax.opener_initials and calls.tools.parameters:
            for slip in nearest(ahead, syntax.marked_openers, at):
                is_likelier = slip.cost < CUT or slip.end >= max(
                    debris_end, at + _LEAST_OF_AN_OPENER
                )
                if slip.cost and is_likelier and (kind := self._opened_by(ahead, slip)):
                    return Damage(kind, slip.end)
        if debris_end > at:
            return Damage("debris" if has_calls else "section", debris_end)
        if goes_on and calls.tools.parameters and self._body_at(ahead, at, calls.in_section):
            return Damage("call", at)
        return None

    def _opened_by(self, ahead: Ahead, slip: Slip) -> Kind | None:
        """A damaged opener counts if what follows it is what it would open."""
        syntax, after = self._syntax, ahead.past_space(slip.end)
        if ahead.match(syntax.any_call_opener, after):
            return "section"
        if slip.marker in syntax.call_openers:
            if slip.cost == STRANGE:
                return None  # as around the prompt's list of tools, or a tool's response
            is_near = slip.cost < CUT or slip.end - ahead.start == len(slip.marker) - 1
            return "call" if self._starts_a_call(ahead, slip.end, is_near) else None
        inner = nearest(ahead, self._calls.detector.call.openers, after)
        starts = (self._starts_a_call(ahead, each.end, each.cost < CUT) for each in inner)
        return "section" if any(starts) else None

    def _starts_a_call(self, ahead: Ahead, at: int, loosely: bool = False) -> bool:
        """`loosely` is for after a marker that is only misspelt, as all those of a call may be."""
        calls, detector = self._calls, self._calls.detector
        if ahead.match(detector.body.start(detector), at):
            return True
        return loosely and detector.body.starts_loosely(ahead, at, calls)

    def _body_at(self, ahead: Ahead, at: int, any_syntax: bool) -> CallBody | None:
        detector = self._calls.detector
        bodies = (detector.body, *SIBLINGS) if any_syntax else (detector.body,)
        return next((body for body in bodies if ahead.match(body.start(detector), at)), None)

    def _past_debris(self, ahead: Ahead, at: int) -> int:
        """A tag or bracket that is not the format's own counts only if no text comes next."""
        end = at
        for piece in self._syntax.debris.pieces(ahead, at):
            at = piece.end
            end = at if piece.marker else end
        after = ahead.past_space(at)
        if at > end and (
            not ahead.char(after)
            or ahead.match(self._syntax.any_opener, after)
            or self._starts_a_call(ahead, after)
        ):
            # Before the end of the output, a tag may be the answer's or the reasoning's.
            return at if not ahead.match(self._syntax.text_tag, ahead.past_space(end)) else end
        return end

    def other_body(self, opener: str) -> Reading[CallBody]:
        """The body that is there in place of the usual one, perhaps after the opener again."""
        source, calls = self._source, self._calls
        own = calls.detector.body

        def judge(ahead: Ahead) -> tuple[CallBody, int] | None:
            at = ahead.start
            if opener and (again := ahead.match(self._syntax.call_opener_again, at)):
                at = again.end()
            body = self._body_at(ahead, at, any_syntax=bool(calls.tools.parameters))
            return (body, at) if body else None

        if source.exhausted or (found := (yield from decide(source, judge))) is None:
            return own
        source.repair(found[1])
        return found[0]

    def is_complete_without_closer(self) -> Reading[bool]:
        """What follows the arguments may be more of them, which a call must not run without."""
        source, syntax = self._source, self._syntax

        def judge(ahead: Ahead) -> bool | None:
            at = ahead.start
            for piece in syntax.debris.pieces(ahead, at):
                if piece.marker in syntax.debris.closers:
                    return True
                at = piece.end
            after = ahead.past_space(at)
            if not ahead.char(after) or self._starts_a_call(ahead, after):
                return True
            is_more = at > ahead.start or ahead.char(after) in _MORE_ARGUMENTS
            return False if is_more else None

        def no_closer_follows(copy: Source) -> Reading[bool]:
            marker = yield from copy.until(syntax.between_calls, discard, MAX_GAP)
            return marker not in syntax.inside_calls

        verdict = yield from decide(source, judge)
        return (yield from look_ahead(source, no_closer_follows)) if verdict is None else verdict
