"""What all bodies have in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cache

from toolgraft._errors import NoGrammarError
from toolgraft._events import ToolCall
from toolgraft.grammar._calls import Calls
from toolgraft.grammar._fuzzy_templates import Fit
from toolgraft.grammar._lookahead import Ahead, decide
from toolgraft.grammar._markup import CallMarkup
from toolgraft.grammar._parts import Part, choice, sequence
from toolgraft.grammar._patterns import EMPTY, SPACE, Pattern, either
from toolgraft.grammar._source import Malformed, Reading, Source
from toolgraft.grammar._strict_tools import StrictTool
from toolgraft.grammar._templates import Fields, fields_of

EMPTY_LIST = SPACE + "[" + SPACE + "]"


class CallBody(ABC):
    """Reads and renders what is between a call's opening and closing markers."""

    @property
    def markers(self) -> tuple[str, ...]:
        """The markers that the body itself uses."""
        return ()

    @property
    def endings(self) -> tuple[str, ...]:
        """A call that the body itself completes has one of these texts in it."""
        return ()

    def start(self, detector: CallMarkup) -> Pattern:
        """How such a body begins, as far as is needed to tell it from another kind."""
        return EMPTY

    def fit_head(self, ahead: Ahead, at: int, calls: Calls) -> Fit | None:
        """Its beginning, if that is damaged markup that names an offered tool."""
        return None

    def read_head(self, source: Source, calls: Calls) -> Reading[Fields]:
        """Read the fields of a `start` that is a template, whether it is intact or damaged."""
        start, fit = self.start(calls.markup), None
        if head := (yield from source.take(start)):
            return fields_of(head)
        if calls.tools.parameters:
            fit = yield from decide(source, lambda ahead: self.fit_head(ahead, ahead.start, calls))
        if fit is None:
            yield from source.expect(start)  # which tells a cut from a mismatch
            raise Malformed
        source.repair(fit.end)
        return fit.fields

    @abstractmethod
    def read(self, source: Source, calls: Calls) -> Reading[None]:
        """Fill in the current call, or raise Malformed or Cut.

        A body that shows by itself where a call ends also completes it.
        """

    @abstractmethod
    def render(self, call: ToolCall, number: int) -> str:
        """`number` counts the calls before it."""

    def render_all(self, calls: Sequence[ToolCall]) -> list[str]:
        """One text for each pair of markers."""
        return [self.render(call, number) for number, call in enumerate(calls)]

    def grammar(self, tools: Sequence[StrictTool], parallel: bool) -> list[Part]:
        """What a model may write between one pair of markers. `read` must accept all of it."""
        raise NoGrammarError(f"its reader, {type(self).__name__}, supplies none")


class OneOf(CallBody):
    """For a format with several syntaxes. The first is the one that is rendered."""

    def __init__(self, *bodies: CallBody, native: int | None = None) -> None:
        """Only the first `native` of them are in a decoding grammar. The default is all."""
        self._bodies, self._native = bodies, bodies[:native]

    @property
    def markers(self) -> tuple[str, ...]:
        return tuple(marker for body in self._bodies for marker in body.markers)

    @property
    def endings(self) -> tuple[str, ...]:
        return tuple(ending for body in self._bodies for ending in body.endings)

    def start(self, detector: CallMarkup) -> Pattern:
        return _any_start(self._bodies, detector)

    def fit_head(self, ahead: Ahead, at: int, calls: Calls) -> Fit | None:
        return next(filter(None, (body.fit_head(ahead, at, calls) for body in self._bodies)), None)

    def read(self, source: Source, calls: Calls) -> Reading[None]:
        def damaged(ahead: Ahead) -> CallBody | None:
            return next((b for b in self._bodies if b.fit_head(ahead, ahead.start, calls)), None)

        for body in self._bodies:
            if (yield from source.match(body.start(calls.markup))):
                yield from body.read(source, calls)
                return
        if calls.tools.parameters and (found := (yield from decide(source, damaged))):
            yield from found.read(source, calls)
        else:
            yield from source.expect(self.start(calls.markup))

    def render(self, call: ToolCall, number: int) -> str:
        return self._bodies[0].render(call, number)

    def render_all(self, calls: Sequence[ToolCall]) -> list[str]:
        return self._bodies[0].render_all(calls)

    def grammar(self, tools: Sequence[StrictTool], parallel: bool) -> list[Part]:
        options = [body.grammar(tools, parallel) for body in self._native]
        start = options[0][:1] if all(each[0] == options[0][0] for each in options) else []
        return [*start, choice(sequence(*each[len(start) :]) for each in options)]


@cache
def _any_start(bodies: tuple[CallBody, ...], detector: CallMarkup) -> Pattern:
    return either(*(body.start(detector).unnamed for body in bodies))
