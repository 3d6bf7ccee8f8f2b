"""Runs every check on a deployment, collecting findings and the flag changes that fix them."""

from collections.abc import Iterator

from toolgraft.catalog._models import ROLES
from toolgraft_tools.doctor.checks import flags, release
from toolgraft_tools.doctor.checks.diagnosis import Diagnosis
from toolgraft_tools.doctor.deployment import Deployment

__all__ = ["Diagnosis", "diagnose"]


def diagnose(deployment: Deployment) -> Diagnosis:
    diagnosis, launch = Diagnosis(deployment), deployment.launch
    if any(map(launch.has, launch.launcher.worker_flags)):
        diagnosis.notes.append("It is a worker that serves no clients, so it needs no parsers.")
        return diagnosis
    release.check_model(diagnosis)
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
