"""An engine's git checkout."""

from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from packaging.version import InvalidVersion, Version

from toolgraft._patches.apply import Read
from toolgraft._patches.tree import as_text, from_root, real
from toolgraft.catalog import Engine
from toolgraft_tools.git import GitError, Repository

INDEX = ""
"""Pass this as a revision to read git's index."""


@dataclass(frozen=True)
class Checkout:
    engine: Engine
    top: Path
    prefix: str
    """The folder in it that holds the package. Empty if the package is at the top."""

    @classmethod
    def around(cls, engine: Engine, root: Path) -> "Checkout | None":
        """A repository further up belongs to another project, and is ignored."""
        root, prefix = real(root), engine.source_prefix
        if (root / ".git").exists():
            return cls(engine, root, "")
        top = Path(f"{root}/".removesuffix(prefix))
        return (
            cls(engine, top, prefix) if (top / prefix == root and (top / ".git").exists()) else None
        )

    @property
    def repository(self) -> Repository:
        return Repository(self.top)

    def latest_tag(self) -> str | None:
        """The nearest tag at or before HEAD that is a version."""
        options = ["--tags", "--abbrev=0", "--match=v[0-9]*"]
        while True:
            try:
                tag = self.repository.text("describe", *options)
                Version(tag)
            except GitError:
                return None
            except InvalidVersion:  # a fork's own, such as v0.13.0-acme
                if f"--exclude={tag}" in options:
                    return None
                options.append(f"--exclude={tag}")
            else:
                return tag

    def path(self, upstream_path: str) -> str:
        return self.prefix + from_root(self.engine, upstream_path)

    def entry(self, revision: str, upstream_path: str) -> tuple[str, str] | None:
        """The mode and id of a file in a revision, or in the index."""
        listing = ("ls-tree", revision) if revision else ("ls-files", "--stage")
        rows = self.repository.text(listing[0], "-z", listing[1], "--", self.path(upstream_path))
        details, _, path = rows.split("\0")[0].partition("\t")
        if path != self.path(upstream_path) or not details.startswith("100"):
            return None
        fields = details.split()
        if not revision and fields[2] != "0":
            raise GitError(f"{self.top / path} has unmerged changes; resolve them first.")
        return fields[0], fields[2 if revision else 1]

    def read(self, revision: str, upstream_path: str) -> str | None:
        entry = self.entry(revision, upstream_path)
        return as_text(self.repository.git("cat-file", "blob", entry[1])) if entry else None

    def reader(self, revision: str) -> Read:
        """Asks git only once for each file."""
        return cache(partial(self.read, revision))
