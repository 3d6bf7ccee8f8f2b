"""Tells whether an output was truncated ("cut"), from the finish reason or else from its text."""

from functools import partial
from itertools import tee
from typing import Any

from toolgraft._events import CallEnd, Event
from toolgraft.adapter._safe_stream import SafeStream
from toolgraft.adapter._settings import settings
from toolgraft.adapter._tokenizer import control_tokens
from toolgraft.grammar import ReasoningDetector, ToolCallDetector
from toolgraft.grammar._templates import spellings


def is_cut(
    reason: str | None, stop: str | int | None, calls: ToolCallDetector | None, tokenizer: Any
) -> bool:
    """Whether the output was truncated. `stop` is the stop string or token id that ended it, if
    any.

    A client's stop string can match between two arguments, so it counts as truncation too. The
    exceptions are a marker that closes a call, and a control token that cannot occur inside a call,
    such as the end of a turn.
    """
    if reason != "stop":
        return True
    if isinstance(stop, int) and tokenizer is not None:
        tokens = control_tokens(tokenizer).items()
        stop = next((token for token, number in tokens if number == stop), "")
    if not isinstance(stop, str):
        return False
    stop = stop.strip()
    # The engine stopped at the end of a call, so the call is complete.
    if calls and stop.startswith(_closers(calls)):
        return False
    is_inside = calls is not None and stop in " ".join(calls.body.markers)
    return is_inside or stop not in control_tokens(tokenizer)


class BlindStream(SafeStream):
    """A stream for callers that have no finish reason. `truncated` means "possibly truncated".

    Always assuming truncation would lose well-formed calls and text. So it is assumed only if a
    call depends on it, and the output does not end as a well-formed call does.
    """

    def __init__(
        self, reasoning: ReasoningDetector | None, calls: ToolCallDetector | None, **options: Any
    ) -> None:
        tools, *self._tools = tee(options.pop("tools", ()), 3)  # for this pass, and two more
        options.setdefault("invalid_calls", settings().invalid_calls)
        super().__init__(reasoning, calls, tools=tools, **options)
        self._detector = calls
        self._again = partial(
            SafeStream, reasoning, calls, **options | {"verbatim": False, "invalid_calls": "text"}
        )
        self._fed: list[str] = []

    def feed(self, delta: str) -> list[Event]:
        self._fed.append(delta)
        return super().feed(delta)

    def finish(self, truncated: bool = True) -> list[Event]:
        return super().finish(truncated and self._seems_cut("".join(self._fed)))

    def _seems_cut(self, text: str) -> bool:
        calls = self._detector
        if calls is None or _needs_no_closer(calls) or text.rstrip().endswith(_closers(calls)):
            return False
        return self._count_calls(text, truncated=False) > self._count_calls(text, truncated=True)

    def _count_calls(self, text: str, truncated: bool) -> int:
        stream = self._again(tools=self._tools[truncated])
        events = stream.feed(text) + stream.finish(truncated)
        return sum(type(event) is CallEnd for event in events)


def _closers(calls: ToolCallDetector) -> tuple[str, ...]:
    """The markers after which no argument can follow."""
    return (*calls.call.closers, *calls.outer.closers, *calls.body.endings)


def _needs_no_closer(calls: ToolCallDetector) -> bool:
    """Whether calls have no closer, or close with the stop token, which is not in the text."""
    return set(calls.call.closers) <= set(spellings(calls.channels.close if calls.channels else ()))
