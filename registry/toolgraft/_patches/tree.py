"""An engine's files on disk, by their paths in its upstream repository."""

import os
from dataclasses import dataclass
from pathlib import Path

from toolgraft._errors import UsageError
from toolgraft._patches import in_memory
from toolgraft.catalog import Engine, Release


@dataclass(frozen=True)
class Tree:
    release: Release
    root: Path
    """The folder that holds the package."""

    @property
    def package(self) -> Path:
        return real(self.root / self.release.engine.name)

    def locate(self, upstream_path: str) -> Path:
        """Where a file named in a patch is. It must be inside the package."""
        engine = self.release.engine
        path = real(self.root / from_root(engine, upstream_path))
        if self.package not in path.parents:
            raise UsageError(
                f"{upstream_path} is a link to {path}, but patches may change only files under "
                f"{package_path(engine)}; install the engine without symbolic links."
            )
        return path

    def read(self, upstream_path: str) -> str | None:
        if upstream_path in in_memory.texts:
            return in_memory.texts[upstream_path]
        return as_text(read_bytes(self.locate(upstream_path)))


def package_path(engine: Engine) -> str:
    """The package's folder in upstream's repository, with a final slash."""
    return f"{engine.source_prefix}{engine.name}/"


def from_root(engine: Engine, upstream_path: str) -> str:
    """A file's path from the folder that holds the package."""
    package = package_path(engine)
    parts = upstream_path.lower().split("/")
    if not upstream_path.startswith(package) or {"", ".", "..", ".git"}.intersection(parts):
        raise UsageError(
            f"A patch names {upstream_path}, but patches may change only files under {package}."
        )
    return upstream_path.removeprefix(engine.source_prefix)


def real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # resolve() raises for a loop of links


def read_bytes(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


def as_text(content: bytes | None) -> str | None:
    """`as_bytes` gives the same bytes back, whatever their encoding."""
    return None if content is None else content.decode(errors="surrogateescape")


def as_bytes(text: str | None) -> bytes | None:
    return None if text is None else text.encode(errors="surrogateescape")
