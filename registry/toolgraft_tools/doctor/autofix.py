"""Applies a diagnosis's changes where they provably concern one server alone, and saves them.

Reading the launch again shows an edit's effect on the servers that the doctor found. `_objection`
covers the rest: other branches, other commands, and other files that use the same text.
"""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import unified_diff
from itertools import count, groupby, islice
from pathlib import Path
from time import process_time

from toolgraft._errors import UsageError
from toolgraft_tools.doctor.checks import Diagnosis
from toolgraft_tools.doctor.flag_edits import Change, edits
from toolgraft_tools.doctor.launch.arguments import Flag, Launch
from toolgraft_tools.doctor.launch.target import Target
from toolgraft_tools.doctor.launch.text import Files, Source, Span, Text, unknowns
from toolgraft_tools.files import replacing

_MAX_TRIES, _MAX_SECONDS = 60, 10
Diagnoses = list[Diagnosis | None]
Wanted = Sequence[dict[str, Change]]
"""The changes for each launch of the target."""
_BRANCH = r"(?m)(?:^|;)\s*(?:if|elif|else|fi|case|esac|for|while|done)\b|;;|&&|\|\||[{}]\s*$"


@dataclass
class Draft:
    """The launches and their files, with the edits made so far."""

    target: Target
    files: Files
    launches: list[Launch]
    refusals: dict[int, str] = field(default_factory=dict)
    _deadline: float = field(default_factory=lambda: process_time() + _MAX_SECONDS)

    def apply(self, diagnoses: Diagnoses) -> None:
        """Make all of a launch's changes or none, because half of them may stop it starting."""
        for number, diagnosis in enumerate(diagnoses):
            changes, line = diagnosis.fixes if diagnosis else {}, _line(self.launches[number])
            # A path to the same line that sets no model may change too.
            wanted = [
                each.fixes if each else changes if _line(launch) == line else {}
                for each, launch in zip(diagnoses, self.launches, strict=True)
            ]
            before = self.files, self.launches
            switch = self.launches[number].launcher.tool_switch
            ordered = sorted(changes.values(), key=lambda change: change.flag != switch)
            if cause := next(filter(None, (self._make(c, number, wanted) for c in ordered)), None):
                self.files, self.launches = before
                groups = groupby(ordered, lambda change: "remove" if change.removes else "set")
                steps = " and ".join(f"{verb} `{' '.join(map(str, g))}`" for verb, g in groups)
                self.refusals[number] = f"not fixed, because {cause}; by hand, {steps}."

    def changed(self) -> Iterator[tuple[Source, Source]]:
        return ((self.files.on_disk[name], new) for name, new in self.files.edited.items())

    def _make(self, change: Change, number: int, wanted: Wanted) -> str | None:
        """Make one change. Return why it cannot be made, or None on success."""
        while left := change.steps_left(launch := self.launches[number]):
            tries = dict.fromkeys(islice(edits(change, launch, self.files), _MAX_TRIES))
            causes = []
            for span, text in tries:
                if process_time() > self._deadline:
                    return f"the search for edits reached its limit of {_MAX_SECONDS} s"
                files = self.files.edit(span, text)
                try:
                    launches = self.target.launches(files)
                except UsageError:
                    continue
                same = len(launches) == len(self.launches)
                if not same or change.steps_left(new := launches[number]) >= left:
                    continue
                place = span._replace(end=span.start + len(text))
                seen = (span, launch, self.files) if change.removes else (place, new, files)
                cause = _objection(change.flag, *seen)
                if not cause and all(map(_is_harmless, self.launches, launches, wanted)):
                    self.files, self.launches = files, launches
                    break
                causes.append(cause or "the edit would also change another launch or flag")
            else:
                if not (self.target.file or self.target.command):
                    return "it is a running process, and --fix needs the file that starts it"
                return next(iter(causes), "the file has no sure place for the flag")
        return None


def _line(launch: Launch) -> object:
    return [word.spot for word in launch.words[:1]], launch.context.label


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
    own = {id(w) for flag in launch.flags if flag.name in changes for w in launch.words_of(flag)}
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


