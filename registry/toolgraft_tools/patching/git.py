"""An engine's git checkout."""

from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from packaging.version import InvalidVersion, Version

from toolgraft._errors import ToolgraftError
from toolgraft._patches.draft import Read
from toolgraft._patches.tree import as_text, from_root, real
from toolgraft.catalog import Engine
from toolgraft_tools.git import complaint, run_git

INDEX = ""
"""Stands for the index, where a revision is asked for."""


class GitError(ToolgraftError):
    pass


@dataclass(frozen=True)
class Checkout:
    engine: Engine
    top: Path
    prefix: str
    """The folder in it that holds the package. A work tree of the package alone has none."""

    @classmethod
    def around(cls, engine: Engine, root: Path) -> "Checkout | None":
        """A repository further up is some other project's, so its tags mean nothing here."""
        root, prefix = real(root), engine.source_prefix
        if (root / ".git").exists():
            return cls(engine, root, "")
        top = Path(f"{root}/".removesuffix(prefix))
        return (
            cls(engine, top, prefix) if (top / prefix == root and (top / ".git").exists()) else None
        )

    def git(self, *arguments: str | Path, index: Path | None = None) -> str:
        variables = {"GIT_LITERAL_PATHSPECS": "1", "GIT_OPTIONAL_LOCKS": "0"}
        if index:
            variables["GIT_INDEX_FILE"] = str(index)
        result = run_git("-C", self.top, *arguments, variables=variables)
        if result.returncode:
            cause = complaint(result) or f"exit status {result.returncode}"
            raise GitError(f"git {arguments[0]} failed in {self.top}: {cause}.")
        return as_text(result.stdout) or ""

    def latest_tag(self) -> str | None:
        """The nearest tag at or before HEAD that is a version."""
        others: list[str] = []
        while True:
            try:
                tag = self.git("describe", "--tags", "--abbrev=0", "--match=v[0-9]*", *others)
                Version(tag)
            except GitError:
                return None
            except InvalidVersion:  # a fork's own, such as v0.13.0-acme
                if f"--exclude={tag.strip()}" in others:
                    return None
                others.append(f"--exclude={tag.strip()}")
            else:
                return tag.strip()

    def path(self, upstream_path: str) -> str:
        return self.prefix + from_root(self.engine, upstream_path)

    def entry(self, revision: str, upstream_path: str) -> tuple[str, str] | None:
        """The mode and id of a file in a revision, or in the index."""
        listing = ("ls-tree", revision) if revision else ("ls-files", "--stage")
        rows = self.git(listing[0], "-z", listing[1], "--", self.path(upstream_path)).split("\0")
        details, _, path = rows[0].partition("\t")
        if path != self.path(upstream_path) or not details.startswith("100"):
            return None
        fields = details.split()
        if not revision and fields[2] != "0":
            raise GitError(f"{self.top / path} has unmerged changes; resolve them first.")
        return fields[0], fields[2 if revision else 1]

    def read(self, revision: str, upstream_path: str) -> str | None:
        entry = self.entry(revision, upstream_path)
        return self.git("cat-file", "blob", entry[1]) if entry else None

    def reader(self, revision: str) -> Read:
        """Asks git only once for each file."""
        return cache(partial(self.read, revision))
