"""Applies a diagnosis's changes in memory, and verifies each by reading the launch again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from difflib import unified_diff
from itertools import islice

from toolgraft._errors import UsageError
from toolgraft_tools.doctor.checks import Diagnosis
from toolgraft_tools.doctor.flag_edits import Change, edits
from toolgraft_tools.doctor.launch.arguments import Flag, Launch
from toolgraft_tools.doctor.launch.sources import Files, Source
from toolgraft_tools.doctor.launch.target import Target

_MAX_TRIES = 40
Wanted = Sequence[dict[str, Change]]
"""The changes for each launch of the target."""


@dataclass
class Draft:
    """The launches and their files, with the edits made so far."""

    target: Target
    files: Files
    launches: list[Launch]
    refusals: list[str] = field(default_factory=list)

    def apply(self, diagnoses: Sequence[Diagnosis | None]) -> None:
        """Make all of a launch's changes or none, because half of them may stop it starting."""
        for number, diagnosis in enumerate(diagnoses):
            changes, line = diagnosis.changes if diagnosis else {}, _line(self.launches[number])
            # Another path to the same line, on which the model is unknown, may change too.
            wanted = [
                each.changes if each else changes if _line(launch) == line else {}
                for each, launch in zip(diagnoses, self.launches, strict=True)
            ]
            before = self.files, self.launches
            switch = self.launches[number].launcher.tool_switch
            for change in sorted(changes.values(), key=lambda change: change.flag != switch):
                if cause := self._make(change, number, wanted):
                    self.files, self.launches = before
                    verb = "remove" if change.removes else "write"
                    self.refusals.append(f"Cannot {verb} `{change}`: {cause}.")
                    break

    def changed(self) -> Iterator[tuple[Source, Source]]:
        return ((self.files.on_disk[name], new) for name, new in self.files.edited.items())

    def _make(self, change: Change, number: int, wanted: Wanted) -> str | None:
        """Make one change. Return why it cannot be made, or None on success."""
        while left := change.steps_left(launch := self.launches[number]):
            hidden = [word.value for word in launch.hidden if "@" not in word.value]
            if hidden and (unread := launch.context.unread):
                return f"{hidden[0]} may hold flags from {unread[0]}, which was not read"
            tries = list(
                islice(dict.fromkeys(islice(edits(change, launch, self.files), 200)), _MAX_TRIES)
            )
            for span, text in tries:
                files = self.files.edit(span, text)
                try:
                    launches = self.target.launches(files)
                except UsageError:
                    continue
                if (
                    len(launches) == len(self.launches)
                    and change.steps_left(launches[number]) < left
                    and all(map(_is_harmless, self.launches, launches, wanted))
                ):
                    self.files, self.launches = files, launches
                    break
            else:
                return self._cause(launch, bool(tries))
        return None

    def _cause(self, launch: Launch, was_tried: bool) -> str:
        if was_tried:
            return (
                "every possible edit also changes another launch or another flag; edit it by hand"
            )
        if self.target.file or self.target.command:
            return "that part of the command is not written in a file; edit it by hand"
        return f"{launch.context.label} is a running process; give the file that starts it"


def _line(launch: Launch) -> object:
    return [word.spots[:1] for word in launch.words[:1]], launch.context.label


def _is_harmless(old: Launch, new: Launch, changes: dict[str, Change]) -> bool:
    """Whether only the intended flags differ, and each of those is closer to its goal."""
    if _unchanged_part(old, changes) != _unchanged_part(new, changes):
        return False
    for change in changes.values():
        before, after = old.flags_named(change.flag), new.flags_named(change.flag)
        is_same = list(map(_comparable, before)) == list(map(_comparable, after))
        is_better = change.steps_left(new) < change.steps_left(old)
        is_complete = bool(before) or change.steps_left(new) == 0
        if not (is_same or (is_better and is_complete and len(after) <= max(len(before), 1))):
            return False
    return True


def _unchanged_part(launch: Launch, changes: dict[str, Change]) -> tuple[object, ...]:
    own: set[int] = set()
    for flag in (each for each in launch.flags if each.name in changes):
        takes_value = (
            flag.name != launch.launcher.tool_switch
            and flag.name not in launch.launcher.removed_flags
        )
        own |= {id(word) for word in (flag.word, *flag.values[:takes_value])}
    return (
        launch.model and launch.model.value,
        launch.context.image,
        [word.value for word in launch.words if id(word) not in own],
        [_comparable(flag) for flag in launch.flags if flag.name not in changes],
    )


def _comparable(flag: Flag) -> tuple[object, ...]:
    return flag.spelling.value, [word.value for word in flag.values]


def diff(old: Source, new: Source) -> list[str]:
    """Return a diff with no context lines, which could show secrets."""
    lines = (each.text.value.expandtabs(4).split("\n") for each in (old, new))
    return list(unified_diff(next(lines), next(lines), old.name, new.name, n=0, lineterm=""))
