"""Works out a launch's model, Python and engine release, by reading files. Nothing is run."""

import json
import os
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import Distribution, EntryPoint, distributions
from pathlib import Path
from urllib.parse import unquote, urlsplit

from packaging.version import InvalidVersion, Version

from toolgraft._errors import ToolgraftError, UsageError
from toolgraft._patches.patch import final_release
from toolgraft.catalog import Engine, Release
from toolgraft.catalog._models import Role
from toolgraft_tools.doctor.launch.arguments import Launch, parser_flags
from toolgraft_tools.doctor.launch.containers import official_entrypoint
from toolgraft_tools.doctor.launch.context import Context
from toolgraft_tools.doctor.launch.limits import MAX_FILE
from toolgraft_tools.doctor.launch.spellings import DYNAMO_TEMPLATE
from toolgraft_tools.doctor.launch.text import shown, unknowns
from toolgraft_tools.identify import Identity, identify, with_template
from toolgraft_tools.matrix.survey import surveyed
from toolgraft_tools.matrix.verdicts import Verdict, verdict
from toolgraft_tools.patching import find

# Installers write the `'''exec'` form if the path is too long for a shebang.
_SHEBANG = r"""#!.*\n'''exec' (?:"([^"$]+)"|'([^']+)')|#! *(?:\S*/env +(?:-S +)?)?(\S*python\S*)"""
survey = cache(surveyed)
_GUESS = "The format is guessed from the model's name; confirm it with --model, or its folder."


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
        holders = (f for f in folders if os.access(f / engine.name / "__init__.py", os.R_OK))
        return next(holders, None)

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
    own = ["." for word in launch.words[1:2] if word.value == "-m"]
    folders = [*own, *context.python_path, *_with_path_files(context, _sites(context, python))]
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
    sees_system = re.search(r"(?mi)^include-system-site-packages *= *true", settings)
    if sees_system or not context.locate(f"{prefix}/pyvenv.cfg"):
        user = [] if context.get("PYTHONNOUSERSITE") else [f"{context.get('HOME', '/root')}/.local"]
        prefixes = [*prefixes[: bool(settings)], *user, f"{base}/local", base, prefix]
    for each in prefixes:
        if found := context.locate(each):
            for name in (folder, "python3"):  # the second is Debian's
                sites = sorted(found.glob(f"lib*/{name}/*-packages"))
                yield from (f"{each}/{site.relative_to(found)}" for site in sites)


def _with_path_files(context: Context, sites: Iterator[str]) -> Iterator[str]:
    """Yield each site folder, followed by the folders that its `.pth` files add."""
    for site in sites:
        yield site
        found = context.locate(site)
        for file in sorted(found.glob("*.pth")) if found else ():
            lines = context.head(f"{site}/{file.name}").splitlines()
            paths = (line.strip() for line in lines if not line.startswith(("#", "import")))
            yield from (posixpath.join(site, path) for path in paths if path)


@dataclass(frozen=True)
class Deployment:
    launch: Launch
    python: Interpreter | None
    version: Version | None
    identity: Identity
    verdict: Verdict
    """For the newest release, if the version is unknown."""
    doubt: str | None
    """Why the model may write another format."""

    @property
    def title(self) -> str:
        return f"{self.launch.engine.name} {self.version or ''}".strip()

    def takes(self, role: Role, name: str) -> bool | None:
        """Whether the release has a stock parser with this name, or None if that is unknown."""
        known, releases = survey(self.launch.engine), releases_with(self.launch.engine, role, name)
        if self.version and final_release(self.version) in known:
            return final_release(self.version) in releases
        # For a release that was not surveyed, only a name that no release has is surely wrong.
        is_beyond = not known or (self.version and self.version > max(known))
        return None if releases or is_beyond else False


def releases_with(engine: Engine, role: Role, name: str) -> list[Version]:
    return [v for v, each in survey(engine).items() if name in getattr(each, f"{role}_parsers")]


