"""Whether a change breaks a Python file."""

import warnings

from toolgraft._patches.tree import as_bytes


def compile_error(text: str | None) -> Exception | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            compile(as_bytes(text) or b"", "", "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        return error
    return None


def new_syntax_error(path: str, old: str | None, new: str | None) -> str | None:
    """A file that did not compile before may be for a newer Python, and is not checked."""
    error = compile_error(new) if path.endswith(".py") else None
    if error is None or compile_error(old):
        return None
    if isinstance(error, SyntaxError):
        return f"{path}:{error.lineno or 1} does not compile ({error.msg})"
    return f"{path} does not compile ({error})"
