"""Checks the engine release and its environment: architectures, known bugs, plugins, patches."""

from dataclasses import replace

from toolgraft._registry import installed
from toolgraft.adapter import is_graft_name
from toolgraft.adapter._graft_names import OVERRIDE_VARIABLE
from toolgraft.catalog._models import ROLES
from toolgraft_tools.doctor.checks.diagnosis import Diagnosis
from toolgraft_tools.doctor.finding import NO_START, Finding
from toolgraft_tools.doctor.flag_edits import Change
from toolgraft_tools.matrix.failure_kinds import Kind
from toolgraft_tools.matrix.servings import Serving
from toolgraft_tools.matrix.verdicts import verdicts

_STOCK = "The stock parsers stay in use"
_WHICH = "Run `toolgraft which` on the model to compare other releases."


def check_model(diagnosis: Diagnosis) -> None:
    deployment, identity = diagnosis.deployment, diagnosis.deployment.identity
    if identity.format is None:
        problem = "The format of the model is unknown, so a wrong parser would not be detected."
        effect = "Without a matching parser, clients get raw markers in content."
        fix = "Give its folder, or the hub id of its base model, with --model."
        diagnosis.add(Finding("unknown-model", problem, effect, fix, "warning"))
    if (version := deployment.version) and deployment.verdict.loads is False:
        listing = (v.release for v in verdicts(identity, diagnosis.launch.engine) if v.loads)
        later = next((release for release in listing if release.version > version), None)
        architectures = " or ".join(identity.architectures)
        problem = f"{deployment.title} does not list the architecture {architectures}."
        effect = "The server does not start, unless a plugin or a generic backend loads the model."
        fix = f"Upgrade to {later}, the next release that lists it." if later else _WHICH
        finding = Finding("architecture-not-listed", problem, effect, fix)
        diagnosis.add(finding, doubt=deployment.doubt if identity.is_guess else None)


def check_measurements(diagnosis: Diagnosis) -> None:
    deployment, grafting = diagnosis.deployment, diagnosis.grafting
    verdict, stock = deployment.verdict, deployment.verdict.stock
    is_stock = any(map(diagnosis.is_stock, ROLES)) and not grafting.has("passed-by")
    if not (deployment.version and stock and is_stock):
        return
    if stock.score is None:
        diagnosis.notes.append(f"Its stock parsers were not measured on {deployment.title}.")
    faults = [each for each in stock.failure_groups if each.kind is not Kind.POLICY]
    if stock.score is None or not faults:
        return
    if diagnosis.name("reasoning") and not stock.parsers.reasoning:
        diagnosis.notes.append("Its stock parsers were measured without a reasoning parser.")
    is_fixable = verdict.best is verdict.toolgraft and not grafting.has("not-served")
    changes = _changes_to(diagnosis, verdict.toolgraft) if is_fixable else []
    lead = "Use" if grafting.will_load else "Once toolgraft loads, use"
    passed, total = stock.score.passed_ordinary, stock.score.total
    finding = Finding(
        "measured-faults",
        f"The stock parsers of {deployment.title} fail {total - passed} of {total} cases of the "
        f"format {deployment.identity.format} in ordinary use, and {total - stock.score.passed} "
        "with multi-token steps too.",
        f"In such cases the server {'; '.join(map(str, faults))}.",
        f"{lead} `{' '.join(map(str, changes))}`." if changes else _WHICH,
        "warning",
    )
    changes *= grafting.will_load
    doubt = deployment.doubt or deployment.launch.context.doubt
    diagnosis.add(finding, *changes, doubt=doubt if changes else None)
    diagnosis.needs_graft |= is_fixable


def _changes_to(diagnosis: Diagnosis, side: Serving | None) -> list[Change]:
    names = {role: getattr(side.parsers, role) for role in ROLES} if side else {}
    return [Change(diagnosis.flag(role), name) for role, name in names.items() if name]


def check_grafting(diagnosis: Diagnosis) -> None:
    """Report what stops toolgraft from loading. It is an error only if the launch needs it."""
    known = {"all", *(each.name for each in installed().formats)}
    for word in sorted(diagnosis.overridden - known):
        problem = f"{OVERRIDE_VARIABLE} names the unknown format {word!r}."
        fix = f"Set it to {diagnosis.deployment.identity.format or 'all'}."
        diagnosis.add(Finding("unknown-override", problem, NO_START, fix))
    for each in diagnosis.grafting.obstacles:
        if diagnosis.names_graft or diagnosis.overridden:
            is_refused = diagnosis.names_graft or each.code in ("passed-by", "not-served")
            effect = NO_START if is_refused else f"{_STOCK}, despite {OVERRIDE_VARIABLE}."
            changes = []
            if each.code == "not-served" and any(is_graft_name(diagnosis.name(r)) for r in ROLES):
                changes = _changes_to(diagnosis, diagnosis.deployment.verdict.stock)
            fix = f"Use `{' '.join(map(str, changes))}`." if changes else each.fix
            diagnosis.add(replace(each, effect=effect, fix=fix), *changes)
        elif each.code == "not-served":
            continue
        elif diagnosis.needs_graft or each.code != "not-installed":
            effect = f"{_STOCK}, and a graft_ name would stop the server."
            diagnosis.add(replace(each, effect=effect, severity="warning"))
        else:
            diagnosis.notes.append(each.problem)


def check_patches(diagnosis: Diagnosis) -> None:
    grafting, loader = diagnosis.grafting, diagnosis.launch.launcher.plugins
    # The patch that loads plugins is reported by `check_grafting` instead.
    if missing := [each for each in grafting.missing if each.name != (loader and loader.patch)]:
        title = diagnosis.deployment.title
        purposes = " ".join(f"{each.name}: {each.purpose}." for each in missing)
        problem = f"{title} lacks the patches {', '.join(each.name for each in missing)}."
        effect = f"Clients are affected by the bugs that these patches fix. {purposes}"
        diagnosis.add(Finding("missing-patches", problem, effect, grafting.patch_advice, "warning"))
