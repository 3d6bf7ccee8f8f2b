"""How a call with tagged values begins, and where each value may end.

Such a value has no escapes, so any marker may be part of it. Its own closer is certain to end it
only if another parameter follows, or the call's closer and, inside a section, more of that section.
Every other ending is in doubt, and `tagged_values.py` decides it.
"""

from collections.abc import Set
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

from toolgraft.grammar._damage import Strays, initials, lookalikes
from toolgraft.grammar._fuzzy_templates import Fit, fit_template
from toolgraft.grammar._lookahead import Ahead, Nesting
from toolgraft.grammar._markers import Markers, framed
from toolgraft.grammar._markup import NO_TAGS, CallMarkup, Tags
from toolgraft.grammar._patterns import END, MAX_GAP, SPACE, Pattern, chars, literal
from toolgraft.grammar._templates import (
    Spelling,
    fields_of,
    leads_of,
    markers_in,
    pattern_of,
    spellings,
)

_FILLER = chars("[^<]", 0, MAX_GAP)
_ANY_CLOSER = "</" + chars(r"[^\s<>]", 1, 32) + ">"


@dataclass(frozen=True, eq=False, kw_only=True)
class TaggedMarkup:
    head: Spelling = ()
    """A template with a `{name}`. Empty where a header gives the name."""
    parameter: Tags
    """The opener is a template with a `{key}`. A `{type}` or `{is_string}` in it gives the value's
    type; without one, the tool's schema does."""
    tail: Spelling = ()
    """What closes the head's element, where the call's closer does not."""
    framing: str = ""
    """The character that the chat template writes on each side of a value. It is removed."""
    gap: str = ""
    """The whitespace that the chat template writes between parameters."""
    quoting: Tags = NO_TAGS
    """Tags that the chat template puts around a string with markup or line breaks in it."""

    @property
    def markers(self) -> tuple[str, ...]:
        return markers_in(self.head, self.parameter.markers, self.tail)


class Ending(NamedTuple):
    markers: Markers  # where the value may end
    closers: set[str]  # those of them that are its own
    certain: Pattern


class TaggedSyntax:
    def __init__(self, body: TaggedMarkup, detector: CallMarkup, in_section: bool) -> None:
        self.body, self._detector = body, detector
        # A body with a tail is an element of its own, and the call's tags are a section to it.
        tail, heads = spellings(body.tail), spellings(body.head)
        closers = tail or detector.call.closers
        outer_closers = (detector.call.closers if tail else ()) + detector.outer.closers
        self._closers = closers + outer_closers

        parameter, own = pattern_of(body.parameter.openers), body.parameter.closers
        self.parameter, self.parameter_leads = SPACE + parameter, leads_of(body.parameter.openers)
        self.own_closers, self.own_closer = own, SPACE + literal(*own)
        self.quoting = SPACE + literal(*body.quoting.openers)
        self.tail, self.closer = SPACE + literal(*tail), SPACE + literal(*self._closers)
        self.other_tags = {tag for tag in body.markers if not any(tag in each for each in own)}
        # The tags right before a value, where they are only the end of its opener.
        last_tags = ((each, markers_in(each)[-1:]) for each in body.parameter.openers)
        self.last_tags = {last[0] for opener, last in last_tags if opener.endswith(last)}
        # After one of these in a value, a closer next to the value's own is text.
        self.pairing_tags = self.last_tags | {c.replace("</", "<") for c in own if c[:2] == "</"}

        first_tag = parameter | literal(*self._closers)
        if not detector.call.openers:  # the stop token closes the call, and engines remove that
            first_tag |= END
        self.start = pattern_of(heads) + (SPACE + first_tag).lookahead
        if self_closed := tuple(head[:-1] + "/>" for head in heads if head.endswith('">')):
            self.start |= pattern_of(self_closed)

        leads, channels = leads_of(heads) if tail else (), detector.channels
        next_message = spellings(channels.start if channels else ())
        self.next_call = SPACE + literal(*detector.openers, *leads, *next_message)
        header_ends = spellings(channels.header_end if channels else ())
        self.sample_openers = set(leads or detector.call.openers or header_ends)
        self.outer_openers = {*detector.outer.openers, *(detector.call.openers if tail else ())}
        sample_opener = literal(*leads).lookahead if leads else literal(*self.sample_openers)
        self.sample = sample_opener + self.start.unnamed

        self._call_end = closer = literal(*closers)
        if in_section or tail:
            more = literal(*outer_closers, *detector.openers, *leads)
            cut_in_a_longer_spelling = closer.lookahead + closer.or_cut + END
            goes_on = SPACE + more.or_cut | _FILLER + more
            self._call_end = closer + goes_on | cut_in_a_longer_spelling
        self.plain = self._unquoted(body.framing)
        quoted = {end + each for end in body.quoting.closers for each in framed(own, "\n")}
        self.quoted = self._ending(Markers(quoted), quoted)
        self.nesting = Nesting(self.parameter_leads, own, self.parameter)

    @cached_property
    def crlf(self) -> Ending:
        return self._unquoted("\r\n")

    @cached_property
    def strays(self) -> Strays:
        others = (*self.body.markers, *self.own_closers)
        return Strays(self._detector, spellings(self.body.tail), others)

    def opener_at(self, ahead: Ahead, at: int, keys: Set[str]) -> Fit | None:
        """A parameter's opener, perhaps after strays. A damaged one needs one of the keys."""
        if fit := self.opener_right_at(ahead, at, keys):
            return fit
        for piece in self.strays.pieces(ahead, at):
            if piece.marker in self.strays.closers and not piece.cost:
                break
            if fit := self.opener_right_at(ahead, piece.end, keys):
                return fit
        return None

    def opener_right_at(self, ahead: Ahead, at: int, keys: Set[str]) -> Fit | None:
        if opener := ahead.match(self.parameter, at):
            return Fit(opener.end(), fields_of(opener))
        if not keys or ahead.match(self.closer, at):
            return None
        return fit_template(self.body.parameter.openers, ahead, at, keys.__contains__)

    def _unquoted(self, framing: str) -> Ending:
        own = {before + closer for closer in self.own_closers for before in ("", framing)}
        line_end, marks = framing or "\n", {*self._closers, *self.parameter_leads}
        # A missing closer leaves the line ends from both of its sides.
        others = {before + mark for mark in marks for before in ("", line_end, line_end + framing)}
        # A closer whose first character is lost or detached, if the rest is rare in ordinary text.
        others |= {
            before + first + closer[1:]
            for closer in self.own_closers
            for before in ("", framing)
            for first in ("", closer[0] + " ")
            if len(closer) > 4 and not closer[1].isalnum()
        }
        before_markup = _ANY_CLOSER + literal(*framed(marks, "\n", most=1)).lookahead
        hint = literal("", framing) + (lookalikes(self.own_closers) | before_markup)
        literals = own | others | self.sample_openers | self.outer_openers | self.pairing_tags
        return self._ending(Markers(literals, hint, initials(self.own_closers)), own)

    def _ending(self, markers: Markers, own: set[str]) -> Ending:
        follows = self.parameter.unnamed | self._call_end
        return Ending(markers, own, literal(*own) + SPACE + follows)


compile_tagged = cache(TaggedSyntax)
