"""Finds what is installed for a launch's Python by reading files. That Python is never run."""

import json
import os
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import Distribution, EntryPoint, distributions
from pathlib import Path
from urllib.parse import unquote, urlsplit

from packaging.version import InvalidVersion, Version

from toolgraft._errors import ToolgraftError
from toolgraft.catalog import Engine
from toolgraft_tools.doctor.launch.arguments import Launch
from toolgraft_tools.doctor.launch.context import Context
from toolgraft_tools.patching import find

# Installers write the `'''exec'` form if the path is too long for a shebang.
_SHEBANG = r"""#!.*\n'''exec' (?:"([^"$]+)"|'([^']+)')|#! *(?:\S*/env +(?:-S +)?)?(\S*python\S*)"""


@dataclass(frozen=True)
class Interpreter:
    python: str
    path: list[Path]
    """The folders that it imports from."""

    def distribution(self, name: str) -> Distribution | None:
        return next(iter(distributions(name=name, path=list(map(str, self.path)))), None)

    def entry_points(self, group: str) -> list[EntryPoint]:
        first: dict[str, Distribution] = {}
        for folder in self.path:
            for metadata in sorted(folder.glob("*.*-info")):
                first.setdefault(metadata.stem.partition("-")[0].lower(), Distribution.at(metadata))
        found: list[EntryPoint] = []
        for each in first.values():
            with suppress(ValueError, TypeError, OSError):  # another package's damaged metadata
                found += each.entry_points.select(group=group)
        return found

    def root(self, engine: Engine) -> Path | None:
        """Return the folder that holds the engine's package, which may be an editable install."""
        folders = list(self.path)
        installed = self.distribution(engine.name)
        with suppress(ValueError, LookupError, TypeError):
            origin = json.loads((installed and installed.read_text("direct_url.json")) or "")
            if origin["dir_info"]["editable"]:
                folders.append(Path(unquote(urlsplit(origin["url"]).path)))
        return next(
            (each for each in folders if os.access(each / engine.name / "__init__.py", os.R_OK)),
            None,
        )

    def version(self, engine: Engine) -> Version | None:
        root, installed = self.root(engine), self.distribution(engine.name)
        if root and not (installed and installed.locate_file("") == root):  # a source checkout
            with suppress(ToolgraftError):
                return find.in_folder(root, [engine], None)[0].release.version
        with suppress(InvalidVersion, TypeError, KeyError):
            return Version(installed.version) if installed else None
        return None


def interpreter(launch: Launch) -> Interpreter | None:
    """Return the launch's Python, or None unless it is on this machine and has the engine."""
    context = launch.context
    python = launch.words and context.which(launch.words[0].value)
    if not python:
        return None
    if not posixpath.basename(python).startswith("python"):
        shebang = re.match(_SHEBANG, context.head(python))
        beside = posixpath.join(posixpath.dirname(_real(context, python)), "python")
        python = (shebang and context.which(shebang[shebang.lastindex or 0])) or beside
    own = context.get("PYTHONPATH").split(":") if context.get("PYTHONPATH") else []
    if launch.words[1:] and launch.words[1].value == "-m":
        own.insert(0, ".")
    folders = [
        *(each or "." for each in own),
        *_with_path_files(context, list(_sites(context, python))),
    ]
    found = Interpreter(python, list(dict.fromkeys(filter(None, map(context.locate, folders)))))
    return found if found.root(launch.engine) or found.distribution(launch.engine.name) else None


def _real(context: Context, path: str) -> str:
    """Follow symlinks within the launch's own file system, which may be a container's."""
    for _ in range(16):
        folder = context.locate(posixpath.dirname(path))
        link = folder and folder / posixpath.basename(path)
        if not (link and link.is_symlink()):
            break
        path = posixpath.normpath(posixpath.join(posixpath.dirname(path), link.readlink()))
    return path


def _sites(context: Context, python: str) -> Iterator[str]:
    """Yield the site-packages folders, in the order in which that Python searches them."""
    real = _real(context, python)
    prefix, base = (posixpath.dirname(posixpath.dirname(each)) for each in (python, real))
    settings = context.head(f"{prefix}/pyvenv.cfg")
    number = re.search(r"python(3\.\d+)", posixpath.basename(real))
    number = re.search(r"(?m)^version\w* *= *(3\.\d+)", settings) or number
    folder = f"python{number[1]}" if number else "python3*"
    prefixes = [prefix]
    if not context.locate(f"{prefix}/pyvenv.cfg") or re.search(
        r"(?mi)^include-system-site-packages *= *true", settings
    ):
        user = [] if context.get("PYTHONNOUSERSITE") else [f"{context.get('HOME', '/root')}/.local"]
        prefixes = [*prefixes[: bool(settings)], *user, f"{base}/local", base, prefix]
    for each in prefixes:
        if found := context.locate(each):
            for name in (folder, "python3"):  # the second is Debian's
                sites = sorted(found.glob(f"lib*/{name}/*-packages"))
                yield from (f"{each}/{site.relative_to(found)}" for site in sites)


def _with_path_files(context: Context, sites: list[str]) -> Iterator[str]:
    """Yield each site folder, followed by the folders that its `.pth` files add."""
    for site in sites:
        yield site
        found = context.locate(site)
        for file in sorted(found.glob("*.pth")) if found else ():
            lines = context.head(f"{site}/{file.name}").splitlines()
            paths = (line.strip() for line in lines if not line.startswith(("#", "import")))
            yield from (posixpath.join(site, path) for path in paths if path)