def _objection(flag: str, place: Span, launch: Launch, files: Files) -> str | None:
    """Say why the edit is not provably safe."""
    for span, reason in files.shared.items():
        if span and _holds(span, place):
            return reason
    words = (word for each in launch.flags_named(flag) for word in (each.word, *each.values))
    origins = (each for word in words for each in word.text.origins if each)
    edited = [each for each in origins if _holds(place, each)]
    uses = [use for each in edited for use in _uses(each, files)]
    text = "\n".join(files[name].text.value for name in files.on_disk)
    for name in dict.fromkeys(name for name, _ in uses):
        own = {use[:3] for each, use in uses if each == name}
        if len(re.findall(rf"\$[{{(]?{name}\b(?!:?[=?])|\bexport +{name}\b", text)) > len(own):
            return f"the variable {name} has other uses"
    model = launch.model.text if launch.model else Text()
    if not (home := model.start) or unknowns(model.value):  # the user named the model
        return "other servers may use that file" if place.source in files.included else None
    if place.source in files.included and place.source != home.source:
        return "the model is set elsewhere, so other servers may use that file"
    through = (use for each in set(model.origins) if each for use in _uses(each, files))
    if varying := sorted({name for name, _ in through if _varies(name, text)}):
        # The edit is safe only if the flag is chosen together with the model.
        between = files[home.source].content[slice(*sorted((home.start, place.start)))]
        is_paired = place.source == home.source and not re.search(_BRANCH, between)
        if not (is_paired and any(_varies(name, text) for name, _ in uses)):
            return f"${varying[0]} may be another model, which would get the same flags"
    return None


def _holds(outer: Span, inner: Span) -> bool:
    return outer.source == inner.source and outer.start <= inner.start <= outer.end


def _uses(origin: Span, files: Files) -> Iterator[tuple[str, Span]]:
    """Yield the name and the reference of each variable that a character came through."""
    use = origin.via
    while use:
        if name := re.search(r"\w+", files[use.source].content[use.start : use.end]):
            yield name[0], use
        use = use.via


def _varies(name: str, text: str) -> bool:
    """Whether the variable is an argument, has a default, or is set in several places or none."""
    setting = rf"""(?<![\w$-]){name}(?:=|["']?:\s|["']?\s*[,\n]\s*"?value)"""
    is_open = re.search(rf"\$\{{{name}:?[-=]|\b(?:read|for) [^\n]*\b{name}\b", text)
    return is_open is not None or len(re.findall(setting, re.sub(r"(?m)^\s*#.*", "", text))) != 1


def save(changed: Sequence[tuple[Source, Source]]) -> dict[str, Path]:
    """Write all of the files or none, with their owners, modes and links. Return the backups."""
    for old, _ in changed:
        path = Path(old.name)
        if not (path.is_file() and os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)):
            raise UsageError(f"Cannot write {path} and its backup; run --fix with write access.")
        if path.read_bytes() != old.data:
            raise UsageError(f"{path} changed while it was being read; run --fix again.")
    backups: dict[str, Path] = {}
    try:
        for old, _ in changed:
            names = (Path(f"{old.name}.bak{f'.{number}' if number else ''}") for number in count())
            backup = next(each for each in names if not os.path.lexists(each))
            descriptor = os.open(backup, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
            backups[old.name] = backup
            _write(descriptor, old.data)
            with suppress(PermissionError):  # a backup that cannot have that owner stays private
                _copy_permissions(Path(old.name), backup)
        for _, new in changed:
            _replace(Path(new.name), new.data)
    except OSError as error:
        # The old content needs no new space. If it cannot be put back, the backups stay.
        for old in (old for old, _ in changed if Path(old.name).read_bytes() != old.data):
            _write(os.open(old.name, os.O_WRONLY), old.data)
        for backup in backups.values():
            backup.unlink()
        problem = f"Cannot save {changed[0][0].name}: {error.strerror}. No file was changed"
        raise UsageError(f"{problem}; make room or change the flags by hand.") from None
    return backups


def _replace(path: Path, data: bytes) -> None:
    """Rename a new file into place, because a shell may still be reading the old one."""
    if path.stat().st_nlink == 1:
        try:
            with replacing(path, 0o600) as temporary:
                temporary.write_bytes(data)
                _copy_permissions(path, temporary)
                os.utime(temporary)  # so that systemd sees that it has changed
            return
        except OSError as error:
            # Only a failed rename has a second file name: the file is then a mount of its own.
            if not isinstance(error, PermissionError) and error.filename2 is None:
                raise
    # Writing in place keeps what a rename cannot: hard links, another user's ownership, a mount.
    _write(os.open(path, os.O_WRONLY), data)


def _write(descriptor: int, data: bytes) -> None:
    with os.fdopen(descriptor, "wb") as file:
        file.write(data)
        file.truncate()
        os.fsync(file)


def _copy_permissions(original: Path, copy: Path) -> None:
    os.chown(copy, original.stat().st_uid, original.stat().st_gid)
    shutil.copystat(original, copy)
