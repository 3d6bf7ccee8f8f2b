"""An engine's files on disk. Engines import this module, so it needs no git."""

from dataclasses import dataclass
from pathlib import Path

from toolgraft._errors import UsageError
from toolgraft.catalog import Release


@dataclass(frozen=True)
class Tree:
    release: Release
    root: Path
    """The folder that holds the package."""

    def locate(self, upstream_path: str) -> Path:
        """Where a file named in a patch is. It must be inside the package."""
        engine = self.release.engine
        package = (self.root / engine.name).resolve()
        inside = upstream_path.removeprefix(f"{engine.source_prefix}{engine.name}/")
        path = (package / inside).resolve()
        if inside == upstream_path or ".." in inside.split("/") or package not in path.parents:
            raise UsageError(
                f"A patch names {upstream_path}, but patches may change only files under "
                f"{engine.source_prefix}{engine.name}/."
            )
        return path

    def read(self, upstream_path: str) -> str | None:
        return as_text(read_bytes(self.locate(upstream_path)))


def read_bytes(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


def as_text(content: bytes | None) -> str | None:
    return None if content is None else content.decode(errors="replace")
