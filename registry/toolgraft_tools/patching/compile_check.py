"""Whether a change breaks a Python file."""

import warnings
from collections.abc import Callable
from typing import Any, TypeVar

from toolgraft._patches.tree import as_bytes

_Result = TypeVar("_Result")


def try_compiling(function: Callable[..., _Result], *arguments: Any) -> _Result | Exception:
    """Calls `compile`, `ast.parse` or `symtable` on an engine's code, and returns any error."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # such as for invalid escapes
            return function(*arguments)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        return error


def compile_error(text: str | None) -> Exception | None:
    result = try_compiling(compile, as_bytes(text) or b"", "", "exec")
    return result if isinstance(result, Exception) else None


def new_syntax_error(path: str, old: str | None, new: str | None) -> str | None:
    """A file that did not compile before may be for a newer Python, and is not checked."""
    error = compile_error(new) if path.endswith(".py") else None
    if error is None or compile_error(old):
        return None
    if isinstance(error, SyntaxError):
        return f"{path}:{error.lineno or 1} does not compile ({error.msg})"
    return f"{path} does not compile ({error})"
