"""Wraps an engine's functions, and says so when a release lacks one."""

import logging
from collections.abc import Callable
from functools import wraps
from typing import Any

Wrapper = Callable[..., Any]
"""It is called with the original function, and then with that function's arguments."""


def wrap(owner: Any, name: str) -> Callable[[Wrapper], None]:
    def install(wrapper: Wrapper) -> None:
        original = getattr(owner, name, None)
        if original is None:
            engine = getattr(owner, "__module__", owner.__name__).partition(".")[0]
            logging.getLogger(f"{engine}.toolgraft").warning(
                "This release has no %s.%s, so toolgraft may parse less well.", owner.__name__, name
            )
            return

        @wraps(original)
        def wrapped(*args: Any, **kwargs: Any) -> Any:
            return wrapper(original, *args, **kwargs)

        setattr(owner, name, wrapped)

    return install
