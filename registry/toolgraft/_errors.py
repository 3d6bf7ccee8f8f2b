"""The errors that toolgraft raises. Each message is one sentence: the cause and the way out."""

from collections.abc import Iterable


class ToolgraftError(Exception):
    """Something outside toolgraft stops the job."""


class UsageError(ToolgraftError, ValueError):
    """An argument or a file is not what it should be."""


def unknown(kind: str, name: object, known: Iterable[str]) -> UsageError:
    return UsageError(f"Unknown {kind} {name!r}; choose from {', '.join(sorted(known)) or 'none'}.")
