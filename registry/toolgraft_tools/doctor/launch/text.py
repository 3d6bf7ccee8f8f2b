"""A launch's files, as text that remembers where each of its characters is written.

A flag's value may pass through YAML's quoting, a shell's, and a variable in another file. Each
reader turns `Text` into `Text`, so whatever comes out can be edited where it was written.
"""

import os
import re
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

from toolgraft._errors import UsageError
from toolgraft_tools.doctor.launch import limits
from toolgraft_tools.files import encoding_of

# A value that is unknown without running the launch is its name between two private-use characters.
UNKNOWN = "\ue000([^\ue000\ue001]*)\ue001"


class Span(NamedTuple):
    source: str
    start: int
    end: int
    via: "Span | None" = None
    """For a character of a variable's value, the last reference that it came through."""


@dataclass
class _Places(Sequence[Span]):
    """The origins of a part of a file, made on demand because most of a manifest is never used."""

    source: str
    starts: Sequence[int]

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, part: Any) -> Any:
        at: Any = self.starts[part]
        return Span(self.source, at, at + 1) if type(at) is int else _Places(self.source, at)


@dataclass(frozen=True)
class Text:
    value: str = ""
    origins: Sequence[Span | None] = ()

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

    @property
    def start(self) -> Span | None:
        return next(filter(None, self.origins[:200]), None)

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
        if len(self) > limits.MAX_VALUE:
            raise limits.past("A variable grows", limits.MAX_VALUE, "characters")
        limits.spend(len(self))
        if (via := reference.outer_span) is None:
            return self
        origins = [each or via for each in self.origins]
        chains = {id(each.via): each.via for each in origins}
        chains = {key: Span(*via[:3], earlier) for key, earlier in chains.items()}
        return Text(self.value, [Span(a, b, c, chains[id(old)]) for a, b, c, old in origins])

    def group(self, match: re.Match[str], name: int | str = 0) -> "Text":
        limits.spend()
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
        return joined([*pieces, self[done:]]) if pieces else self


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
        if len(origins) + len(piece) > limits.MAX_EXPANDED:
            raise limits.past("A value grows", limits.MAX_EXPANDED, "characters")
        origins += piece.origins
    return Text(separator.join(values), origins)


def unknowns(value: str) -> list[str]:
    return [f"${name}" for name in re.findall(UNKNOWN, value)]


def is_unknown(value: str) -> bool:
    return re.fullmatch(UNKNOWN, value) is not None


def shown(value: str) -> str:
    """Replace the placeholders of unknown values with `$name`, for printing."""
    return re.sub(UNKNOWN, r"$\1", value)


Style = Literal["line", "block list", "flow list", "block mapping", "flow mapping"]


class Spot(NamedTuple):
    """Where a word is written, including its quotes, and how words are separated there."""

    span: Span
    style: Style


@dataclass(frozen=True)
class Word:
    text: Text
    spot: Spot | None = None
    """For a word from a variable, this is where the variable is used."""

    @classmethod
    def written(cls, text: Text, raw: Text, style: Style = "line") -> "Word":
        return cls(text, Spot(span, style) if (span := raw.outer_span) else None)

    @property
    def value(self) -> str:
        return self.text.value


def words_of(values: Iterable[str]) -> list[Word]:
    return [Word(Text.of(value)) for value in values]


@dataclass(frozen=True)
class Source:
    name: str
    content: str
    """Encoding it gives back exactly the file's bytes."""
    encoding: str | None = None
    """None if the source is not a file."""

    @property
    def data(self) -> bytes:
        return self.content.encode(self.encoding or "utf-8", "surrogateescape")

    @cached_property
    def text(self) -> Text:
        """The content with its origins, with no byte order mark and with Unix line ends."""
        readable = re.sub("\r(?!\n)", "\n", re.sub("[\udc80-\udcff]", "?", self.content))
        starts = array("l", (at for at, each in enumerate(readable) if each != "\r"))
        whole = Text(readable.replace("\r", ""), _Places(self.name, memoryview(starts)))
        return whole[self.content.startswith("\ufeff") :]


@dataclass
class Files:
    on_disk: dict[str, Source] = field(default_factory=dict)
    edited: dict[str, Source] = field(default_factory=dict)
    shared: dict[Span | None, str] = field(default_factory=dict)
    """What several servers may use, and why."""
    included: set[str] = field(default_factory=set)
    """Scripts and files of variables or flags, which launches that we cannot see may use too."""
    _depth: int = 0

    def __getitem__(self, name: str) -> Source:
        return self.edited.get(name) or self.on_disk[name]

    def given(self, content: str, name: str = "the command") -> Text:
        self.on_disk.setdefault(name, Source(name, content))
        return self[name].text

    def read(self, path: Path) -> Text:
        name = os.path.realpath(path)
        if name not in self.on_disk:
            self.on_disk[name] = _load(path, name)
        return self[name].text

    def edit(self, span: Span, new: str) -> "Files":
        """Return a copy with one more edit."""
        old = self[span.source]
        content = old.content[: span.start] + new + old.content[span.end :]
        return Files(self.on_disk, {**self.edited, old.name: replace(old, content=content)})

    def where(self, span: Span) -> str:
        source = self[span.source]
        line = len(re.findall("\r\n?|\n", source.content[: span.start])) + 1
        return f"{source.name}:{line}" if source.encoding else source.name

    def error(self, text: Text, problem: str) -> UsageError:
        return UsageError(f"{self.where(text.start) if text.start else 'the launch'}: {problem}.")

    @contextmanager
    def step(self, text: Text) -> Iterator[None]:
        """All recursion goes through here, so no file can make a reader hang."""
        limits.spend()
        self._depth += 1
        try:
            if self._depth > limits.MAX_DEPTH:
                raise self.error(text, f"it is nested past the limit of {limits.MAX_DEPTH} levels")
            yield
        finally:
            self._depth -= 1


def _load(path: Path, name: str) -> Source:
    try:
        with path.open("rb") as file:
            data = file.read(limits.MAX_FILE + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    if len(data) > limits.MAX_FILE:
        raise UsageError(f"{path} is over the limit of {limits.MAX_FILE >> 20} MB for a launch.")
    with suppress(UnicodeDecodeError):
        if "\0" not in (content := data.decode(encoding := encoding_of(data), "surrogateescape")):
            return Source(name, content, encoding)
    raise UsageError(f"{path} is not text; save it as UTF-8.")
