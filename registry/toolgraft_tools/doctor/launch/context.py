"""A command, and what surrounds it: variables, folders, a container."""

import os
import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from toolgraft._errors import UsageError
from toolgraft_tools.doctor.launch.sources import Files
from toolgraft_tools.doctor.launch.text import Text, Word, shown, unknowns

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


@dataclass(frozen=True, kw_only=True)
class Context:
    variables: Mapping[str, Text] = field(default_factory=dict)
    folders: tuple[str, ...] = ("/",)
    """The working folder, or each that it may be."""
    mounts: Mapping[str, Path | Text] = field(default_factory=lambda: {"/": Path("/")})
    """What can be seen of its file system from here: folders, files, and files' contents."""
    image: str | None = None
    adds_packages: bool = False
    """Whether something is installed on the way to the command."""
    unread: tuple[str, ...] = ()
    """What may set more variables, but could not be read."""
    notes: tuple[str, ...] = ()
    label: str | None = None
    """Which of a file's services or containers it is."""
    restart: str | None = None

    def get(self, name: str, default: str = "") -> str:
        return self.variables[name].value if name in self.variables else default

    def setting(self, variables: Mapping[str, Text]) -> "Context":
        return replace(self, variables={**self.variables, **variables})

    def lacking(self, what: str) -> "Context":
        return replace(self, unread=(*self.unread, shown(what)))

    def noting(self, note: str) -> "Context":
        return replace(self, notes=(*self.notes, note))

    def inside(self, folder: str) -> "Context":
        return replace(self, folders=(self.absolute(folder),))

    def elsewhere(self, image: str | None = None) -> "Context":
        """In a container or on another machine, of which nothing can be seen yet."""
        return Context(mounts={}, image=image, label=self.label, restart=self.restart)

    def absolute(self, path: str) -> str:
        paths = [posixpath.normpath(posixpath.join(folder, path)) for folder in self.folders]
        return next((each for each in paths if self._find(each) is not None), paths[0])

    def locate(self, path: str) -> Path | None:
        """Where that file or folder is on this machine, if it is."""
        found = self._find(self.absolute(path)) if path else None
        return found if isinstance(found, Path) else None

    def read(self, files: Files, path: str) -> Text | None:
        found = self._find(self.absolute(path))
        if isinstance(found, Path):
            return files.read(found) if os.access(found, os.R_OK) and found.is_file() else None
        return found

    def head(self, path: str) -> str:
        """The first lines of a file of any size and kind."""
        found = self._find(self.absolute(path))
        if isinstance(found, Path) and os.access(found, os.R_OK) and found.is_file():
            with found.open("rb") as file:
                return file.read(1024).decode("utf-8-sig", "replace")
        return found.value[:1024] if isinstance(found, Text) else ""

    def which(self, program: str) -> str | None:
        if "/" in program:
            return self.absolute(program) if self.locate(program) else None
        for folder in self.get("PATH", SYSTEM_PATH).split(":"):
            if unknowns(folder):
                break
            if (found := self.locate(f"{folder or '.'}/{program}")) and found.is_file():
                return self.absolute(f"{folder or '.'}/{program}")
        return None

    def activated(self, prefix: str | None) -> "Context":
        """With a virtual or conda environment first on PATH. None is one that was not found."""
        if prefix is None or not self.locate(prefix):
            return self.setting({"PATH": Text.unknown("PATH")})
        prefix = self.absolute(prefix)
        path = f"{prefix}/bin:{self.get('PATH', SYSTEM_PATH)}"
        return self.setting({"PATH": Text.of(path), "VIRTUAL_ENV": Text.of(prefix)})

    def conda_prefix(self, name: str) -> str | None:
        if "/" in name:
            return name
        home = self.get("HOME", "/root")
        program = self.get("CONDA_EXE") or self.which("conda") or ""
        bases = [self.get("MAMBA_ROOT_PREFIX"), posixpath.dirname(posixpath.dirname(program))]
        usual = (".conda", "miniconda3", "anaconda3", "miniforge3", "micromamba")
        bases += [*(f"{home}/{each}" for each in usual), "/opt/conda"]
        prefixes = (each if name == "base" else f"{each}/envs/{name}" for each in bases if each)
        return next((each for each in prefixes if self.locate(f"{each}/conda-meta")), None)

    def _find(self, path: str) -> Path | Text | None:
        for point in sorted(self.mounts, key=len, reverse=True):
            if Path(path).is_relative_to(point):
                target = self.mounts[point]
                if isinstance(target, Text):
                    return target if path == point else None
                found = target / Path(path).relative_to(point)
                return found if os.access(found, os.F_OK) else None
        return None


@dataclass(frozen=True)
class Command:
    words: Sequence[Word]
    context: Context
    damage: UsageError | None = None
    """Why it is not the command that its author meant. That matters if it is a launch."""


def here(*folders: Path, restart: str | None = None) -> Context:
    """For what the operator would start from the shell that runs the doctor."""
    variables = {name: Text.of(value) for name, value in os.environ.items()}
    names = dict.fromkeys(str(folder.absolute()) for folder in (*folders, Path()))
    return Context(variables=variables, folders=tuple(names), restart=restart)
