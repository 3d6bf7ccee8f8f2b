"""Text that remembers where each of its characters is written.

A flag's value may pass through YAML's quoting, a shell's, and a variable in another file. Each
reader turns `Text` into `Text`, so whatever comes out can be edited where it was written.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from toolgraft._errors import UsageError

MAX_CHARACTERS = 1 << 20
MAX_VALUE = 1 << 15
# A value that is unknown without running the launch is its name between two private-use characters.
_UNKNOWN = re.compile("\ue000([^\ue001]*)\ue001")


class Span(NamedTuple):
    source: str
    start: int
    end: int
    via: "Span | None" = None
    """For a character of a variable's value, the reference that brought it here."""


@dataclass(frozen=True)
class Text:
    value: str = ""
    origins: tuple[Span | None, ...] = ()

    @classmethod
    def of(cls, value: str, origin: Span | None = None) -> "Text":
        return cls(value, (origin,) * len(value))

    @classmethod
    def unknown(cls, name: str) -> "Text":
        """Return a placeholder for the unknown value of `$name`."""
        return cls.of(f"\ue000{name}\ue001")

    def __len__(self) -> int:
        return len(self.value)

    def __getitem__(self, part: slice) -> "Text":
        return Text(self.value[part], self.origins[part])

    def __add__(self, other: "Text") -> "Text":
        return joined((self, other))

    @property
    def span(self) -> Span | None:
        """From the first character to the last, if both are in one file."""
        return _between(self.origins[0], self.origins[-1]) if self else None

    @property
    def outer_span(self) -> Span | None:
        """Like `span`, but counting each variable where it is used, not where it is set."""
        ends = [each and (each.via or each) for each in (*self.origins[:1], *self.origins[-1:])]
        return _between(*ends) if ends else None

    def through(self, reference: "Text") -> "Text":
        """Return this value as substituted for `reference`, which is recorded in its origins."""
        if len(self) > MAX_VALUE:
            raise UsageError(f"A variable grows past the limit of {MAX_VALUE:,} characters.")
        if (via := reference.outer_span) is None:
            return self
        return Text(self.value, tuple(Span(*(each or via)[:3], via) for each in self.origins))

    def group(self, match: re.Match[str], name: int | str = 0) -> "Text":
        return self[slice(*match.span(name))]

    def find_all(self, pattern: str) -> list["Text"]:
        return [self.group(match) for match in re.finditer(pattern, self.value)]

    def strip(self) -> "Text":
        return self[len(self) - len(self.value.lstrip()) : len(self.value.rstrip())]

    def partition(self, separator: str) -> tuple["Text", "Text | None"]:
        at = self.value.find(separator)
        return (self, None) if at < 0 else (self[:at], self[at + len(separator) :])

    def without(self, pattern: str) -> "Text":
        return self.sub(pattern, lambda _: Text())

    def expand(self, pattern: str, value_of: Callable[[re.Match[str]], "Text"]) -> "Text":
        return self.sub(pattern, lambda match: value_of(match).through(self.group(match)))

    def sub(self, pattern: str, replace: Callable[[re.Match[str]], "Text"]) -> "Text":
        pieces, done = [], 0
        for match in re.finditer(pattern, self.value):
            pieces += [self[done : match.start()], replace(match)]
            done = match.end()
        return joined([*pieces, self[done:]])


def _between(first: Span | None, last: Span | None) -> Span | None:
    if first and last and first.source == last.source and first.start < last.end:
        return Span(first.source, first.start, last.end)
    return None


def joined(pieces: Iterable[Text], separator: str = "") -> Text:
    values: list[str] = []
    origins: list[Span | None] = []
    for piece in pieces:
        origins += [None] * len(separator) * bool(values)
        values.append(piece.value)
        origins += piece.origins
        if len(origins) > MAX_CHARACTERS:
            raise UsageError(f"A value grows past the limit of {MAX_CHARACTERS:,} characters.")
    return Text(separator.join(values), tuple(origins))


def unknowns(value: str) -> list[str]:
    return [f"${name}" for name in _UNKNOWN.findall(value)]


def is_unknown(value: str) -> bool:
    return _UNKNOWN.fullmatch(value) is not None


def shown(value: str) -> str:
    """Replace the placeholders of unknown values with `$name`, for printing."""
    return _UNKNOWN.sub(r"$\1", value)


Style = Literal["line", "block list", "flow list", "block mapping", "flow mapping"]


class Spot(NamedTuple):
    """Where a word is written, including its quotes, and how words are separated there."""

    span: Span
    style: Style


@dataclass(frozen=True)
class Word:
    text: Text
    spots: tuple[Spot, ...] = ()
    """The best place to insert a neighbor comes first. A word from a variable has several."""

    @classmethod
    def written(cls, text: Text, raw: Text, style: Style = "line") -> "Word":
        spans = dict.fromkeys(filter(None, (raw.outer_span, raw.span)))
        return cls(text, tuple(Spot(span, style) for span in spans))

    @property
    def value(self) -> str:
        return self.text.value


def words_of(values: Iterable[str]) -> list[Word]:
    return [Word(Text.of(value)) for value in values]
