"""Checks the parser flags: missing, wrong, unnecessary or misspelled."""

from dataclasses import replace

from packaging.version import Version

from toolgraft._registry import installed
from toolgraft.adapter import PREFIX, is_graft_name
from toolgraft.catalog._models import ROLES, Role
from toolgraft_tools.doctor.checks.diagnosis import Diagnosis
from toolgraft_tools.doctor.checks.graft_status import is_native
from toolgraft_tools.doctor.deployment import Deployment, releases_with, survey
from toolgraft_tools.doctor.finding import NO_START, Finding
from toolgraft_tools.doctor.flag_edits import Change
from toolgraft_tools.doctor.launch.arguments import Flag
from toolgraft_tools.doctor.launch.spellings import DYNAMO_FLAGS

_NO_AUTO = 'Requests with tools get HTTP 400 under tool_choice "auto", which is the default.'
_NO_CALLS = "Requests with tools are accepted, but the model's calls may not reach tool_calls."
_KINDS: dict[Role, str] = {"tool": "tool call parser", "reasoning": "reasoning parser"}


def check_parser(diagnosis: Diagnosis, role: Role) -> None:
    deployment, flag, name = diagnosis.deployment, diagnosis.flag(role), diagnosis.name(role)
    mistake = _missing(diagnosis, role) if name is None else _mistake(deployment, role, name)
    if mistake is None:
        return
    changes, family = [], deployment.identity.family
    if deployment.identity.format is None:
        fix = "Use the name that `toolgraft which` gives for the model."
    elif not _is_needed(deployment, role):
        fix, changes = f"Remove {flag}.", [Change(flag, removes=True)]
    elif proposal := _proposal(diagnosis, role):
        changes = [Change(flag, proposal)]
        fix = f"{'Add' if name is None else 'Use'} `{changes[0]}`."
    else:
        diagnosis.needs_graft = True
        lack = f"This release has no {_KINDS[role]} for the model"
        if (
            role == "reasoning"
            and family
            and deployment.launch.engine.name in family.tool_parser_only
        ):
            lack = "The engine's recipe for this model's tool calls has no reasoning parser"
        fix = (
            f"{lack}. Once toolgraft loads, use `{flag} "
            f"{PREFIX}{deployment.identity.format}`; `toolgraft which` shows other releases."
        )
    # A launch with only a tool parser may be for a model that reasons only on request.
    has_tools = deployment.launch.flag(diagnosis.flag("tool"))
    is_optional = name is None and has_tools and family and family.thinking != "open"
    if (doubt := _other_names(diagnosis, role, mistake.code)) or is_optional:
        mistake = replace(mistake, severity="warning")
    doubt = doubt or _other_intent(diagnosis, role, name) or deployment.doubt
    diagnosis.add(replace(mistake, fix=fix), *changes, doubt=doubt)


def _other_names(diagnosis: Diagnosis, role: Role, code: str) -> str | None:
    """Say why a name may be right though the catalogue does not have it."""
    deployment, is_absent = diagnosis.deployment, code in ("unknown-parser", "other-engine-parser")
    name, known = diagnosis.name(role), installed().builtin(deployment.launch.engine.name, role)
    if code == "wrong-parser" and name not in known and not is_graft_name(name):
        return f"The catalogue does not say which models {name} is for."
    if is_absent and diagnosis.grafting.has("passed-by") and not diagnosis.names_graft:
        return "That frontend has parser names of its own."
    if is_absent and not (deployment.python or deployment.verdict.stock or diagnosis.names_graft):
        return "The engine has no parser for this model, so a plugin or a fork may add one."
    return None


def _other_intent(diagnosis: Diagnosis, role: Role, name: str | None) -> str | None:
    launch, family = diagnosis.launch, diagnosis.deployment.identity.family
    if name and launch.flag(*launch.launcher.own_parser_flags):
        return f"The launch loads a parser plugin, which may replace {name}."
    if (mode := launch.value("--tokenizer-mode")) and mode == launch.value(diagnosis.flag("tool")):
        return f"--tokenizer-mode {mode} replaces the model's chat template."
    if not name and role == "reasoning" and family and family.thinking != "open":
        is_off = "false" in launch.value("--default-chat-template-kwargs").lower()
        if is_off or (family.models[1:] and not family.thinking_switch):
            return "This model may not reason, or only when a request asks it to."
    return None if name else launch.context.doubt


