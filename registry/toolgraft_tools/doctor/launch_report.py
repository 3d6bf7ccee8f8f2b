"""Reads the launches, diagnoses them, fixes them if asked, and masks secrets in the report."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from packaging.version import Version

from toolgraft._errors import UsageError
from toolgraft_tools.doctor.autofix import Diagnoses, Draft, diff, save
from toolgraft_tools.doctor.checks import Diagnosis, diagnose
from toolgraft_tools.doctor.deployment import ModelFinder, deployment_of
from toolgraft_tools.doctor.finding import Finding, Server
from toolgraft_tools.doctor.launch.arguments import Launch
from toolgraft_tools.doctor.launch.target import Target, unchecked
from toolgraft_tools.doctor.launch.text import Files, shown

MASK = "***"
_NAME = (
    r"(?i:(?:[\w.-]*(?:key|keys|token|secret|password|passwd|credentials?|auth|authorization)"
    r"|[\w.-]*[-_](?:pat|pass|pw))(?:[-_.][\w.-]*)?)"
)
_HARMLESS = r"(?i:.*(?:tokenizer|file|[-_]path|[-_]dir|[-_]sock).*)"
_VALUE = r"""(?:\\"[^"]*"|"(?:[^"\\]|\\.)*"|'[^']*'|[^\s"',\]])+"""
_BETWEEN = r"""["']?(?:\s*,\s*|\s+)"""
_PATTERNS = (
    r"(?P<lead>://)\S+(?=@)",
    r"""(?P<lead>://[^\s?]{1,2000}\?)[^\s"']+""",
    r"(?P<lead>\b(?:Bearer|Basic) )[\w.~+/=-]+",
    r"(?P<lead>\b)(?:sk-|hf_|gh[pous]_|nvapi-)[\w-]{12,}",
)
_IN_FILES = (
    rf"""(?P<lead>(?<![\w.-]){_NAME}\\?["']?\s*[=:](?:-(?=\S))?\s*)(?:\[[^]]*\]|{_VALUE})""",
    rf"""(?P<lead>(?<![\w.-])(?=--){_NAME}{_BETWEEN})(?!["']?-){_VALUE}""",
)
# A short value may also be a word in our own messages, or part of one.
_SHORTEST, _UNAMBIGUOUS = 4, 8


class Secrets:
    """Masks the values of flags and variables named like `key`, and what looks like a secret."""

    def __init__(self, launches: Iterable[Launch] = ()) -> None:
        values = {value for launch in launches for value in _values(launch)}
        self._values = sorted(filter(str.strip, values), key=len, reverse=True)

    def hide(self, text: str, shortest: int = _SHORTEST) -> str:
        """Mask the doctor's own sentences, which quote only names, paths and images."""
        for pattern in _PATTERNS:
            text = re.sub(pattern, rf"\g<lead>{MASK}", text)
        for value in (each for each in self._values if len(each) >= shortest):
            alone = rf"(?<![\w/.]){re.escape(value)}(?![\w/])"
            text = re.sub(re.escape(value) if len(value) >= _UNAMBIGUOUS else alone, MASK, text)
        return text

    def hide_line(self, line: str) -> str:
        """Mask a line from the user's file or command, which needs stricter rules."""
        line = self.hide(line, shortest=2)
        for pattern in _IN_FILES:
            line = re.sub(pattern, rf"\g<lead>{MASK}", line)
        return line


def _is_secret(name: str) -> bool:
    return bool(re.fullmatch(_NAME, name[:200])) and not re.fullmatch(_HARMLESS, name)


def _values(launch: Launch) -> Iterator[str]:
    for flag in launch.flags:
        if _is_secret(flag.name):
            yield from (word.value for word in flag.values if word is not launch.model)
    yield from (text.value for name, text in launch.context.variables.items() if _is_secret(name))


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
        refusals = (f"{self._where(launches[n], files)}: {v}" for n, v in draft.refusals.items())
        after.problems += dict.fromkeys(map(self._redact, refusals))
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
        changed = (each for each in diagnoses if each and each.fixes and backups)
        restarts = (each.deployment.launch.context.restart for each in changed)
        after.restart = list(dict.fromkeys(map(self._redact, filter(None, restarts))))
        return after

    def _diagnose(self, files: Files, launches: list[Launch]) -> tuple[Report, Diagnoses]:
        report, problems = Report(), {}
        diagnoses: Diagnoses = []
        for launch in launches:
            where, deployment, diagnosis = self._redact(self._where(launch, files)), None, None
            try:
                deployment = deployment_of(launch, self.version, self.models)
                diagnosis = diagnose(deployment)
            except UsageError as error:
                problems[self._redact(f"{where}: {error}")] = "" if deployment else where
            diagnoses.append(diagnosis)
            if diagnosis:  # paths through a script that differ only in their notes are one server
                new = self._server(where, diagnosis)
                old = next((s for s in report.servers if replace(s, notes=new.notes) == new), new)
                old.notes[:] = dict.fromkeys([*old.notes, *new.notes])
                report.servers += [new] * (old is new)
        # Some paths through a script set no model, such as the one that matches no `case` arm.
        # Report that only if no path to the same line has a model.
        paths = Counter(server.where for server in report.servers)
        report.problems = [each for each, modelless in problems.items() if not paths[modelless]]
        for server in (each for each in report.servers if paths[each.where] > 1):
            server.notes.append(f"This is one of {paths[server.where]} ways the command may run.")
        for server in report.servers[:1] if self.target.file else ():
            lines = map(self._redact, unchecked(files, launches)[:5])
            server.notes.extend(f"No server that was read uses the parser at {n}." for n in lines)
        return report, diagnoses

    def _where(self, launch: Launch, files: Files) -> str:
        spots = (word.spot.span for word in launch.words if word.spot)
        span, label = next(spots, launch.model and launch.model.text.start), launch.context.label
        place = files.where(span) if span else str(self.target.file or "")
        return f"{place} ({label})" if place and label else place or label or "the command"

    def _server(self, where: str, diagnosis: Diagnosis) -> Server:
        deployment, launch = diagnosis.deployment, diagnosis.deployment.launch
        redact, texts = self._redact, ("problem", "effect", "fix")
        findings: dict[Any, None] = dict.fromkeys(diagnosis.findings)
        return Server(
            where=where,
            engine=launch.engine.name,
            version=str(deployment.version) if deployment.version else None,
            model=redact(launch.model.value if launch.model else deployment.identity.name),
            format=deployment.identity.format,
            findings=[replace(f, **{k: redact(getattr(f, k)) for k in texts}) for f in findings],
            notes=list(map(redact, diagnosis.notes)),
        )

    def _redact(self, text: str) -> str:
        return self.secrets.hide(shown(text))
