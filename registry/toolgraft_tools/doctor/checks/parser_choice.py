"""Checks the parser name that a launch gives for tool calls or for reasoning."""

from packaging.version import Version

from toolgraft._registry import installed
from toolgraft.adapter import PREFIX
from toolgraft.catalog._models import Role
from toolgraft_tools.doctor.deployment import Deployment, releases_with
from toolgraft_tools.doctor.finding import Finding

NO_START = "The server does not start, so clients get no answer."
KINDS: dict[Role, str] = {"tool": "tool call parser", "reasoning": "reasoning parser"}


def is_needed(deployment: Deployment, role: Role) -> bool:
    registry, identity = installed(), deployment.identity
    if role == "tool":
        return identity.format in registry.tool_calls
    only_reasons = identity.format not in registry.tool_calls
    return identity.format in registry.reasoning and (identity.reasons or only_reasons)


def unparsed(deployment: Deployment, role: Role) -> str:
    """Describe what clients see if no parser removes the model's markers."""
    if role == "tool":
        return "Clients get calls as raw markers in content, and no tool_calls."
    detector = installed().reasoning.get(deployment.identity.format or "")
    closer = f", with a raw {detector.tags.close} before the answer" if detector else ""
    return f"Clients get the reasoning inside content{closer}."


def mistake(deployment: Deployment, role: Role, name: str) -> Finding | None:
    """Return what is wrong with the name, if anything. The caller adds the fix."""
    launch, kind = deployment.launch, KINDS[role]
    if name.startswith(PREFIX):
        table = installed().tool_calls if role == "tool" else installed().reasoning
        if name.removeprefix(PREFIX) not in table:
            return Finding("unknown-parser", f"toolgraft has no {kind} {name}.", NO_START)
        return _mismatch(deployment, role, name, {name.removeprefix(PREFIX)})
    # A name such as `auto` lets the engine choose, in the releases that support it.
    since = launch.launcher.automatic_names.get(name)
    if since and (deployment.version is None or deployment.version >= Version(since)):
        return None
    families = installed().builtin(launch.engine.name, role).get(name, [])
    if deployment.takes(role, name) is False:
        # The user's own parser plugin may register any name.
        is_own = launch.flag(*launch.launcher.own_parser_flags)
        return None if is_own else _absent(deployment, role, name, since)
    return _mismatch(deployment, role, name, {family.format for family in families})


def _absent(deployment: Deployment, role: Role, name: str, since: str | None) -> Finding:
    engine, problem = deployment.launch.engine, f"{deployment.title} has no {KINDS[role]} {name!r}"
    if versions := [since] if since else releases_with(engine, role, name):
        was_removed = deployment.version and Version(str(versions[-1])) < deployment.version
        when = f"was removed after {versions[-1]}" if was_removed else f"was added in {versions[0]}"
        return Finding("parser-not-in-release", f"{problem}; it {when}.", NO_START)
    if others := [e.name for e in installed().engines.values() if releases_with(e, role, name)]:
        return Finding("other-engine-parser", f"{problem}; it belongs to {others[0]}.", NO_START)
    return Finding("unknown-parser", f"{problem}.", NO_START)


def _mismatch(deployment: Deployment, role: Role, name: str, formats: set[str]) -> Finding | None:
    """Check the parser against the model. `formats` are those that the parser reads."""
    registry, identity, engine = installed(), deployment.identity, deployment.launch.engine.name
    if identity.format is None:
        return None
    is_graft, parser = name.startswith(PREFIX), f"The {KINDS[role]} {name}"
    if not is_needed(deployment, role):
        # Without a family, the model may reason in a way that its template does not show.
        if role == "tool" or is_graft or identity.family is None or _is_own(deployment, name):
            return None
        problem = f"{parser} is set, but this model does not reason."
        effect = "A parser that expects reasoning first may return the entire answer as reasoning."
        return Finding("needless-parser", problem, effect, severity="warning")
    has_own = identity.family is not None and getattr(
        identity.family.builtin.get(engine), role, None
    )
    # Stock reasoning parsers for one format differ in how they expect reasoning to start, so a
    # family that has its own must use it. For any other parser, the format decides.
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
            problem = f"{parser} uses this model's tags, but was written for other models."
            effect = "Clients may get an answer or a call inside the reasoning, or the reverse."
            return Finding("wrong-parser", problem, effect, severity="warning")
    reads = (
        f"parses the format {' or '.join(sorted(formats))}" if formats else "is for other models"
    )
    problem = f"{parser} {reads}, but this model writes {identity.format}."
    return Finding("wrong-parser", problem, unparsed(deployment, role))


def _is_own(deployment: Deployment, name: str) -> bool:
    served = installed().builtin(deployment.launch.engine.name, "reasoning")
    return deployment.identity.family in served.get(name, ())
