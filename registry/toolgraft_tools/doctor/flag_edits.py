"""Proposes text edits that could make one change to a flag, the best first.

The proposals are not trusted. `autofix.py` reads the launch again after each one, and keeps the
first that has the intended effect.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from toolgraft_tools.doctor import edit_layout
from toolgraft_tools.doctor.edit_layout import Edit
from toolgraft_tools.doctor.launch.arguments import Flag, Launch, parser_flags
from toolgraft_tools.doctor.launch.sources import Files
from toolgraft_tools.doctor.launch.text import Span, Text

_NEAR_THE_END = 3


@dataclass(frozen=True)
class Change:
    """A flag to add, set or remove."""

    flag: str
    value: str | None = None
    """None for a switch."""
    removes: bool = False

    def __str__(self) -> str:
        return " ".join(filter(None, (self.flag, self.value)))

    def steps_left(self, launch: Launch) -> int:
        """How far the launch is from this change; 0 means done. Each edit must lower it."""
        flags = launch.flags_named(self.flag)
        if self.removes:
            return len(flags)
        if not flags:
            return 3  # more than for a flag that is both misspelled and wrong
        is_correct = flags[-1].is_on if self.value is None else flags[-1].value == self.value
        return any(flag.is_refused for flag in flags) + (not is_correct)


def edits(change: Change, launch: Launch, files: Files) -> Iterator[Edit]:
    """Yield alternative edits, each of which is one step towards the change."""
    flags = launch.flags_named(change.flag)
    if not flags:
        yield from _additions(change, launch, files)
    elif change.removes:
        yield from _removals(flags[-1], files)
    elif refused := next((flag for flag in flags if flag.is_refused), None):
        yield from _respellings(refused, files)
    elif change.value is None and not flags[-1].is_in_config:
        yield from _replacing(flags[-1].spelling, change.flag, files)
    else:
        yield from _new_values(flags[-1], change.value or "true", files)


def _replacing(text: Text, new: str, files: Files) -> Iterator[Edit]:
    span = text.span
    if span and files[span.source].content[span.start : span.end] == text.value:
        yield span, new


def _new_values(flag: Flag, value: str, files: Files) -> Iterator[Edit]:
    if not flag.values:
        for spot in flag.word.spots:
            yield from edit_layout.words_after(spot, [value], files, None)
        return
    word = flag.values[0]
    at_source, is_shared = list(_replacing(word.text, value, files)), _is_shared(word.text, files)
    yield from () if is_shared else at_source
    # If the variable that holds the old value has other uses, replace only this use.
    new = f"{flag.spelling.value}={value}" if word.spots == flag.word.spots else value
    yield from ((spot.span, edit_layout.quoted_like(spot, new, files)) for spot in word.spots)
    yield from at_source if is_shared else ()
    if flag.is_in_config and not word.spots:  # the key has no value
        for span, _ in flag.word.spots:
            colon = files[span.source].content.find(":", span.end) + 1
            yield Span(span.source, colon, colon), f" {value}"


def _is_shared(value: Text, files: Files) -> bool:
    """Whether the value comes from a variable that is also used elsewhere, as in a log name."""
    via = next((each.via for each in value.origins[:1] if each), None)
    content = files[via.source].content if via else ""
    name = via and re.search(r"\w+", content[via.start : via.end])
    if not name or re.search("(?i)pars|tool|reason", name[0]):
        return False
    return len(re.findall(rf"\$[{{(]?{name[0]}\b", content)) > 1


def _respellings(flag: Flag, files: Files) -> Iterator[Edit]:
    yield from _replacing(flag.spelling, flag.name.removeprefix("--" * flag.is_in_config), files)
    name, value = flag.spelling.span, flag.values[0].text.span if flag.values else None
    if name and value and flag.word.spots == flag.values[0].spots:  # one item of a list has both
        yield Span(name.source, name.start, value.start), f"{flag.name}="


def _removals(flag: Flag, files: Files) -> Iterator[Edit]:
    last_word = flag.values[0] if flag.values else flag.word
    for first, last in zip(flag.word.spots, last_word.spots, strict=False):
        yield from edit_layout.removals(first.span._replace(end=last.span.end), files)


def _additions(change: Change, launch: Launch, files: Files) -> Iterator[Edit]:
    """Add a flag next to the other parser flags, or else next to the model."""
    home = launch.flag(*parser_flags(launch.launcher)) or launch.flag(*launch.launcher.model_flags)
    ways = (_to_config, _to_command) if home and home.is_in_config else (_to_command, _to_config)
    for way in ways:
        yield from way(change, launch, files)


def _to_config(change: Change, launch: Launch, files: Files) -> Iterator[Edit]:
    flags, name = [flag for flag in launch.flags if flag.is_in_config], change.flag[2:]
    # Follow the file's own style of keys: dashes or underscores.
    keys = "".join(flag.spelling.value for flag in flags)
    if launch.launcher.takes_underscores and "_" in keys and "-" not in keys:
        name = name.replace("-", "_")
    for flag in (each for each in reversed(flags) if each.values):
        for key, last in zip(flag.word.spots, flag.values[-1].spots, strict=False):
            yield edit_layout.entry_after(key, last, name, change.value, files)


def _to_command(change: Change, launch: Launch, files: Files) -> Iterator[Edit]:
    """Add after the last word, but before hidden words: `"$@"` should override the rest."""
    hidden = set(map(id, launch.hidden))
    program = launch.words[0].spots if launch.words else ()
    written = (flag.word for flag in reversed(launch.flags) if not flag.is_in_config)
    like = next((word for word in written if word.spots and word.spots[0] not in program), None)
    new = [str(change).replace(" ", "=")] if like and "=" in like.value else str(change).split()
    # If a variable holds the entire command, add the flags inside that variable.
    places = [
        word.spots[::-1] if word.spots[:1] == program[:1] else word.spots
        for word in reversed(launch.words)
        if word.spots and id(word) not in hidden
    ]
    best, others = [each[0] for each in places], [spot for each in places for spot in each[1:]]
    for spot in dict.fromkeys([*best[:_NEAR_THE_END], *others, *best]):
        yield from edit_layout.words_after(spot, new, files, like)
