"""Whether a change breaks a Python file."""

import warnings

from toolgraft.patching.tree import as_bytes


def new_syntax_error(path: str, old: str | None, new: str | None) -> str | None:
    """A file that did not compile before may be for a newer Python, and is not judged."""
    error = _syntax_error(path, new) if path.endswith(".py") else None
    return error if error and not _syntax_error(path, old) else None


def _syntax_error(path: str, text: str | None) -> str | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            compile(as_bytes(text) or b"", path, "exec", dont_inherit=True)
    except SyntaxError as error:
        return f"{path}:{error.lineno or 1} does not compile ({error.msg})"
    except (ValueError, RecursionError, MemoryError) as error:
        return f"{path} does not compile ({error})"
    return None
