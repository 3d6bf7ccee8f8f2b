"""How a call with tagged values begins, and where each value ends.

Such a value has no escapes, so any marker may be part of it. One ends it only if what follows fits:

    its own closer    then another parameter, or the call's closer
    an outer closer   then any further ones, and another call or the end of the output

Inside a section, the call's closer must in turn be followed by more of the section. A *guess* is an
ending that a cut in the middle of the value could also explain.
"""

from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from toolgraft.grammar._detectors import ToolCallDetector
from toolgraft.grammar._markers import Markers, framed
from toolgraft.grammar._patterns import (
    END,
    MAX_GAP,
    SPACE,
    Pattern,
    either,
    first_of,
    followed_by,
    literal,
    named,
    optional,
    or_cut,
    repeated,
    sequence,
)
from toolgraft.grammar._tags import spellings
from toolgraft.grammar._templates import Template

if TYPE_CHECKING:
    from toolgraft.grammar.bodies.tagged_parameters import TaggedParameters

_FILLER = repeated("[^<]", 0, MAX_GAP)


class Ending(NamedTuple):
    markers: Markers
    """Where the value may end."""
    closers: set[str]
    """Those of them that are its own."""
    pattern: Pattern


class TaggedGrammar:
    def __init__(self, body: "TaggedParameters", detector: ToolCallDetector, in_section: bool):
        # A body with a tail is an element of its own, and the call's tags are a section to it.
        tail, heads = spellings(body.tail), spellings(body.head)
        closers = tail or detector.call.closers
        outer_closers = (detector.call.closers if tail else ()) + detector.outer.closers
        self._closer = literal(closers)
        if not detector.call.openers:
            self._closer = either(self._closer, END)  # engines do not pass the stop token on

        parameter = Template(body.parameter.openers)
        self.parameter = sequence(SPACE, parameter.pattern)
        self.parameter_lines = {"\n" + lead for lead in parameter.leads}
        self.quoting = sequence(SPACE, literal(body.quoting.openers))
        self.tail = sequence(SPACE, literal(tail))
        self.end_of_output = sequence(SPACE, END)

        any_closer = either(self._closer, literal(outer_closers))
        self.start = _start(heads, either(parameter.pattern, any_closer))
        opener = literal(detector.call.openers)
        self._next_call = sequence(
            optional(literal(detector.outer.openers)),
            SPACE,
            optional(opener) if tail else opener,
            self.start.unnamed,
        )
        further = sequence(SPACE, optional(literal(outer_closers)))
        self._outer_end = sequence(literal(closers + outer_closers), further, further, SPACE)

        self._call_end = self._closer
        if in_section or tail:
            leads = Template(heads).leads if tail else ()
            more = literal(outer_closers + detector.openers + leads)
            self._call_end = either(
                sequence(
                    self._closer, either(sequence(SPACE, or_cut(more)), sequence(_FILLER, more))
                ),
                # A closer that has a longer spelling, and was cut inside that.
                sequence(followed_by(self._closer), or_cut(self._closer), END),
            )

        own = body.parameter.closers
        others = framed(closers + outer_closers, "\n", most=1) | self.parameter_lines
        self.plain = self._ending(framed(own, body.framing, most=1), others)
        quoted = {quote + each for quote in body.quoting.closers for each in framed(own, "\n")}
        self.quoted = self._ending(quoted, set())

    def _ending(self, own: set[str], others: set[str]) -> Ending:
        own_closer = sequence(literal(own), SPACE)
        outer_end = sequence(optional(own_closer), SPACE, self._outer_end)
        before_text = sequence(own_closer, self._closer, _FILLER)
        pattern = first_of(
            sequence(own_closer, either(self.parameter.unnamed, self._call_end)),
            sequence(outer_end, self._next_call),
            named("guess", sequence(either(outer_end, before_text), END)),
        )
        return Ending(Markers(own | others), own, pattern)


compile_grammar = cache(TaggedGrammar)


def _start(heads: tuple[str, ...], first_tag: Pattern) -> Pattern:
    start = sequence(Template(heads).pattern, followed_by(SPACE, first_tag))
    if self_closed := tuple(head[:-1] + "/>" for head in heads if head.endswith('">')):
        start = either(start, Template(self_closed).pattern)
    return start
