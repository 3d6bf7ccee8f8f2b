"""Works out which model a launch serves, and on which engine release."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache

from packaging.version import InvalidVersion, Version

from toolgraft._errors import UsageError
from toolgraft._patches.patch import final_release
from toolgraft.catalog import Declared, Engine, Release
from toolgraft.catalog._models import Role
from toolgraft_tools.doctor.interpreter import Interpreter, interpreter
from toolgraft_tools.doctor.launch.arguments import Launch, parser_flags
from toolgraft_tools.doctor.launch.containers import official_entrypoint
from toolgraft_tools.doctor.served_model import ModelFinder
from toolgraft_tools.identify import Identity
from toolgraft_tools.matrix.survey import surveyed
from toolgraft_tools.matrix.verdicts import Verdict, verdict

survey = cache(surveyed)


@dataclass(frozen=True)
class Deployment:
    launch: Launch
    python: Interpreter | None
    version: Version | None
    identity: Identity
    verdict: Verdict
    """For the newest release, if the version is unknown."""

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
    return [version for version, each in survey(engine).items() if name in _parsers(each, role)]


def _parsers(declared: Declared, role: Role) -> frozenset[str]:
    return declared.tool_parsers if role == "tool" else declared.reasoning_parsers


def deployment_of(launch: Launch, version: Version | None, models: ModelFinder) -> Deployment:
    """`version` is the one that the user gave with `--engine`, if any."""
    has_all_flags = all(map(launch.flag, parser_flags(launch.launcher)))
    if launch.unread_config is not None and not has_all_flags:
        raise UsageError(
            f"its config file {launch.unread_config} cannot be read here, and may hold the "
            "parser flags; give that file instead, or the running server's --pid."
        )
    engine, python = launch.engine, interpreter(launch)
    version = version or (python and python.version(engine)) or _image_version(launch)
    newest = max([*survey(engine), *map(Version, engine.tested)], default=Version("0"))
    identity, doubt = models.of(launch)
    if doubt:
        launch = replace(launch, context=launch.context.with_note(doubt))
    judged = verdict(identity, Release(engine, version or newest))
    return Deployment(launch, python, version, identity, judged)


def _image_version(launch: Launch) -> Version | None:
    """Read the image's tag. A third-party image's tag counts only if it is a known release."""
    image, engine = (launch.context.image or "").partition("@")[0], launch.engine
    tag = re.search(
        rf":(?:[^/]*{re.escape(engine.name)}[-_]?)?v?(\d+\.\d+\.\d+(?:\.post\d+|rc\d+)?)[^/]*$",
        image,
    )
    with suppress(InvalidVersion):
        version = Version(tag[1] if tag else "")
        is_release = engine.name in image.lower() and version in survey(engine)
        if is_release or official_entrypoint(launch.launcher, image) is not None:
            return version
    return None