def deployment_of(launch: Launch, version: Version | None, models: "ModelFinder") -> Deployment:
    """`version` is the one that the user gave with `--engine`, if any."""
    has_all_flags = all(map(launch.flag, parser_flags(launch.launcher)))
    if launch.unread_config is not None and not has_all_flags:
        raise UsageError(
            f"its config file {launch.unread_config} cannot be read here, and may hold the "
            "parser flags; give that file instead, or the running server's --pid."
        )
    engine, python = launch.engine, interpreter(launch)
    tagged = None if launch.is_dynamo else _image_version(launch)
    version = version or (python and python.version(engine)) or tagged
    newest = max([*survey(engine), *map(Version, engine.tested)], default=Version("0"))
    identity, doubt = models.of(launch)
    context, hidden = launch.context, [w.value for w in launch.hidden if "@" not in w.value]
    if hidden and context.unread:
        context = replace(context, doubt=f"{hidden[0]} may hold flags from {context.unread[0]}.")
    elif unknowns(launch.value(launch.launcher.rank_flag)) and not context.doubt:
        context = replace(context, doubt="Only the node of rank 0 needs parsers.")
    judged = verdict(identity, Release(engine, version or newest))
    return Deployment(replace(launch, context=context), python, version, identity, judged, doubt)


def _image_version(launch: Launch) -> Version | None:
    """Read the image's tag. A third-party image's tag counts only if it is a known release."""
    image, engine = (launch.context.image or "").partition("@")[0], launch.engine
    number = r"\d+\.\d+\.\d+(?:\.post\d+|rc\d+)?"
    tag = re.search(rf":(?:[^/]*{re.escape(engine.name)}[-_]?)?v?({number})[^/]*$", image)
    with suppress(InvalidVersion):
        version = Version(tag[1] if tag else "")
        is_release = engine.name in image.lower() and version in survey(engine)
        if is_release or official_entrypoint(launch.launcher, image) is not None:
            return version
    return None


class ModelFinder:
    """Caches its answers, because rendering a folder's chat template is slow."""

    def __init__(self, requested: str | None) -> None:
        self._requested = requested
        self._identify = cache(lambda name: identify(name, online=False))
        self._with_template = cache(with_template)

    def of(self, launch: Launch) -> tuple[Identity, str | None]:
        """Return the launch's model, and the reason if its format is uncertain."""
        identity = self._identify(self._requested) if self._requested else self._named(launch)
        if template := launch.value(launch.launcher.template_flag) or launch.value(DYNAMO_TEMPLATE):
            text = template if "{%" in template else launch.context.head(template, MAX_FILE)
            if text and (found := self._with_template(identity.name, text)):
                known = () if identity.is_guess else identity.architectures
                return replace(found, architectures=known), None
            return identity, "Its own chat template may teach the model another format."
        is_guess = identity.is_guess and not self._requested
        return identity, _GUESS if is_guess else None

    def _named(self, launch: Launch) -> Identity:
        if launch.model is None:
            raise UsageError("it names no model; give the model with --model.")
        name = launch.model.value
        folder = launch.context.locate(name)
        by_files = self._known(str(folder)) if folder and folder.is_dir() else None
        if by_files and by_files.format:
            return by_files
        for each, is_alias in _names(name, launch, is_here=folder is not None):
            if (identity := self._known(each)) and identity.format:
                architectures = (by_files or identity).architectures
                is_guess = identity.is_guess or is_alias
                return replace(identity, architectures=architectures, is_guess=is_guess)
        if missing := unknowns(name):
            raise UsageError(
                f"its model is {shown(name)}, and the value of {missing[0]} cannot be read from "
                "the launch; give the model with --model."
            )
        return by_files or Identity(name, None, None, None, (), False, ())

    def _known(self, model: str) -> Identity | None:
        with suppress(UsageError):
            return self._identify(model)
        return None


def _names(model: str, launch: Launch, is_here: bool) -> Iterator[tuple[str, bool]]:
    """Yield the names to try, each with whether it may be another model's."""
    if not (is_here or unknowns(model) or re.match(r"[/.~]|.*://", model)):
        yield model, False  # an id, which the catalogue or the hub's cache may have
    for name in (model, launch.value(launch.launcher.served_name_flag)):
        known_end = re.sub(r"\A.*\ue001|\?.*", "", name)
        # Nothing exists under /dev/null, so this identifies by name only. A local folder with the
        # same name might not be the one that the launch uses.
        yield f"{os.devnull}/{known_end}", name is not model
