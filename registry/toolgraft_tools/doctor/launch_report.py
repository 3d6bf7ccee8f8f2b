"""Reads the launches, diagnoses them, and fixes them if asked."""

from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.version import Version

from toolgraft._errors import UsageError
from toolgraft_tools.doctor.autofix import Draft, diff
from toolgraft_tools.doctor.checks import Diagnosis, diagnose
from toolgraft_tools.doctor.deployment import deployment_of
from toolgraft_tools.doctor.finding import Finding, Server
from toolgraft_tools.doctor.launch.arguments import Launch
from toolgraft_tools.doctor.launch.sources import Files
from toolgraft_tools.doctor.launch.target import Target
from toolgraft_tools.doctor.launch.text import shown
from toolgraft_tools.doctor.saving import save
from toolgraft_tools.doctor.secrets import Secrets
from toolgraft_tools.doctor.served_model import ModelFinder


@dataclass(frozen=True)
class Edited:
    file: str | None
    """None for a command that was given as text."""
    backup: str | None
    diff: list[str]


@dataclass
class Report:
    """The field names are the keys of `--json`. Secrets are masked in all of its text."""

    servers: list[Server] = field(default_factory=list)
    """With `--fix`, their state after the changes."""
    fixed: list[Finding] = field(default_factory=list)
    edited: list[Edited] = field(default_factory=list)
    command: str | None = None
    """The fixed command, if it was given as text."""
    restart: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """Why a launch could not be checked or fixed."""


def check_launches(target: Target, version: Version | None, model: str | None, fix: bool) -> Report:
    files, secrets = Files(), Secrets()
    try:
        launches = target.launches(files)
        secrets = Secrets(launches)
        return _LaunchCheck(target, version, ModelFinder(model), secrets).run(files, launches, fix)
    except UsageError as error:
        raise UsageError(secrets.hide(shown(str(error)))) from None


@dataclass
class _LaunchCheck:
    target: Target
    version: Version | None
    models: ModelFinder
    secrets: Secrets

    def run(self, files: Files, launches: list[Launch], fix: bool) -> Report:
        report, diagnoses = self._diagnose(files, launches)
        if not fix:
            return report
        draft = Draft(self.target, files, launches)
        draft.apply(diagnoses)
        after = self._diagnose(draft.files, draft.launches)[0]
        after.problems += dict.fromkeys(map(self._redact, draft.refusals))
        left = [each for server in after.servers for each in server.findings]
        after.fixed = [f for server in report.servers for f in server.findings if f not in left]
        # A source without an encoding is a `--command`, which is printed and not saved.
        backups: dict[str, Path] = save([pair for pair in draft.changed() if pair[0].encoding])
        for old, new in draft.changed():
            lines = diff(old, new)
            lines[2:] = (line[0] + self.secrets.hide_line(line[1:]) for line in lines[2:])
            backup = backups.get(old.name)
            file, kept = (old.name, str(backup)) if backup else (None, None)
            after.edited.append(Edited(file, kept, lines))
            if backup is None:
                after.command = self.secrets.hide_line(new.content)
        changed = (each for each in diagnoses if each and each.changes and backups)
        restarts = (each.deployment.launch.context.restart for each in changed)
        after.restart = list(dict.fromkeys(map(self._redact, filter(None, restarts))))
        return after

    def _diagnose(
        self, files: Files, launches: list[Launch]
    ) -> tuple[Report, list[Diagnosis | None]]:
        report, modelless = Report(), {}
        diagnoses: list[Diagnosis | None] = []
        for launch in launches:
            where, deployment, diagnosis = self._redact(self._where(launch, files)), None, None
            try:
                deployment = deployment_of(launch, self.version, self.models)
                diagnosis = diagnose(deployment)
            except UsageError as error:
                if deployment is None:
                    modelless[where] = self._redact(f"{where}: {error}")
                else:
                    report.problems.append(self._redact(f"{where}: {error}"))
            diagnoses.append(diagnosis)
            if diagnosis:
                _add(report.servers, self._server(where, diagnosis))
        # Some paths through a script set no model, such as the one that matches no `case` arm.
        # Report that only if no path to the same line has a model.
        paths = Counter(server.where for server in report.servers)
        report.problems += (problem for where, problem in modelless.items() if not paths[where])
        report.problems = list(dict.fromkeys(report.problems))
        for server in (each for each in report.servers if paths[each.where] > 1):
            server.notes.append(f"This is one of {paths[server.where]} ways the command may run.")
        return report, diagnoses

    def _where(self, launch: Launch, files: Files) -> str:
        spots = (spot.span for word in launch.words for spot in word.spots)
        span, label = next(spots, None), launch.context.label
        place = files.where(span) if span else str(self.target.file or "")
        return f"{place} ({label})" if place and label else place or label or "the command"

    def _server(self, where: str, diagnosis: Diagnosis) -> Server:
        deployment, launch = diagnosis.deployment, diagnosis.deployment.launch
        redact = self._redact
        return Server(
            where=where,
            engine=launch.engine.name,
            version=str(deployment.version) if deployment.version else None,
            model=redact(launch.model.value if launch.model else deployment.identity.name),
            format=deployment.identity.format,
            findings=[
                replace(
                    each,
                    problem=redact(each.problem),
                    effect=redact(each.effect),
                    fix=redact(each.fix),
                )
                for each in dict.fromkeys(diagnosis.findings)
            ],
            notes=list(map(redact, diagnosis.notes)),
        )

    def _redact(self, text: str) -> str:
        return self.secrets.hide(shown(text))


def _add(servers: list[Server], new: Server) -> None:
    """Merge paths through a script that differ only in their notes into one server."""
    for server in servers:
        if replace(server, notes=new.notes) == new:
            server.notes[:] = dict.fromkeys([*server.notes, *new.notes])
            return
    servers.append(new)
