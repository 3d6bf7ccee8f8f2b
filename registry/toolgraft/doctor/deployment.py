"""What a launch serves, and on which release."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache

from packaging.version import InvalidVersion, Version

from toolgraft._errors import UsageError
from toolgraft.catalog import Declared, Engine, Release
from toolgraft.catalog._models import Role
from toolgraft.doctor.interpreter import Interpreter, interpreter
from toolgraft.doctor.launch.arguments import Launch
from toolgraft.doctor.launch.containers import makers_entrypoint
from toolgraft.doctor.launch.text import shown, unknowns
from toolgraft.patching.patch import final_release
from toolgraft.support.identify import Identity, identify
from toolgraft.support.survey import surveyed
from toolgraft.support.verdicts import Verdict, verdict

survey = cache(surveyed)
_NO_FOLDER = os.devnull


@dataclass(frozen=True)
class Deployment:
    launch: Launch
    python: Interpreter | None
    version: Version | None
    identity: Identity
    verdict: Verdict
    """If the version is unknown, that of the newest release."""

    @property
    def title(self) -> str:
        return f"{self.launch.engine.name} {self.version or ''}".strip()

    def takes(self, role: Role, name: str) -> bool | None:
        """Whether the release has a parser of its own by this name. None if that is not known."""
        releases = releases_with(self.launch.engine, role, name)
        if self.version and final_release(self.version) in survey(self.launch.engine):
            return final_release(self.version) in releases
        is_newer = self.version and self.version > max(
            survey(self.launch.engine), default=self.version
        )
        return None if releases or is_newer or not survey(self.launch.engine) else False


def releases_with(engine: Engine, role: Role, name: str) -> list[Version]:
    return [version for version, each in survey(engine).items() if name in _parsers(each, role)]


def _parsers(declared: Declared, role: Role) -> frozenset[str]:
    return declared.tool_parsers if role == "tool" else declared.reasoning_parsers


class Surveyor:
    """Finds deployments. It remembers models, since reading a folder's template takes a while."""

    def __init__(self, version: Version | None, model: str | None) -> None:
        self._version, self._model = version, model
        self._identify = cache(lambda name: identify(name, online=False))

    def deployment(self, launch: Launch) -> Deployment:
        engine, python = launch.engine, interpreter(launch)
        version = self._version or (python and python.version(engine)) or _tagged(launch)
        newest = max([*survey(engine), *map(Version, engine.tested)], default=Version("0"))
        identity, note = self._identity(launch)
        if note:
            launch = replace(launch, context=launch.context.noting(note))
        judged = verdict(identity, Release(engine, version or newest))
        return Deployment(launch, python, version, identity, judged)

    def _identity(self, launch: Launch) -> tuple[Identity, str | None]:
        """With a note, if it is in doubt."""
        if launch.unread_config is not None and not (
            launch.model
            and launch.flag(launch.launcher.tool_flag)
            and launch.flag(launch.launcher.reasoning_flag)
        ):
            raise UsageError(
                f"its config file {launch.unread_config} cannot be read here, and may hold the "
                "parser flags; give that file instead, or the running server's --pid."
            )
        if self._model:
            return self._identify(self._model), None
        if launch.model is None:
            raise UsageError("it names no model; say which it serves with --model.")
        name, served = launch.model.value, launch.flag(launch.launcher.served_name_flag)
        folder = launch.context.locate(name)
        from_files = self._known(str(folder)) if folder and folder.is_dir() else None
        if from_files and from_files.format:
            return from_files, None
        # An id may be in the catalogue or the hub's cache. A path here may not be the launch's.
        own = [] if folder or re.match(r"[/.~]|.*(://|\ue001)", name) else [name]
        names = (
            re.sub(r"\A.*\ue001|\?.*", "", each) for each in (name, served.value if served else "")
        )
        for each in (*own, *(f"{_NO_FOLDER}/{each}" for each in names)):
            if (identity := self._known(each)) and identity.format:
                if from_files is None:
                    return identity, None
                note = f"The files of {name} show no format, so its name was taken on trust."
                return replace(identity, architectures=from_files.architectures), note
        if missing := unknowns(launch.model.value):
            raise UsageError(
                f"its model is {shown(launch.model.value)}, and the value of {missing[0]} cannot "
                "be read from the launch; say which model it serves with --model."
            )
        return from_files or Identity(name, None, None, None, (), False, ()), None

    def _known(self, model: str) -> Identity | None:
        with suppress(UsageError):
            return self._identify(model)
        return None


def _tagged(launch: Launch) -> Version | None:
    """Another's image may have versions of its own, so its tag must be a release."""
    image, engine = (launch.context.image or "").partition("@")[0], launch.engine
    tag = re.search(
        rf":(?:[^/]*{re.escape(engine.name)}[-_]?)?v?(\d+\.\d+\.\d+(?:\.post\d+|rc\d+)?)[^/]*$",
        image,
    )
    with suppress(InvalidVersion):
        version = Version(tag[1] if tag else "")
        is_release = engine.name in image.lower() and version in survey(engine)
        if is_release or makers_entrypoint(launch.launcher, image) is not None:
            return version
    return None
