"""Checks the parser flags: missing, wrong, unnecessary or misspelled."""

from dataclasses import replace

from toolgraft._registry import installed
from toolgraft.adapter import PREFIX
from toolgraft.catalog._models import Role
from toolgraft_tools.doctor.checks import parser_choice
from toolgraft_tools.doctor.checks.diagnosis import Diagnosis
from toolgraft_tools.doctor.checks.graft_status import is_native
from toolgraft_tools.doctor.checks.parser_choice import KINDS, NO_START
from toolgraft_tools.doctor.finding import Finding
from toolgraft_tools.doctor.flag_edits import Change
from toolgraft_tools.doctor.launch.arguments import Flag

_NO_AUTO = 'Requests with tools get HTTP 400 under tool_choice "auto", which is the default.'


def check_parser(diagnosis: Diagnosis, role: Role) -> None:
    deployment, flag, name = diagnosis.deployment, diagnosis.flag(role), diagnosis.name(role)
    mistake = (
        _missing(diagnosis, role) if name is None else parser_choice.mistake(deployment, role, name)
    )
    if mistake is None:
        return
    changes = []
    if deployment.identity.format is None:
        fix = "Use the name that `toolgraft which` gives for the model."
    elif not parser_choice.is_needed(deployment, role):
        fix, changes = f"Remove {flag}.", [Change(flag, removes=True)]
    elif proposal := _proposal(diagnosis, role):
        changes = [Change(flag, proposal)]
        fix = f"{'Add' if name is None else 'Use'} `{changes[0]}`."
    else:
        diagnosis.needs_graft = True
        fix = (
            f"This release has no {KINDS[role]} for the model. Once toolgraft loads, use `{flag} "
            f"{PREFIX}{deployment.identity.format}`; `toolgraft which` shows other releases."
        )
    diagnosis.add(replace(mistake, fix=fix), *changes)


def _missing(diagnosis: Diagnosis, role: Role) -> Finding | None:
    deployment, switch = diagnosis.deployment, diagnosis.launch.launcher.tool_switch
    if not parser_choice.is_needed(deployment, role) or (
        role == "reasoning" and is_native(deployment)
    ):
        return None
    effect = parser_choice.unparsed(deployment, role)
    if role == "tool" and diagnosis.launch.has(switch):
        effect = NO_START
    elif role == "tool" and switch:
        effect = f"{_NO_AUTO} If the model writes a call anyway, its raw markers are in content."
    return Finding("missing-parser", f"{diagnosis.flag(role)} is missing.", effect)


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
    if parser and not launch.has(name):
        problem = f"{name} is turned off." if launch.flag(name) else f"{name} is missing."
        diagnosis.add(Finding("missing-switch", problem, _NO_AUTO, f"Add `{name}`."), Change(name))
    elif (
        launch.has(name)
        and not parser
        and not parser_choice.is_needed(diagnosis.deployment, "tool")
    ):
        problem = f"{name} needs {diagnosis.flag('tool')}."
        if diagnosis.deployment.identity.format:
            finding = Finding("needless-parser", problem, NO_START, f"Remove {name}.")
            diagnosis.add(finding, Change(name, removes=True))
        else:
            fix = "Add the parser that `toolgraft which` gives for the model."
            diagnosis.add(Finding("missing-parser", problem, NO_START, fix))


def check_spelling(diagnosis: Diagnosis) -> None:
    launcher, title = diagnosis.launch.launcher, diagnosis.deployment.title
    launchers = [each.facts.launcher for each in installed().engines.values() if each.facts]
    switches = {name for each in launchers for name in (each.tool_switch, *each.removed_flags)}
    for flag in diagnosis.launch.flags:
        if flag.name in switches - {launcher.tool_switch}:
            problem = f"{title} has no flag {flag.name}."
            finding = Finding("unknown-flag", problem, NO_START, "Remove it.")
            diagnosis.add(finding, Change(flag.name, removes=True))
        elif flag.is_refused:
            _misspelled(diagnosis, flag)
        elif flag.name == launcher.config_flag and flag.word.value.startswith(f"{flag.name}="):
            finding = Finding(
                "config-ignored",
                f"{title} ignores {flag.name}=FILE.",
                "The server runs without that file's flags, or does not start.",
                f"Write `{flag.name} {flag.value}`, as two words.",
            )
            diagnosis.add(finding)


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
    diagnosis.add(Finding("misspelt-flag", problem, NO_START, fix), change)
