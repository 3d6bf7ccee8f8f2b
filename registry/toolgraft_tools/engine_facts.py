"""What an engine's plugin knows about its releases without running one. Only the tools use it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from toolgraft_tools.engine_launcher import Launcher


class Sources(Protocol):
    """The Python files of one release, by their paths in upstream's repository."""

    @property
    def blobs(self) -> Mapping[str, str]:
        """An id for each file. Equal ids are equal contents, in any release."""

    def read_many(self, paths: Iterable[str]) -> dict[str, bytes]:
        """The contents of those files that the release has."""

    def containing(self, texts: Iterable[str]) -> list[str]:
        """The files that have any of these one-line texts."""


@dataclass(frozen=True, kw_only=True)
class Declared:
    """The architectures and parser names that one release registers."""

    architectures: frozenset[str]
    tool_parsers: frozenset[str]
    reasoning_parsers: frozenset[str]


@dataclass(frozen=True, eq=False, kw_only=True)
class Frontend:
    """Another HTTP server of the engine, with parsers of its own. Only the proxy can fix it."""

    name: str
    """One word, such as the language that it is written in."""
    variable: str
    """The environment variable that selects it, if set to 1."""
    oldest: str
    """The oldest release on which `arguments` can run it."""
    arguments: Callable[[Path, int, int], Sequence[str]]
    """Python's arguments for a scripted server, given a model folder, the port to serve on, and a
    port on which it is told to switch parsers."""
    unknown_parser: tuple[str, ...]
    """Parts of the errors with which it refuses a parser name that it lacks."""
    grammar_error: str
    """Part of the error with which it ends a response that its tool grammar forbids."""
    needs_no_flags: tuple[str, ...] = ()
    """The formats that it parses by the model's type, even if it refuses their parser names."""


@dataclass(frozen=True, kw_only=True)
class Facts:
    folder: Path
    """Where `toolgraft survey` and `toolgraft measure` keep their files."""
    declared: Callable[[Sources], Declared]
    """Reads a release's tables from its source, without importing it."""
    launcher: Launcher
    """Its commands and flags."""
    adapter: Path
    """The folder whose modules run in a grafted server. A change to their code outdates scores."""
    grafts_from: str
    """The oldest release that the adapter supports."""
    test_bed: tuple[Path, ...] = ()
    """The files and folders in `adapter` that only `compat` runs. They outdate no score."""
    eras: tuple[str, ...] = ()
    """Version ranges that the adapter handles in the same way. Scores are inferred within one."""
    parser_tables: tuple[str, ...] = ()
    """The dicts that map parser names to a class, or to the names of a module and its class."""
    source_url: str = ""
    """The URL of a release's source files, with `{version}` and a final slash."""
    serving_code: tuple[str, ...] = ()
    """The starts of the paths of its parsers and of the code that calls them. A release in which
    they equal those of a measured neighbour gets that one's scores, as inferred."""
    frontend: Frontend | None = None
    """With it, the matrix has a second column for each release that it was measured on."""
