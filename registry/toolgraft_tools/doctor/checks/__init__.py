"""Runs every check on a deployment, collecting findings and the flag changes that fix them."""

import re
from collections.abc import Iterator

from toolgraft.catalog._models import ROLES
from toolgraft_tools.doctor.checks import flags, release
from toolgraft_tools.doctor.checks.diagnosis import Diagnosis
from toolgraft_tools.doctor.deployment import Deployment
from toolgraft_tools.doctor.finding import Finding
from toolgraft_tools.doctor.launch.arguments import Launch
from toolgraft_tools.doctor.launch.context import FOLLOWS
from toolgraft_tools.doctor.launch.text import unknowns

__all__ = ["Diagnosis", "diagnose"]


def diagnose(deployment: Deployment) -> Diagnosis:
    diagnosis, launch = Diagnosis(deployment), deployment.launch
    if script := launch.context.crlf:
        problem = f"{script} has Windows line ends (CRLF)."
        effect = "A shell takes each CR as part of a word, so the server does not start as written."
        fix = "Save it with Unix line ends, as with `dos2unix`."
        diagnosis.add(Finding("crlf-script", problem, effect, fix))
    if _is_worker(launch):
        diagnosis.notes.append("It serves no chat clients, so it needs no parsers.")
        return diagnosis
    release.check_model(diagnosis)
    if launch.is_dynamo:
        flags.check_dynamo(diagnosis)
        return diagnosis
    # Order matters: later checks see the parser names that earlier ones propose.
    for role in ROLES:
        flags.check_parser(diagnosis, role)
    flags.check_switch(diagnosis)
    flags.check_spelling(diagnosis)
    release.check_measurements(diagnosis)
    release.check_grafting(diagnosis)
    release.check_patches(diagnosis)
    diagnosis.findings.sort(key=lambda finding: finding.severity)
    diagnosis.notes += _unknowns(diagnosis)
    return diagnosis


def _is_worker(launch: Launch) -> bool:
    launcher, rank = launch.launcher, launch.value(launch.launcher.rank_flag)
    if unknowns(rank) and launch.context.doubt == FOLLOWS:
        return not launch.has_parsers
    values = {**launcher.worker_values, launcher.rank_flag: r"[1-9]\d*"}
    has_value = any(re.fullmatch(values[flag], launch.value(flag)) for flag in values)
    return has_value or any(map(launch.has, launcher.worker_flags))


def _unknowns(diagnosis: Diagnosis) -> Iterator[str]:
    deployment, launch, grafting = diagnosis.deployment, diagnosis.launch, diagnosis.grafting
    if deployment.version is None:
        yield (
            f"The version of {launch.engine.name} is unknown, so some checks were skipped; "
            f"give it with --engine {launch.engine.name}==VERSION."
        )
    elif not deployment.verdict.is_surveyed:
        yield f"{deployment.title} was not surveyed, so its architectures and bugs are unchecked."
    if grafting.doubt and not grafting.obstacles:
        yield f"Whether toolgraft will load is unknown: {grafting.doubt}."
    yield from launch.context.notes
    for each in launch.context.unread:
        yield f"{each} was not read, and may set variables."
    for word in launch.hidden:
        yield f"The value of {word.value} is unknown, and is assumed to hold no parser flags."
