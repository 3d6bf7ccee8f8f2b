"""Replaces an engine's function with a wrapper around it."""

import logging
from collections.abc import Callable
from functools import wraps
from inspect import getattr_static
from typing import Any

Wrapper = Callable[..., Any]
"""It is called with the original function, followed by that function's arguments."""


def wrap(owner: Any, name: str) -> Callable[[Wrapper], None]:
    """A decorator that installs a wrapper. If `owner` has no such function, it logs a warning.

    Static and class methods keep their kind. A class method's original comes bound to its class.
    """

    def install(wrapper: Wrapper) -> None:
        original = getattr(owner, name, None)
        declared: Any = getattr_static(owner, name, None)
        if original is None:
            engine = getattr(owner, "__module__", owner.__name__).partition(".")[0]
            engine_logger(engine).warning(
                "toolgraft: this release has no %s.%s, so some responses may be misparsed.",
                owner.__name__,
                name,
            )
            return

        def call(*args: Any, **kwargs: Any) -> Any:
            return wrapper(original, *args, **kwargs)

        def call_on_class(cls: type, /, *args: Any, **kwargs: Any) -> Any:
            return wrapper(declared.__get__(None, cls), *args, **kwargs)

        if isinstance(declared, classmethod):
            setattr(owner, name, classmethod(wraps(declared.__func__)(call_on_class)))
        else:
            wraps(original)(call)
            setattr(owner, name, staticmethod(call) if isinstance(declared, staticmethod) else call)

    return install


def engine_logger(engine: str) -> logging.Logger:
    """A child of the engine's logger, so that our lines go where the engine's own do."""
    return logging.getLogger(f"{engine}.toolgraft")
