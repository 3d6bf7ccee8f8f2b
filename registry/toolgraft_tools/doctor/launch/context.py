"""A command and its environment: variables, working folder and visible file system."""

import os
import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from toolgraft._errors import UsageError
from toolgraft_tools.doctor.launch.expansion import assignments
from toolgraft_tools.doctor.launch.limits import spend
from toolgraft_tools.doctor.launch.text import Files, Text, Word, shown, unknowns

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
FOLLOWS = "It is a worker, which may have no clients of its own."


@dataclass(frozen=True, kw_only=True)
class Context:
    variables: Mapping[str, Text] = field(default_factory=dict)
    folders: tuple[str, ...] = ("/",)
    """The working folder, or the candidates if it is not known."""
    mounts: Mapping[str, Path | Text | str] = field(default_factory=lambda: {"/": Path("/")})
    """Folders, files or files' contents. A volume that we cannot see has the text about it."""
    image: str | None = None
    adds_packages: bool = False
    """Whether packages may be installed before the command runs."""
    unread: tuple[str, ...] = ()
    """Files and other sources that may set variables, but could not be read."""
    doubt: str | None = None
    """Why it may work without flags that it seems to lack."""
    crlf: str | None = None
    """A script on the way to the command that has Windows line ends."""
    notes: tuple[str, ...] = ()
    label: str | None = None
    """Which service or container of the file this is."""
    restart: str | None = None

    def get(self, name: str, default: str = "") -> str:
        return self.variables[name].value if name in self.variables else default

    @property
    def python_path(self) -> list[str]:
        """An unset `$PYTHONPATH` within it is left out."""
        folders = self.get("PYTHONPATH").split(":") if self.get("PYTHONPATH") else []
        return [each or "." for each in folders if shown(each).strip("$()") != "PYTHONPATH"]

    def with_variables(self, variables: Mapping[str, Text]) -> "Context":
        spend()
        return replace(self, variables={**self.variables, **variables})

    def without_variables(self, *names: str) -> "Context":
        return replace(self, variables={k: v for k, v in self.variables.items() if k not in names})

    def with_unread(self, what: str) -> "Context":
        return replace(self, unread=(*self.unread, shown(what)))

    def with_file(self, text: Text | None, name: str) -> "Context":
        return self.with_unread(name) if text is None else self.with_variables(assignments(text))

    def with_note(self, note: str) -> "Context":
        return replace(self, notes=(*self.notes, note))

    def with_folder(self, folder: str) -> "Context":
        return replace(self, folders=(self.absolute(folder),))

    def remote(self) -> "Context":
        """Return the context of a container or another machine, whose files we cannot see."""
        return Context(mounts={}, label=self.label, restart=self.restart, crlf=self.crlf)

    def absolute(self, path: str) -> str:
        paths = [posixpath.normpath(posixpath.join(folder, path)) for folder in self.folders]
        return next((each for each in paths if self._find(each) is not None), paths[0])

    def locate(self, path: str) -> Path | None:
        """Return where the file or folder is on this machine, if it is here."""
        found = self._find(self.absolute(path)) if path else None
        return found if isinstance(found, Path) else None

    def read(self, files: Files, path: str) -> Text | None:
        found = self._find(self.absolute(path))
        if isinstance(found, Path) and os.access(found, os.R_OK) and found.is_file():
            files.included.add(os.path.realpath(found))
            return files.read(found)
        return found if isinstance(found, Text) else None

    def head(self, path: str, size: int = 1024) -> str:
        """Return the start of a file, which may be large or binary."""
        found = self._find(self.absolute(path))
        if isinstance(found, Path) and os.access(found, os.R_OK) and found.is_file():
            with found.open("rb") as file:
                return file.read(size).decode("utf-8-sig", "replace")
        return found.value[:size] if isinstance(found, Text) else ""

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
        """Put a virtual or conda environment first on PATH. None means one that was not found."""
        if prefix is None or not self.locate(prefix):
            return self.with_variables({"PATH": Text.unknown("PATH")})
        prefix = self.absolute(prefix)
        path = f"{prefix}/bin:{self.get('PATH', SYSTEM_PATH)}"
        return self.with_variables({"PATH": Text.of(path), "VIRTUAL_ENV": Text.of(prefix)})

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
        spend()
        for point in sorted(self.mounts, key=len, reverse=True):
            if Path(path).is_relative_to(point):
                target = self.mounts[point]
                if not isinstance(target, Path):
                    return target if path == point and isinstance(target, Text) else None
                found = target / Path(path).relative_to(point)
                return found if os.access(found, os.F_OK) else None
        return None


@dataclass(frozen=True)
class Command:
    words: Sequence[Word]
    context: Context
    error: UsageError | None = None
    """Why the command is not what its author meant. It is raised only if it starts a server."""


def here(*folders: Path, restart: str | None = None) -> Context:
    """Return the context of a command started from the shell that runs the doctor."""
    variables = {name: Text.of(value) for name, value in os.environ.items()}
    names = dict.fromkeys(str(folder.absolute()) for folder in (*folders, Path()))
    return Context(variables=variables, folders=tuple(names), restart=restart)
