"""Finds the engine output that is being parsed, which has the finish reason."""

import inspect
from typing import Any

from vllm.outputs import CompletionOutput

_SERVING = ("vllm.", f"{__package__}.")


def current_output() -> Any:
    """None in a program that embeds the parser classes.

    No release gives a parser the finish reason, but on every endpoint a caller has the output in a
    local variable. Reading it there costs microseconds per response. Watching each endpoint's
    outputs instead would cost time at every token, and would not show which non-streaming choice is
    being parsed.
    """
    frame = inspect.currentframe()
    while frame := frame.f_back if frame else None:
        if frame.f_globals.get("__name__", "").startswith(_SERVING):
            for value in frame.f_locals.values():
                if isinstance(value, CompletionOutput):
                    return value
    return None
