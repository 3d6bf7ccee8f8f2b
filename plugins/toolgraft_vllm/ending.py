"""Finds the engine's output that is being parsed. It says why the text ended."""

import inspect
from typing import Any

from vllm.outputs import CompletionOutput

_SERVING = ("vllm.", f"{__package__}.")


def output_in_hand() -> Any:
    """None where a program of its own drives the parser.

    No release gives a parser the finish reason, but on every endpoint its caller has the output in
    a variable. Looking there costs microseconds a response. Watching each endpoint's outputs
    instead would cost at every token, and not show which of several unstreamed choices this is.
    """
    frame = inspect.currentframe()
    while frame := frame.f_back if frame else None:
        if frame.f_globals.get("__name__", "").startswith(_SERVING):
            for value in frame.f_locals.values():
                if isinstance(value, CompletionOutput):
                    return value
    return None
