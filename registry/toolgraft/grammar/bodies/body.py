"""What all bodies have in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cache

from toolgraft._events import ToolCall
from toolgraft.grammar._ahead import Ahead, decide
from toolgraft.grammar._calls import Calls
from toolgraft.grammar._detectors import ToolCallDetector
from toolgraft.grammar._loose import Fields, Fit
from toolgraft.grammar._patterns import NOTHING, SPACE, Pattern, either, literal, sequence
from toolgraft.grammar._source import Malformed, Reading, Source

EMPTY_LIST = sequence(SPACE, literal("["), SPACE, literal("]"))


class CallBody(ABC):
    """Reads and renders what stands between a call's opening and closing markers."""

    @property
    def markers(self) -> tuple[str, ...]:
        """The markers that the body itself uses."""
        return ()

    @property
    def endings(self) -> tuple[str, ...]:
        """A call that the body itself completes has one of these texts in it."""
        return ()

    def start(self, detector: ToolCallDetector) -> Pattern:
        """How such a body begins, as far as is needed to tell it from another kind."""
        return NOTHING

    def loose_head(self, ahead: Ahead, at: int, calls: Calls) -> Fit | None:
        """How it begins here, if that is with damaged markup that names an offered tool."""
        return None

    def starts_loosely(self, ahead: Ahead, at: int, calls: Calls) -> bool:
        return self.loose_head(ahead, at, calls) is not None

    def read_loose_head(self, source: Source, calls: Calls) -> Reading[Fields]:
        """Read a head that is not as it should be, or fail as the want of a sound one does."""
        fit = None
        if calls.tools.parameters:
            fit = yield from decide(
                source, lambda ahead: self.loose_head(ahead, ahead.start, calls)
            )
        if fit is None:
            yield from source.expect(self.start(calls.detector))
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


class OneOf(CallBody):
    """For a format with several syntaxes. The first is the usual one."""

    def __init__(self, *bodies: CallBody) -> None:
        self._bodies = bodies

    @property
    def markers(self) -> tuple[str, ...]:
        return tuple(marker for body in self._bodies for marker in body.markers)

    @property
    def endings(self) -> tuple[str, ...]:
        return tuple(ending for body in self._bodies for ending in body.endings)

    def start(self, detector: ToolCallDetector) -> Pattern:
        return _any_start(self._bodies, detector)

    def starts_loosely(self, ahead: Ahead, at: int, calls: Calls) -> bool:
        return any(body.starts_loosely(ahead, at, calls) for body in self._bodies)

    def read(self, source: Source, calls: Calls) -> Reading[None]:
        def damaged(ahead: Ahead) -> CallBody | None:
            fits = (each for each in self._bodies if each.starts_loosely(ahead, ahead.start, calls))
            return next(fits, None)

        for body in self._bodies:
            if (yield from source.match(body.start(calls.detector))):
                yield from body.read(source, calls)
                return
        if calls.tools.parameters and (found := (yield from decide(source, damaged))):
            yield from found.read(source, calls)
        else:
            yield from source.expect(self.start(calls.detector))

    def render(self, call: ToolCall, number: int) -> str:
        return self._bodies[0].render(call, number)

    def render_all(self, calls: Sequence[ToolCall]) -> list[str]:
        return self._bodies[0].render_all(calls)


@cache
def _any_start(bodies: tuple[CallBody, ...], detector: ToolCallDetector) -> Pattern:
    return either(*(body.start(detector).unnamed for body in bodies))