def _missing(diagnosis: Diagnosis, role: Role) -> Finding | None:
    deployment, switch = diagnosis.deployment, diagnosis.launch.launcher.tool_switch
    if not _is_needed(deployment, role) or (role == "reasoning" and is_native(deployment)):
        return None
    effect = _unparsed(deployment, role)
    if role == "tool" and diagnosis.launch.has(switch):
        effect = NO_START
    elif role == "tool" and switch:
        effect = _without_switch(deployment)
        if effect == _NO_AUTO:
            effect += " If the model writes a call anyway, its raw markers are in content."
    return Finding("missing-parser", f"{diagnosis.flag(role)} is missing.", effect)


def _without_switch(deployment: Deployment) -> str:
    launch, format = deployment.launch, deployment.identity.format
    mode, natives = launch.value("--tokenizer-mode") or "auto", launch.launcher.native_tokenizers
    if is_native(deployment) or mode in natives:
        return _NO_CALLS
    if mode == "auto" and format in natives:
        return f"If the server picks the {format} tokenizer: {_NO_CALLS} Otherwise: {_NO_AUTO}"
    return _NO_AUTO


def _proposal(diagnosis: Diagnosis, role: Role) -> str | None:
    verdict, grafting = diagnosis.deployment.verdict, diagnosis.grafting
    # A launch that already needs toolgraft to start loses nothing by a second graft.
    may_graft = grafting.will_load or (diagnosis.names_graft and not grafting.obstacles)
    sides = (verdict.best, verdict.toolgraft) if may_graft else (verdict.stock,)
    names: list[str | None] = [getattr(side.parsers, role) for side in sides if side]
    return next(filter(None, names), None)


def check_switch(diagnosis: Diagnosis) -> None:
    launch, parser = diagnosis.launch, diagnosis.name("tool")
    if not (name := launch.launcher.tool_switch):
        return
    doubt, tool_flag = launch.context.doubt, diagnosis.flag("tool")
    doubt = doubt if launch.flag(tool_flag) else diagnosis.doubts.get(tool_flag, doubt)
    if parser and not launch.has(name):
        problem = f"{name} is turned off." if launch.flag(name) else f"{name} is missing."
        effect = _without_switch(diagnosis.deployment)
        finding = Finding("missing-switch", problem, effect, f"Add `{name}`.")
        diagnosis.add(finding, Change(name), doubt=doubt)
    elif launch.has(name) and not parser and not _is_needed(diagnosis.deployment, "tool"):
        problem = f"{name} needs {tool_flag}."
        if diagnosis.deployment.identity.format:
            finding = Finding("needless-parser", problem, NO_START, f"Remove {name}.")
            diagnosis.add(finding, Change(name, removes=True), doubt=diagnosis.deployment.doubt)
        else:
            fix = "Add the parser that `toolgraft which` gives for the model."
            diagnosis.add(Finding("missing-parser", problem, NO_START, fix), doubt=doubt)


def check_spelling(diagnosis: Diagnosis) -> None:
    launcher, title = diagnosis.launch.launcher, diagnosis.deployment.title
    version, known = diagnosis.deployment.version, survey(diagnosis.launch.engine)
    old_flags = launcher.removed_flags if version and all(version < v for v in known) else ()
    launchers = [each.facts.launcher for each in installed().engines.values() if each.facts]
    switches = {name for each in launchers for name in (each.tool_switch, *each.removed_flags)}
    for flag in diagnosis.launch.flags:
        if flag.name in switches - {launcher.tool_switch, *old_flags}:
            finding = Finding("unknown-flag", f"{title} has no flag {flag.name}.", NO_START)
            diagnosis.add(replace(finding, fix="Remove it."), Change(flag.name, removes=True))
        elif flag.is_refused:
            _misspelled(diagnosis, flag)
        elif flag.name == launcher.config_flag and flag.word.value.startswith(f"{flag.name}="):
            problem = f"{title} ignores {flag.name}=FILE."
            effect = "The server runs without that file's flags, or does not start."
            fix = f"Write `{flag.name} {flag.value}`, as two words."
            diagnosis.add(Finding("config-ignored", problem, effect, fix))


def _misspelled(diagnosis: Diagnosis, flag: Flag) -> None:
    title, spelling = diagnosis.deployment.title, flag.spelling.value
    if spelling == flag.name:
        problem = f"{flag.name} and its value are a single word, which {title} rejects."
        fix = f"Write {flag.name}=VALUE, or give each word on its own."
    else:
        problem, fix = f"{title} does not accept {spelling} for {flag.name}.", f"Write {flag.name}."
    value = None if flag.name == diagnosis.launch.launcher.tool_switch else flag.value
    last = diagnosis.launch.flag(flag.name) or flag
    change = diagnosis.changes.get(flag.name, Change(flag.name, value and last.value))
    is_ours = flag.name not in diagnosis.launch.launcher.own_parser_flags
    diagnosis.add(Finding("misspelt-flag", problem, NO_START, fix), *[change] * is_ours)


