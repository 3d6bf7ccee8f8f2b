"""The JSON that `which` and `matrix` print."""

from typing import Any

from toolgraft_tools.identify import Identity
from toolgraft_tools.matrix.verdicts import Serving, Verdict

VERSION = 1


def identity_json(identity: Identity) -> dict[str, Any]:
    return {
        "model": identity.name,
        "family": identity.family and identity.family.name,
        "format": identity.format,
        "architectures": identity.architectures,
    }


def verdict_json(verdict: Verdict) -> dict[str, Any]:
    return {
        "engine": verdict.release.engine.name,
        "version": str(verdict.release.version),
        "loads": verdict.loads,
        "stock": verdict.stock and _serving_json(verdict.stock),
        "toolgraft": verdict.toolgraft and _serving_json(verdict.toolgraft),
        "patches": [patch.name for patch in verdict.patches],
        "problem": verdict.problem,
        "refusal": verdict.refusal,
    }


def _serving_json(serving: Serving) -> dict[str, Any]:
    score = serving.score
    return {
        "tool_parser": serving.parsers.tool,
        "reasoning_parser": serving.parsers.reasoning,
        "passed": score and score.passed,
        "total": score and score.total,
        "modes": score and score.modes,
        "passed_ordinary": score and score.passed_ordinary,
        "state": serving.state,
        "inferred_from": serving.inferred_from and str(serving.inferred_from),
    }
