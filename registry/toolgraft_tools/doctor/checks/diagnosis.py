"""Collects the findings, flag changes and notes of the checks."""

from toolgraft._errors import UsageError
from toolgraft._registry import installed
from toolgraft.adapter import is_graft_name
from toolgraft.adapter._graft_names import OVERRIDE_VARIABLE, PREFIX
from toolgraft.adapter._grafts import heir
from toolgraft.catalog._models import ROLES, Role
from toolgraft_tools.doctor.checks.graft_status import grafting
from toolgraft_tools.doctor.deployment import Deployment
from toolgraft_tools.doctor.finding import Finding
from toolgraft_tools.doctor.flag_edits import Change
from toolgraft_tools.doctor.launch.text import unknowns


class Diagnosis:
    def __init__(self, deployment: Deployment) -> None:
        self.deployment, self.launch = deployment, deployment.launch
        self.findings: list[Finding] = []
        self.changes: dict[str, Change] = {}
        self.notes: list[str] = []
        self.grafting = grafting(deployment)
        self.names_graft = any(is_graft_name(self.name(role)) for role in ROLES)
        self.needs_graft = False
        """Whether a graft would fix something that the stock parsers get wrong."""
        words = self.launch.context.get(OVERRIDE_VARIABLE).replace(",", " ").split()
        self.overridden = {word.removeprefix(PREFIX) for word in words if not unknowns(word)}

    def add(self, finding: Finding, *changes: Change) -> None:
        self.findings.append(finding)
        self.changes |= {change.flag: change for change in changes}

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
        formats = (
            {each.format for each in families} if "all" in self.overridden else self.overridden
        )
        return bool(self.grafting.obstacles) or heir(families, formats) is None
