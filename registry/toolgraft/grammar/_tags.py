"""Markers as formats spell them."""

from dataclasses import dataclass

Spelling = str | tuple[str, ...]
"""One text, or several that mean the same. The first is the usual one."""


def spellings(spelling: Spelling) -> tuple[str, ...]:
    return tuple(filter(None, [spelling] if isinstance(spelling, str) else spelling))


def usual(spelling: Spelling) -> str:
    return next(iter(spellings(spelling)), "")


@dataclass(frozen=True, init=False)
class Tags:
    """The markers around something. A format may lack either."""

    openers: tuple[str, ...]
    closers: tuple[str, ...]

    def __init__(self, open: Spelling = (), close: Spelling = ()) -> None:
        object.__setattr__(self, "openers", spellings(open))
        object.__setattr__(self, "closers", spellings(close))

    @property
    def open(self) -> str:
        return usual(self.openers)

    @property
    def close(self) -> str:
        return usual(self.closers)

    @property
    def markers(self) -> tuple[str, ...]:
        return self.openers + self.closers


NO_TAGS = Tags()
