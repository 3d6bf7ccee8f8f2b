"""The doctor as a whole: read the launches, judge them, and mend them if asked."""

from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.version import Version

from toolgraft._errors import UsageError
from toolgraft_tools.doctor.autofix import Draft, diff
from toolgraft_tools.doctor.checks import Diagnosis, diagnose
from toolgraft_tools.doctor.deployment import deployment_of
from toolgraft_tools.doctor.finding import Finding
from toolgraft_tools.doctor.launch.arguments import Launch
from toolgraft_tools.doctor.launch.sources import Files
from toolgraft_tools.doctor.launch.target import Target
from toolgraft_tools.doctor.launch.text import shown
from toolgraft_tools.doctor.saving import save
from toolgraft_tools.doctor.secrets import Secrets
from toolgraft_tools.doctor.served_model import Models


@dataclass(frozen=True)
class Server:
    where: str
    engine: str | None
    version: str | None
    model: str
    format: str | None
    findings: list[Finding]
    notes: list[str]


@dataclass(frozen=True)
class Edited:
    file: str | None
    """None for a command that was given as text."""
    backup: str | None
    diff: list[str]


@dataclass
class Report:
    """All of its text is free of secrets."""

    servers: list[Server] = field(default_factory=list)
    """After `fix`, as they are then."""
    fixed: list[Finding] = field(default_factory=list)
    edited: list[Edited] = field(default_factory=list)
    command: str | None = None
    """The mended command, if it was given as text."""
    restart: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """Why a launch could not be judged, or not be mended."""


def examine(target: Target, version: Version | None, model: str | None, fix: bool) -> Report:
    files, secrets = Files(), Secrets()
    try:
        launches = target.launches(files)
        secrets = Secrets(launches)
        return _Examination(target, version, Models(model), secrets).run(files, launches, fix)
    except UsageError as error:
        raise UsageError(secrets.hide(shown(str(error)))) from None


@dataclass
class _Examination:
    target: Target
    version: Version | None
    models: Models
    secrets: Secrets

    def run(self, files: Files, launches: list[Launch], fix: bool) -> Report:
        report, diagnoses = self._judge(files, launches)
        if not fix:
            return report
        draft = Draft(self.target, files, launches)
        draft.mend(diagnoses)
        after = self._judge(draft.files, draft.launches)[0]
        after.problems += dict.fromkeys(map(self._say, draft.refusals))
        left = [each for server in after.servers for each in server.findings]
        after.fixed = [f for server in report.servers for f in server.findings if f not in left]
        backups: dict[str, Path] = save([pair for pair in draft.changed() if pair[0].encoding])
        for old, new in draft.changed():
            lines = diff(old, new)
            lines[2:] = (line[0] + self.secrets.hide_line(line[1:]) for line in lines[2:])
            backup = backups.get(old.name)
            file, kept = (old.name, str(backup)) if backup else (None, None)
            after.edited.append(Edited(file, kept, lines))
            if backup is None:
                after.command = self.secrets.hide_line(new.content)
        mended = (each for each in diagnoses if each and each.changes and backups)
        restarts = (each.deployment.launch.context.restart for each in mended)
        after.restart = list(dict.fromkeys(map(self._say, filter(None, restarts))))
        return after

    def _judge(self, files: Files, launches: list[Launch]) -> tuple[Report, list[Diagnosis | None]]:
        report, modelless = Report(), {}
        diagnoses: list[Diagnosis | None] = []
        for launch in launches:
            where, deployment, diagnosis = self._say(self._where(launch, files)), None, None
            try:
                deployment = deployment_of(launch, self.version, self.models)
                diagnosis = diagnose(deployment)
            except UsageError as error:
                if deployment is None:
                    modelless[where] = self._say(f"{where}: {error}")
                else:
                    report.problems.append(self._say(f"{where}: {error}"))
            diagnoses.append(diagnosis)
            if diagnosis:
                _add(report.servers, self._server(where, diagnosis))
        # On one path through a script, such as past every arm of a `case`, no model may be set.
        paths = Counter(server.where for server in report.servers)
        report.problems += (problem for where, problem in modelless.items() if not paths[where])
        report.problems = list(dict.fromkeys(report.problems))
        for server in (each for each in report.servers if paths[each.where] > 1):
            server.notes.append(f"This is one of {paths[server.where]} ways that the line may run.")
        return report, diagnoses

    def _where(self, launch: Launch, files: Files) -> str:
        spots = (spot.span for word in launch.words for spot in word.spots)
        span, label = next(spots, None), launch.context.label
        place = files.where(span) if span else str(self.target.file or "")
        return f"{place} ({label})" if place and label else place or label or "the command"

    def _server(self, where: str, diagnosis: Diagnosis) -> Server:
        deployment, launch = diagnosis.deployment, diagnosis.deployment.launch
        say = self._say
        return Server(
            where=where,
            engine=launch.engine.name,
            version=str(deployment.version) if deployment.version else None,
            model=say(launch.model.value if launch.model else deployment.identity.name),
            format=deployment.identity.format,
            findings=[
                replace(each, problem=say(each.problem), effect=say(each.effect), fix=say(each.fix))
                for each in dict.fromkeys(diagnosis.findings)
            ],
            notes=list(map(say, diagnosis.notes)),
        )

    def _say(self, text: str) -> str:
        return self.secrets.hide(shown(text))


def _add(servers: list[Server], new: Server) -> None:
    """Paths through a script that differ only in their notes are one server."""
    for server in servers:
        if replace(server, notes=new.notes) == new:
            server.notes[:] = dict.fromkeys([*server.notes, *new.notes])
            return
    servers.append(new)
