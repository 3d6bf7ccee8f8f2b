"""Collects the findings, flag changes and notes of the checks."""

from dataclasses import replace

from toolgraft._errors import UsageError
from toolgraft._registry import installed
from toolgraft.adapter import is_graft_name
from toolgraft.adapter._graft_names import OVERRIDE_VARIABLE, PREFIX
from toolgraft.adapter._grafts import heir
from toolgraft.catalog._models import ROLES, Role
from toolgraft_tools.doctor.checks.graft_status import grafting
from toolgraft_tools.doctor.deployment import Deployment
from toolgraft_tools.doctor.finding import NO_START, Finding
from toolgraft_tools.doctor.flag_edits import Change
from toolgraft_tools.doctor.launch.text import unknowns


class Diagnosis:
    def __init__(self, deployment: Deployment) -> None:
        self.deployment, self.launch = deployment, deployment.launch
        self.findings: list[Finding] = []
        self.changes: dict[str, Change] = {}
        self.doubts: dict[str, str] = {}
        """Why each change that is only a suggestion may be wrong."""
        self.notes: list[str] = []
        self.grafting = grafting(deployment)
        self.names_graft = any(is_graft_name(self.name(role)) for role in ROLES)
        self.needs_graft = False
        """Whether a graft would fix something that the stock parsers get wrong."""
        words = self.launch.context.get(OVERRIDE_VARIABLE).replace(",", " ").split()
        self.overridden = {word.removeprefix(PREFIX) for word in words if not unknowns(word)}

    def add(self, finding: Finding, *changes: Change, doubt: str | None = None) -> None:
        """A `doubt` stops `--fix`. It leaves an error only if the server surely does not start."""
        if doubt:
            self.notes.append(doubt + " So --fix does not apply the fix." * bool(changes))
            self.doubts |= {change.flag: doubt for change in changes}
        is_sure = not doubt or (finding.effect == NO_START and doubt != self.launch.context.doubt)
        self.findings.append(finding if is_sure else replace(finding, severity="warning"))
        self.changes |= {change.flag: change for change in changes}

    @property
    def fixes(self) -> dict[str, Change]:
        return {flag: each for flag, each in self.changes.items() if flag not in self.doubts}

    def flag(self, role: Role) -> str:
        launcher = self.launch.launcher
        return launcher.tool_flag if role == "tool" else launcher.reasoning_flag

    def name(self, role: Role) -> str | None:
        """Return the parser's name as it will be after the changes so far."""
        if change := self.changes.get(self.flag(role)):
            return change.value
        flag = self.launch.flag(self.flag(role))
        if flag and (missing := unknowns(flag.value)):
            raise UsageError(
                f"the value of {flag.name} comes from {missing[0]}, which cannot be read from the "
                "launch; give it a value there, or give the running server's --pid."
            )
        return flag.value if flag else None

    def is_stock(self, role: Role) -> bool:
        """Whether a stock parser will handle this role, with no graft overriding it."""
        families = installed().builtin(self.launch.engine.name, role).get(self.name(role) or "")
        if not families:
            return False
        formats = {each.format for each in families if "all" in self.overridden} or self.overridden
        return bool(self.grafting.obstacles) or heir(families, formats) is None
