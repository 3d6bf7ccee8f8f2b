"""The JSON that `which` and `matrix` print."""

from typing import Any

from toolgraft_tools.identify import Identity
from toolgraft_tools.matrix.score import SIDES, Score
from toolgraft_tools.matrix.servings import Serving
from toolgraft_tools.matrix.verdicts import Verdict, on_frontend

VERSION = 1
_NO_COUNTS = dict.fromkeys(Score.refusal(0, "none").counts())


def identity_json(identity: Identity) -> dict[str, Any]:
    return {
        "model": identity.name,
        "family": identity.family and identity.family.name,
        "format": identity.format,
        "architectures": identity.architectures,
        "is_guess": identity.is_guess,
    }


def verdict_json(identity: Identity, verdict: Verdict) -> dict[str, Any]:
    other = on_frontend(identity, verdict)
    return {
        "engine": verdict.release.engine.name,
        "version": str(verdict.release.version),
        "loads": verdict.loads,
        **_sides_json(verdict),
        "patches": [patch.name for patch in verdict.patches],
        "problem": verdict.problem,
        "refusal": verdict.refusal,
        "frontend": (
            {"name": other.frontend.name, **_sides_json(other)}
            if other and other.frontend and other.is_measured
            else None
        ),
    }


def _sides_json(verdict: Verdict) -> dict[str, Any]:
    servings = ((side, verdict.serving(side)) for side in SIDES)
    return {side: each and _serving_json(each) for side, each in servings}


def _serving_json(serving: Serving) -> dict[str, Any]:
    score = serving.score
    return {
        "tool_parser": serving.parsers.tool,
        "reasoning_parser": serving.parsers.reasoning,
        "flags_are_borrowed": serving.is_borrowed,
        "passed": score and score.passed,
        "total": score and score.total,
        **(score.counts() if score else _NO_COUNTS),
        "scored_as": serving.family,
        "state": serving.state,
        "inferred_from": serving.inferred_from and str(serving.inferred_from),
    }
