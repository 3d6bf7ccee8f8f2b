"""How a call with tagged values begins, and where each value may end.

Such a value has no escapes, so any marker may be part of it. Its own closer surely ends it if
another parameter follows, or the call's closer and, inside a section, more of that. Every other
ending is in doubt, and `tagged_values.py` weighs it.
"""

from collections.abc import Set
from functools import cache, cached_property
from typing import TYPE_CHECKING, NamedTuple

from toolgraft.grammar._ahead import Ahead, Nesting
from toolgraft.grammar._debris import Debris
from toolgraft.grammar._detectors import ToolCallDetector
from toolgraft.grammar._loose import Fit, LooseTemplate
from toolgraft.grammar._markers import Markers, framed
from toolgraft.grammar._patterns import (
    END,
    MAX_GAP,
    SPACE,
    Pattern,
    either,
    followed_by,
    literal,
    or_cut,
    repeated,
    sequence,
)
from toolgraft.grammar._slips import initials, lookalikes
from toolgraft.grammar._tags import spellings
from toolgraft.grammar._templates import Template, fields_of, markers_in

if TYPE_CHECKING:
    from toolgraft.grammar.bodies.tagged_parameters import TaggedParameters

_FILLER = repeated("[^<]", 0, MAX_GAP)
_ANY_CLOSER = sequence(literal(["</"]), repeated(r"[^\s<>]", 1, 32), literal(">"))


class Ending(NamedTuple):
    markers: Markers
    """Where the value may end."""
    closers: set[str]
    """Those of them that are its own."""
    sure: Pattern


class TaggedGrammar:
    def __init__(self, body: "TaggedParameters", detector: ToolCallDetector, in_section: bool):
        self.body, self._detector = body, detector
        # A body with a tail is an element of its own, and the call's tags are a section to it.
        tail, heads = spellings(body.tail), spellings(body.head)
        closers = tail or detector.call.closers
        outer_closers = (detector.call.closers if tail else ()) + detector.outer.closers
        self._closers = closers + outer_closers
        closer = literal(closers)

        parameter = Template(body.parameter.openers)
        self.parameter = sequence(SPACE, parameter.pattern)
        self.parameter_leads = set(parameter.leads)
        self.quoting = sequence(SPACE, literal(body.quoting.openers))
        self.tail = sequence(SPACE, literal(tail))
        self.closer = sequence(SPACE, literal(self._closers))
        self.end_of_output = sequence(SPACE, END)
        self.own_closers = body.parameter.closers
        self.own_closer = sequence(SPACE, literal(self.own_closers))
        self.other_tags = {
            m for m in body.markers if not any(m in each for each in self.own_closers)
        }
        self.line_end = Markers(["\r\n"])
        self.last_tags = {
            markers_in(each)[-1] for each in body.parameter.openers if _ends_in_tag(each)
        }
        """The tags right before a value, where they are not all of its opener."""

        self.pairing_tags = self.last_tags | {
            closer.replace("</", "<") for closer in self.own_closers if closer.startswith("</")
        }
        """After one of these in a value, a closer beside the value's own is text."""

        first_tag = either(parameter.pattern, literal(self._closers))
        # Without openers the stop token closes the call, and engines do not pass that on.
        self.start = _start(heads, first_tag if detector.call.openers else either(first_tag, END))
        leads = Template(heads).leads if tail else ()
        channels = detector.channels
        starts = (*filter(None, detector.openers), *leads, *([channels.start] if channels else []))
        self.next_call = sequence(SPACE, literal(starts))
        self.sample_openers = set(
            leads or detector.call.openers or spellings(channels.header_end if channels else ())
        )
        self.outer_openers = {*detector.outer.openers, *(detector.call.openers if tail else ())}
        self.sample = sequence(
            literal(self.sample_openers) if not leads else followed_by(literal(leads)),
            self.start.unnamed,
        )

        self._call_end = closer
        if in_section or tail:
            more = literal(outer_closers + detector.openers + leads)
            self._call_end = either(
                sequence(closer, either(sequence(SPACE, or_cut(more)), sequence(_FILLER, more))),
                # A closer that has a longer spelling, and was cut inside that.
                sequence(followed_by(closer), or_cut(closer), END),
            )
        self.plain = self._unquoted(body.framing)
        quoted = {
            end + each for end in body.quoting.closers for each in framed(self.own_closers, "\n")
        }
        self.quoted = Ending(Markers(quoted), quoted, self._sure(quoted))

    @cached_property
    def crlf(self) -> Ending:
        return self._unquoted("\r\n")

    @cached_property
    def loose_head(self) -> LooseTemplate:
        return LooseTemplate(self.body.head)

    @cached_property
    def loose_parameter(self) -> LooseTemplate:
        return LooseTemplate(self.body.parameter.openers)

    @cached_property
    def debris(self) -> Debris:
        body = self.body
        return Debris(self._detector, spellings(body.tail), (*body.markers, *self.own_closers))

    @cached_property
    def nesting(self) -> Nesting:
        return Nesting(self.parameter_leads, self.own_closers, self.parameter)

    def opener_at(self, ahead: Ahead, at: int, keys: Set[str]) -> Fit | None:
        """That of a parameter, perhaps after debris. A damaged one must have one of the keys."""
        if fit := self.opener_right_at(ahead, at, keys):
            return fit
        for piece in self.debris.pieces(ahead, at):
            if piece.marker in self.debris.closers and not piece.cost:
                break
            if fit := self.opener_right_at(ahead, piece.end, keys):
                return fit
        return None

    def opener_right_at(self, ahead: Ahead, at: int, keys: Set[str]) -> Fit | None:
        if opener := ahead.match(self.parameter, at):
            return Fit(0, opener.end(), fields_of(opener))
        if not keys or ahead.match(self.closer, at):
            return None
        return self.loose_parameter.fit(ahead, at, keys.__contains__)

    def _unquoted(self, framing: str) -> Ending:
        own = {before + closer for closer in self.own_closers for before in ("", framing)}
        line_end = framing or "\n"
        marks = {*self._closers, *self.parameter_leads}
        # A missing closer leaves the line ends on both of its sides.
        others = {
            before + marker for marker in marks for before in ("", line_end, line_end + framing)
        }
        # One whose first character is lost or apart, where what is left of it is rare in text.
        others |= {
            before + first + closer[1:]
            for closer in self.own_closers
            for before in ("", framing)
            for first in ("", closer[0] + " ")
            if len(closer) > 4 and not closer[1].isalnum()
        }
        before_markup = sequence(_ANY_CLOSER, followed_by(literal(framed(marks, "\n", most=1))))
        hint = sequence(literal({"", framing}), either(lookalikes(self.own_closers), before_markup))
        literals = own | others | self.sample_openers | self.outer_openers | self.pairing_tags
        return Ending(Markers(literals, hint, initials(self.own_closers)), own, self._sure(own))

    def _sure(self, own: set[str]) -> Pattern:
        return sequence(literal(own), SPACE, either(self.parameter.unnamed, self._call_end))


compile_grammar = cache(TaggedGrammar)


def _ends_in_tag(template: str) -> bool:
    return template.endswith(markers_in(template)[-1:] or ("{",))


def _start(heads: tuple[str, ...], first_tag: Pattern) -> Pattern:
    start = sequence(Template(heads).pattern, followed_by(SPACE, first_tag))
    if self_closed := tuple(head[:-1] + "/>" for head in heads if head.endswith('">')):
        start = either(start, Template(self_closed).pattern)
    return start
