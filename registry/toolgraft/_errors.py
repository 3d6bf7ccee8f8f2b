"""The errors that toolgraft raises. Each message is one sentence: the cause and the way out."""

from collections.abc import Iterable


class ToolgraftError(Exception):
    """Something outside toolgraft stops the job."""


class UsageError(ToolgraftError, ValueError):
    """An argument or a file is not what it should be."""


class NoGrammarError(UsageError):
    """A format has no decoding grammar, or none that can express these tools."""


def unknown(kind: str, name: object, known: Iterable[str]) -> UsageError:
    from difflib import get_close_matches

    choices = sorted(known)
    if len(choices) > 8 and (close := get_close_matches(str(name), choices)):
        return UsageError(f"Unknown {kind} {name!r}; did you mean {' or '.join(close)}?")
    return UsageError(f"Unknown {kind} {name!r}; choose from {', '.join(choices) or 'none'}.")