def check_dynamo(diagnosis: Diagnosis) -> None:
    """Check a worker of NVIDIA Dynamo, whose frontend does the parsing with parsers of its own."""
    deployment, launch = diagnosis.deployment, diagnosis.launch
    format = deployment.identity.format
    diagnosis.notes.append("Dynamo parses the output. Only its tool parser's format is checked.")
    if diagnosis.overridden or any(is_graft_name(each.value) for each in launch.flags):
        problem, effect = "Dynamo's frontend bypasses toolgraft.", "No graft parses the output."
        diagnosis.add(Finding("passed-by", problem, effect, "Use Dynamo's own parsers."))
    for role in (each for each in ROLES if _is_needed(deployment, each)):
        flag, effect = DYNAMO_FLAGS[role], _unparsed(deployment, role)
        name, fix = launch.value(flag), f"Set {flag} to Dynamo's parser for the format {format}."
        stock = (installed().builtin(each, role).get(name, ()) for each in installed().engines)
        formats = launch.launcher.dynamo_formats.get(name) or {f.format for e in stock for f in e}
        if not name:
            finding = Finding("missing-parser", f"{flag} is missing.", effect, fix)
            diagnosis.add(finding, doubt="Dynamo's frontend may have parser flags of its own.")
        elif role == "tool" and formats and format not in formats:
            problem = f"The tool call parser {name} is not for this model, which writes {format}."
            diagnosis.add(Finding("wrong-parser", problem, effect, fix), doubt=deployment.doubt)


def _is_needed(deployment: Deployment, role: Role) -> bool:
    registry, identity = installed(), deployment.identity
    calls, reasons = identity.format in registry.tool_calls, identity.format in registry.reasoning
    return calls if role == "tool" else reasons and (identity.reasons or not calls)


def _unparsed(deployment: Deployment, role: Role) -> str:
    """Describe what clients see if no parser removes the model's markers."""
    if role == "tool":
        return "Clients get calls as raw markers in content, and no tool_calls."
    detector = installed().reasoning.get(deployment.identity.format or "")
    closer = f", with a raw {detector.tags.close} before the answer" if detector else ""
    return f"Clients get the reasoning inside content{closer}."


def _mistake(deployment: Deployment, role: Role, name: str) -> Finding | None:
    """Return what is wrong with the name, if anything. The caller adds the fix."""
    launch, kind = deployment.launch, _KINDS[role]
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
    stock = deployment.verdict.stock
    if stock and not stock.is_borrowed and name == getattr(stock.parsers, role):
        return None  # an older release may serve the model with another family's parser
    return _mismatch(deployment, role, name, {family.format for family in families})


def _absent(deployment: Deployment, role: Role, name: str, since: str | None) -> Finding:
    engine, problem = deployment.launch.engine, f"{deployment.title} has no {_KINDS[role]} {name!r}"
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
    is_graft, parser = name.startswith(PREFIX), f"The {_KINDS[role]} {name}"
    if not _is_needed(deployment, role):
        # Without a family, the model may reason in a way that its template does not show.
        if role == "tool" or is_graft or identity.family is None or _is_own(deployment, name):
            return None
        problem = f"{parser} is set, but this model does not reason."
        effect = "A parser that expects reasoning first may return the entire answer as reasoning."
        return Finding("needless-parser", problem, effect, severity="warning")
    has_own = identity.family and getattr(identity.family.builtin.get(engine), role, None)
    # Stock reasoning parsers for one format differ in how they expect reasoning to start, so a
    # family that has its own must use it. For any other parser, the format decides.
    if role == "tool" or is_graft or not has_own:
        if identity.format in formats:
            return None
    elif _is_own(deployment, name):
        return None
    if role == "reasoning":
        closers = {detector.tags.close for e in formats if (detector := registry.reasoning.get(e))}
        if registry.reasoning[identity.format].tags.close in closers:
            if not is_graft and not has_own:
                return None
            problem = f"{parser} uses this model's tags, but was written for other models."
            effect = "Clients may get an answer or a call inside the reasoning, or the reverse."
            return Finding("wrong-parser", problem, effect, severity="warning")
    names = " or ".join(sorted(formats))
    reads = f"parses the format {names}" if names else "is for other models"
    problem = f"{parser} {reads}, but this model writes {identity.format}."
    return Finding("wrong-parser", problem, _unparsed(deployment, role))


def _is_own(deployment: Deployment, name: str) -> bool:
    served = installed().builtin(deployment.launch.engine.name, "reasoning")
    return deployment.identity.family in served.get(name, ())
