"""Builds and caches a Python environment with an engine's official wheel, for use without a GPU."""

import hashlib
import platform
import shutil
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatch
from importlib.metadata import distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version
from uv import find_uv_bin

from toolgraft._errors import ToolgraftError, UsageError
from toolgraft.catalog import Release, ScriptedServer
from toolgraft_tools.cache import cache_folder
from toolgraft_tools.compat.process import running
from toolgraft_tools.compat.uv_settings import uv_workplace
from toolgraft_tools.files import locked

Report = Callable[[str], None]

# Every release gets the same torch. The package index's build has CUDA, but imports without a GPU.
_CONDA_PACKAGES = ("python=3.11", "pytorch=2.13.0=cpu*", "torchvision=0.28.0=cpu*")
_INDEX_TORCH = ("torch==2.14.1", "torchvision==0.29.1")
_PYTHON_RANGE = ">=3.11,<3.14"
_STAMP = "toolgraft-recipe"
_TOOLGRAFT_NEEDS = ("pluggy", "packaging")


@dataclass(frozen=True)
class Environment:
    release: Release
    server: ScriptedServer
    folder: Path

    @property
    def python(self) -> Path:
        return self.folder / "bin" / "python"

    @property
    def home(self) -> Path:
        """Servers keep their caches here, which makes later starts seconds faster."""
        home = self.folder / "home"
        home.mkdir(exist_ok=True)
        return home

    @property
    def site_packages(self) -> Path:
        return next(self.folder.glob("lib/python3.*/site-packages")).resolve()


def log_path(name: str) -> Path:
    """Creates an empty log file."""
    path = cache_folder() / "logs" / f"{name}.log"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"")
    return path


def check_runnable(release: Release) -> ScriptedServer:
    engine = release.engine
    if engine.server is None:
        raise UsageError(f"The plugin for {engine.name} has no scripted server to test with.")
    if release.version < Version(engine.server.oldest):
        raise UsageError(f"{release} is too old; compat runs {engine.server.oldest} and later.")
    if platform.system() != "Linux":
        raise ToolgraftError(f"{engine.name} runs only on Linux; use a Linux machine or container.")
    return engine.server


def ensure_environment(release: Release, report: Report, use_conda: bool = True) -> Environment:
    server = check_runnable(release)
    folder = cache_folder() / "envs" / f"{release.engine.name}-{release.version}"
    environment = Environment(release, server, folder)
    recipe = (
        _CONDA_PACKAGES,
        _INDEX_TORCH,
        _TOOLGRAFT_NEEDS,
        server.leave_out,
        server.add,
        server.block,
    )
    digest = hashlib.sha256(repr(recipe).encode()).hexdigest()
    stamp = folder / _STAMP

    def is_built() -> bool:
        return stamp.is_file() and stamp.read_text() == digest and environment.python.exists()

    if not is_built():
        folder.parent.mkdir(parents=True, exist_ok=True)
        report(f"{release}: building its environment in {folder}")
        with locked(folder.parent):
            if not is_built():
                with uv_workplace() as (workplace, variables):
                    _Builder(environment, report, workplace, variables).build(use_conda)
                stamp.write_text(digest)
    stamp.touch()
    return environment


def prune(days: float, report: Report, dry_run: bool) -> list[Path]:
    """Deletes the environments that have not been used for this many days, and returns them."""
    folder = cache_folder() / "envs"
    if not folder.is_dir():
        return []
    with locked(folder):  # waits for a build, whose environment has no stamp yet
        old = [
            each
            for each in sorted(folder.iterdir())
            if each.is_dir() and time.time() - _last_use(each) >= days * 86400
        ]
        for each in [] if dry_run else old:
            report(f"deleting {each}")
            (each / _STAMP).unlink(missing_ok=True)  # first, so a partly deleted one is never used
            shutil.rmtree(each)
    return old


def _last_use(folder: Path) -> float:
    stamp = folder / _STAMP
    return stamp.stat().st_mtime if stamp.exists() else 0


class _Builder:
    def __init__(
        self, environment: Environment, report: Report, workplace: Path, variables: dict[str, str]
    ) -> None:
        self._environment = environment
        self._release = environment.release
        self._report = report
        self._log = log_path(f"{environment.folder.name}-build")
        self._workplace, self._variables = workplace, variables

    def build(self, use_conda: bool) -> None:
        folder, server = self._environment.folder, self._environment.server
        self._make_venv()
        wheel = ("--no-deps", "--only-binary", ":all:", str(self._release))
        self._report(f"{self._release}: fetching the official wheel")
        if not self._install(*wheel):
            shutil.rmtree(folder)
            raise UsageError(
                f"Your package index has no wheel of {self._release} for this machine; "
                f"check the version and the connection (log: {self._log})."
            )
        wanted = [*self._requirements(), *server.add, *_TOOLGRAFT_NEEDS]
        blocked = list(server.block)
        if use_conda and self._replace_with_conda():
            blocked += ["torch", "torchvision"]
            self._report(f"{self._release}: installing its requirements")
        else:
            self._make_venv()
            wanted += _INDEX_TORCH
            self._report(f"{self._release}: installing its requirements and torch (about 5 GB)")
        overrides = self._workplace / "toolgraft-overrides.txt"
        pins = [pin for pin in _INDEX_TORCH if pin in wanted]
        overrides.write_text(
            "\n".join([*pins, *(f"{name}; python_version<'0'" for name in blocked)])
        )
        # uv splits this option's value at spaces, so pass only the file name.
        self._must(self._install(*wheel) and self._install("--overrides", overrides.name, *wanted))

    def _make_venv(self) -> None:
        shutil.rmtree(self._environment.folder, ignore_errors=True)
        python = sys.executable if (3, 11) <= sys.version_info < (3, 14) else _PYTHON_RANGE
        folder = self._environment.folder
        self._must(self._run(find_uv_bin(), "venv", "--no-project", "--python", python, folder))

    def _replace_with_conda(self) -> bool:
        conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
        if conda is None:
            return False
        self._report(f"{self._release}: installing a CPU build of torch with {Path(conda).name}")
        folder = self._environment.folder
        shutil.rmtree(folder)
        channel = ("--override-channels", "--channel", "conda-forge")
        return self._run(conda, "create", "--yes", "--prefix", folder, *channel, *_CONDA_PACKAGES)

    def _requirements(self) -> list[str]:
        """The wheel's requirements, without those that need a GPU."""
        path = [str(self._environment.site_packages)]
        (wheel,) = distributions(name=self._release.engine.name, path=path)
        leave_out = self._environment.server.leave_out
        return [
            line
            for line in wheel.requires or ()
            if "extra ==" not in line
            and not any(
                fnmatch(canonicalize_name(Requirement(line).name), glob) for glob in leave_out
            )
        ]

    def _install(self, *arguments: str) -> bool:
        python = self._environment.python
        return self._run(find_uv_bin(), "pip", "install", "--python", python, *arguments)

    def _run(self, *command: str | Path) -> bool:
        with running(command, self._log, self._variables, self._workplace) as child:
            return child.wait() == 0

    def _must(self, succeeded: bool) -> None:
        if not succeeded:
            raise ToolgraftError(
                f"Could not build an environment for {self._release}; for details, see {self._log}."
            )
