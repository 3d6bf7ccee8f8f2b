"""What is wrong with the name that a launch gives one parser."""

from dataclasses import dataclass
from typing import Literal

from packaging.version import Version

from toolgraft._registry import installed
from toolgraft.adapter import PREFIX
from toolgraft.catalog._models import Role
from toolgraft_tools.doctor.deployment import Deployment, releases_with

REFUSES = "The server does not start, so clients get no answer."
KINDS: dict[Role, str] = {"tool": "tool-call parser", "reasoning": "reasoning parser"}


@dataclass(frozen=True)
class Mistake:
    code: str
    problem: str
    effect: str
    severity: Literal["error", "warning"] = "error"


def is_needed(deployment: Deployment, role: Role) -> bool:
    registry, identity = installed(), deployment.identity
    if role == "tool":
        return identity.format in registry.tool_calls
    is_all = identity.format not in registry.tool_calls
    return identity.format in registry.reasoning and (identity.reasons or is_all)


def unparsed(deployment: Deployment, role: Role) -> str:
    """What clients see of a model whose markers no parser takes out."""
    if role == "tool":
        return "Clients get calls as raw markers in content, and no tool_calls."
    detector = installed().reasoning.get(deployment.identity.format or "")
    closer = f", with a raw {detector.tags.close} before the answer" if detector else ""
    return f"Clients get the reasoning inside content{closer}."


def mistake(deployment: Deployment, role: Role, name: str) -> Mistake | None:
    launch, kind = deployment.launch, KINDS[role]
    if name.startswith(PREFIX):
        table = installed().tool_calls if role == "tool" else installed().reasoning
        if name.removeprefix(PREFIX) not in table:
            return Mistake("unknown-parser", f"toolgraft has no {kind} {name}.", REFUSES)
        return _misfit(deployment, role, name, {name.removeprefix(PREFIX)})
    since = launch.launcher.automatic_names.get(name)
    if since and (deployment.version is None or deployment.version >= Version(since)):
        return None
    families = installed().builtin(launch.engine.name, role).get(name, [])
    if deployment.takes(role, name) is False:
        is_own = launch.flag(*launch.launcher.own_parser_flags)
        return None if is_own else _absent(deployment, role, name, since)
    return _misfit(deployment, role, name, {family.format for family in families})


def _absent(deployment: Deployment, role: Role, name: str, since: str | None) -> Mistake:
    engine, problem = deployment.launch.engine, f"{deployment.title} has no {KINDS[role]} {name!r}"
    if versions := [since] if since else releases_with(engine, role, name):
        is_gone = deployment.version and Version(str(versions[-1])) < deployment.version
        when = (
            f"the last release with it is {versions[-1]}"
            if is_gone
            else f"it comes with {versions[0]}"
        )
        return Mistake("parser-not-in-release", f"{problem}; {when}.", REFUSES)
    if others := [e.name for e in installed().engines.values() if releases_with(e, role, name)]:
        return Mistake("other-engine-parser", f"{problem}; that name is {others[0]}'s.", REFUSES)
    return Mistake("unknown-parser", f"{problem}.", REFUSES)


def _misfit(deployment: Deployment, role: Role, name: str, formats: set[str]) -> Mistake | None:
    """`formats` are those that the named parser reads."""
    registry, identity, engine = installed(), deployment.identity, deployment.launch.engine.name
    if identity.format is None:
        return None
    is_graft, parser = name.startswith(PREFIX), f"The {KINDS[role]} {name}"
    if not is_needed(deployment, role):
        # Without a family, the model may reason in a way that its template does not show.
        if role == "tool" or is_graft or identity.family is None or _is_own(deployment, name):
            return None
        problem = f"{parser} is named, but this model does not reason."
        effect = "A parser that takes reasoning to be open files the whole answer under it."
        return Mistake("needless-parser", problem, effect, "warning")
    has_own = identity.family is not None and getattr(
        identity.family.builtin.get(engine), role, None
    )
    if role == "tool" or is_graft or not has_own:
        if identity.format in formats:
            return None
    elif _is_own(deployment, name):
        return None
    if role == "reasoning":
        tags = {
            each: registry.reasoning[each].tags
            for each in (*formats, identity.format)
            if each in registry.reasoning
        }
        if any(tags[each].close == tags[identity.format].close for each in formats & {*tags}):
            if not is_graft and not has_own:
                return None
            problem = f"{parser} knows the tags of this model, but was made for other models."
            effect = "Clients may get an answer or a call inside the reasoning, or the reverse."
            return Mistake("wrong-parser", problem, effect, "warning")
    reads = f"reads the format {' or '.join(sorted(formats))}" if formats else "is for other models"
    problem = f"{parser} {reads}, but this model writes {identity.format}."
    return Mistake("wrong-parser", problem, unparsed(deployment, role))


def _is_own(deployment: Deployment, name: str) -> bool:
    served = installed().builtin(deployment.launch.engine.name, "reasoning")
    return deployment.identity.family in served.get(name, ())
