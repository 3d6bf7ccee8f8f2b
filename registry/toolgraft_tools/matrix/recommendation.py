"""Whether a release is usable for a model, which one to choose, and how to launch it."""

import shlex
from collections.abc import Sequence
from itertools import pairwise

from toolgraft.catalog import Engine, ParserNames
from toolgraft_tools.identify import Identity
from toolgraft_tools.matrix.verdicts import Verdict

LISTING_CAVEAT = (
    '"Listed" means that the architecture is named in the source code of the release. '
    "It does not guarantee that the weights run."
)


def launch_line(identity: Identity, engine: Engine, parsers: ParserNames) -> str:
    assert engine.facts is not None
    name = f"./{identity.name}" if identity.name.startswith("-") else identity.name
    flags = identity.model.flags.get(engine.name, ()) if identity.model else ()
    return shlex.join([*engine.facts.launcher.command(name, parsers), *flags])


def download_lines(identity: Identity, engine: Engine, version: str) -> list[str]:
    """Commands that fetch the chat templates which the launch line names and the wheel lacks."""
    flags = identity.model.flags.get(engine.name, ()) if identity.model else ()
    if not (engine.facts and engine.facts.source_url):
        return []
    base = engine.facts.source_url.replace("{version}", version)
    return [
        shlex.join(["curl", "-fL", "--create-dirs", "-o", path, base + path])
        for flag, path in pairwise(flags)
        if flag == "--chat-template" and path.startswith("examples/")
    ]


def recommended(verdicts: Sequence[Verdict]) -> Verdict | None:
    """The newest usable release, preferring one that has a score."""
    usable = [each for each in reversed(verdicts) if each.is_usable]
    return max(usable, key=lambda each: each.is_measured, default=None)


def conclusion(
    identity: Identity, verdict: Verdict, surveyed: Sequence[Verdict]
) -> tuple[bool | None, str]:
    """Whether one release is usable (None if that is unknown), and the reason."""
    if identity.format is None:
        return False, "no format was found for the model"
    if verdict.loads is False:
        return False, "it does not list the architecture"
    if verdict.best is None:
        return False, "neither the engine nor toolgraft has a parser for the model"
    if not verdict.is_usable:
        return False, "it passes none of the cases"
    if not verdict.is_surveyed:
        return _unsurveyed(verdict, surveyed)
    if verdict.loads is None:
        return None, "it has a parser, but the model's architecture is unknown"
    side, score = "stock" if verdict.best is verdict.stock else "toolgraft", verdict.best.score
    if score is None:
        return True, f"it lists the architecture and {side} has a parser, which was not measured"
    count = f"{score.passed_ordinary} of {score.total} cases"
    caveat = "" if verdict.best.state == "measured" else f" ({verdict.best.state})"
    return True, f"it lists the architecture, and {side} passes {count}{caveat}"


def _unsurveyed(verdict: Verdict, surveyed: Sequence[Verdict]) -> tuple[bool | None, str]:
    version = verdict.release.version
    later = next((each for each in surveyed if each.release.version > version), None)
    if later and later.loads is False and not version.local:  # a fork may have added it
        return False, f"even the later release {later.release.version} lacks the architecture"
    return None, "it was never surveyed, so its architectures and parsers are unknown"
