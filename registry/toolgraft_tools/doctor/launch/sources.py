"""The files of a launch, each read once, together with the edits that are not saved yet."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from toolgraft._errors import UsageError
from toolgraft_tools.doctor.launch.text import MAX_CHARACTERS, Span, Text
from toolgraft_tools.files import encoding_of

MAX_DEPTH = 64
MAX_STEPS = 200_000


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
        origins = tuple(Span(self.name, at, at + 1) for at in range(len(self.content)))
        readable = re.sub("\r(?!\n)", "\n", re.sub("[\udc80-\udcff]", "?", self.content))
        whole = Text(readable, origins)[self.content.startswith("\ufeff") :]
        return whole.without("\r")


@dataclass
class Files:
    on_disk: dict[str, Source] = field(default_factory=dict)
    edited: dict[str, Source] = field(default_factory=dict)
    _steps: int = 0
    _depth: int = 0

    def __getitem__(self, name: str) -> Source:
        return self.edited.get(name) or self.on_disk[name]

    def given(self, name: str, content: str) -> Text:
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

    def where(self, span: Span | None) -> str:
        if span is None:
            return "the launch"
        source = self[span.source]
        line = len(re.findall("\r\n?|\n", source.content[: span.start])) + 1
        return f"{source.name}:{line}" if source.encoding else source.name

    def error(self, text: Text, problem: str) -> UsageError:
        return UsageError(f"{self.where(next(filter(None, text.origins), None))}: {problem}.")

    @contextmanager
    def step(self, text: Text) -> Iterator[None]:
        """Count one step. All recursion goes through here, so no file can make a reader hang."""
        self._steps, self._depth = self._steps + 1, self._depth + 1
        try:
            if self._depth > MAX_DEPTH:
                raise self.error(text, f"it is nested past the limit of {MAX_DEPTH} levels")
            if self._steps > MAX_STEPS:
                problem = f"reading it takes more than the limit of {MAX_STEPS:,} steps"
                raise self.error(text, f"{problem}; give the server's command with --command")
            yield
        finally:
            self._depth -= 1


def _load(path: Path, name: str) -> Source:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_CHARACTERS + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    if len(data) > MAX_CHARACTERS:
        raise UsageError(f"{path} is over the limit of {MAX_CHARACTERS >> 20} MB for a launch.")
    encoding = encoding_of(data)
    try:
        content = data.decode(encoding, "surrogateescape")
    except UnicodeDecodeError:
        content = "\0"
    if "\0" in content:
        raise UsageError(f"{path} is not text; save it as UTF-8.")
    return Source(name, content, encoding)
