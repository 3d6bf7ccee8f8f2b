"""What an engine's files were as released: from the installer's hashes, or a checkout's tag.

This distinguishes a fix that is part of the release from one that somebody applied.
"""

import csv
import hashlib
from base64 import urlsafe_b64encode
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import distributions
from pathlib import Path

from toolgraft._errors import ToolgraftError
from toolgraft._patches.tree import Tree, as_bytes
from toolgraft.catalog import Engine
from toolgraft_tools.patching.checkout import Checkout


@dataclass(frozen=True)
class Installation:
    version: str
    hashes: dict[str, str]
    """The package's part of the installer's RECORD, by upstream path."""

    @classmethod
    def at(cls, engine: Engine, root: Path) -> "Installation | None":
        """None unless exactly one installed wheel contains the package."""
        found = []
        for distribution in distributions(name=engine.name, path=[str(root)]):
            with suppress(csv.Error, UnicodeDecodeError):
                rows = csv.reader((distribution.read_text("RECORD") or "").splitlines())
                ours = (row for row in rows if row[1:] and row[0].startswith(f"{engine.name}/"))
                if hashes := {engine.source_prefix + row[0]: row[1] for row in ours}:
                    found.append(cls(distribution.version, hashes))
        return found[0] if len(found) == 1 else None

    def installed(self, upstream_path: str, content: bytes | None) -> bool:
        """Whether the installer wrote this content at this path. None means no file."""
        if content is None or upstream_path not in self.hashes:
            return content is None and upstream_path not in self.hashes
        algorithm, _, expected = self.hashes[upstream_path].partition("=")
        if algorithm not in ("sha256", "sha384", "sha512"):
            return False
        actual = urlsafe_b64encode(hashlib.new(algorithm, content).digest())
        return actual.rstrip(b"=").decode() == expected.rstrip("=")


class ReleasedFiles:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self.texts: dict[str, str | None] = {}
        """The released text of those files for which it has become known."""

    def consider(self, path: str, text: str | None) -> None:
        """Find a file's released text: from git, or by checking `text` against its hash."""
        if path in self.texts:
            return
        if self._installation:
            for candidate in (text, None):
                if self._installation.installed(path, as_bytes(candidate)):
                    self.texts[path] = candidate
        elif self._tagged:
            checkout, tag = self._tagged
            self.texts[path] = checkout.read(tag, path)

    def has(self, path: str, text: str | None) -> bool:
        return path in self.texts and self.texts[path] == text

    @cached_property
    def _installation(self) -> Installation | None:
        return Installation.at(self._tree.release.engine, self._tree.root)

    @cached_property
    def _tagged(self) -> tuple[Checkout, str] | None:
        checkout = Checkout.around(self._tree.release.engine, self._tree.root)
        with suppress(ToolgraftError):  # patching does not need git
            if checkout and (tag := checkout.latest_tag()):
                return checkout, f"refs/tags/{tag}"
        return None
