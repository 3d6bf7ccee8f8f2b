"""The ways in which one change to a flag could be written, the best first.

None of them is trusted: `fix.py` reads each result again, and keeps the first that is right.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from toolgraft.doctor.launch.arguments import Flag, Launch
from toolgraft.doctor.launch.files import Files
from toolgraft.doctor.launch.text import Span, Spot, Text, Word

Edit = tuple[Span, str]
_LINE_END = r"\r\n?|\n"


@dataclass(frozen=True)
class Change:
    flag: str
    value: str | None = None
    """None for a switch."""
    removes: bool = False

    def __str__(self) -> str:
        return " ".join(filter(None, (self.flag, self.value)))

    def steps_left(self, launch: Launch) -> int:
        flags = [flag for flag in launch.flags if flag.name == self.flag]
        if self.removes:
            return len(flags)
        if not flags:
            return 3
        is_right = flags[-1].is_on if self.value is None else flags[-1].value == self.value
        return any(flag.is_refused for flag in flags) + (not is_right)


def edits(change: Change, launch: Launch, files: Files) -> Iterator[Edit]:
    """Each is one step towards the change."""
    flags = [flag for flag in launch.flags if flag.name == change.flag]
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
            yield from _after(spot, [value], files, None)
        return
    word = flag.values[0]
    yield from _replacing(word.text, value, files)
    # Where a variable that holds the old value has other uses, only this use is replaced.
    is_joined = word.spots == flag.word.spots
    for spot in word.spots:
        quote = _quote(spot, files)
        yield spot.span, f"{quote}{f'{flag.spelling.value}=' * is_joined}{value}{quote}"
    if flag.is_in_config and not word.spots:  # the key has no value
        for span, _ in flag.word.spots:
            colon = files[span.source].content.find(":", span.end) + 1
            yield Span(span.source, colon, colon), f" {value}"


def _respellings(flag: Flag, files: Files) -> Iterator[Edit]:
    yield from _replacing(flag.spelling, flag.name.removeprefix("--" * flag.is_in_config), files)
    name, value = flag.spelling.span, flag.values[0].text.span if flag.values else None
    if name and value and flag.word.spots == flag.values[0].spots:  # one item of a list has both
        yield Span(name.source, name.start, value.start), f"{flag.name}="


def _removals(flag: Flag, files: Files) -> Iterator[Edit]:
    for first, last in zip(flag.word.spots, (flag.word, *flag.values[:1])[-1].spots, strict=False):
        content = files[first.span.source].content
        before, after = content[: first.span.start], content[last.span.end :]
        head = re.search(r"(?<![^\r\n])[ \t]*(?:-[ \t]+)?\Z", before[-500:])
        tail = re.match(rf",?[ \t]*\\?(?:{_LINE_END})", after)
        start, end = first.span.start, last.span.end
        if (
            head
            and tail
            and ("\\" in tail[0] or not before[: -len(head[0]) or None].rstrip().endswith("\\"))
        ):
            yield Span(first.span.source, start - len(head[0]), end + tail.end()), ""
        if gap := re.search(rf"(?:,\s*|(?:[ \t]|\\(?:{_LINE_END}))+)\Z", before[-500:]):
            yield Span(first.span.source, start - len(gap[0]), end), ""
        yield Span(first.span.source, start, end + len(after) - len(after.lstrip(", \t"))), ""


def _additions(change: Change, launch: Launch, files: Files) -> Iterator[Edit]:
    in_config = [flag for flag in launch.flags if flag.is_in_config]
    launcher = launch.launcher
    parsers = (launcher.tool_flag, launcher.reasoning_flag, launcher.tool_switch)
    to_config = [
        edit for flag in reversed(in_config) for edit in _entries(flag, in_config, change, files)
    ]
    # Flags go where the other parser flags are, or else where the model is.
    home = launch.flag(*parsers) or launch.flag(*launcher.model_flags)
    if home and home.is_in_config:
        yield from to_config
    written = [flag for flag in launch.flags if flag.word.spots and not flag.is_in_config]
    like = written[-1].word if written else None
    words = list(filter(None, (change.flag, change.value)))
    if like and "=" in like.value:
        words = ["=".join(words)]
    for spot in _anchors(launch):
        yield from _after(spot, words, files, like)
    yield from to_config


def _anchors(launch: Launch) -> list[Spot]:
    """The last word first, but before what is hidden: `"$@"` is meant to outrank the rest."""
    hidden, program = set(map(id, launch.hidden)), launch.words[0].spots[:1] if launch.words else ()
    # Where a variable holds the whole command, the flags go in that.
    each_words = [
        word.spots[::-1] if word.spots[:1] == program else word.spots
        for word in reversed(launch.words)
        if word.spots and id(word) not in hidden
    ]
    best = [spots[0] for spots in each_words]
    return list(
        dict.fromkeys([*best[:3], *(spot for each in each_words for spot in each[1:]), *best])
    )


def _entries(after: Flag, flags: list[Flag], change: Change, files: Files) -> Iterator[Edit]:
    key = change.flag.removeprefix("--")
    if any("_" in flag.spelling.value and not flag.is_refused for flag in flags) and not any(
        "-" in flag.spelling.value for flag in flags
    ):
        yield from _entry(after, key.replace("-", "_"), change.value, files)
    yield from _entry(after, key, change.value, files)


def _entry(after: Flag, key: str, value: str | None, files: Files) -> Iterator[Edit]:
    for name, last in zip(
        after.word.spots, after.values[-1].spots if after.values else (), strict=False
    ):
        quote = _quote(name, files)
        entry = f"{quote}{key}{quote}: {f'{quote}{value}{quote}' if value else 'true'}"
        if name.style == "flow mapping":
            yield (
                Span(last.span.source, last.span.end, last.span.end),
                f",{_break(name, files) or ' '}{entry}",
            )
        else:
            yield _line_end(last.span, files), _break(name, files) + entry


def _after(spot: Spot, words: list[str], files: Files, like: Word | None) -> Iterator[Edit]:
    """More words, laid out like the flag `like` if that is written in the same place."""
    place, end = (spot.span.source, spot.style), spot.span._replace(start=spot.span.end)
    near = (
        each for each in (like.spots if like else ()) if (each.span.source, each.style) == place
    )
    model = next(near, spot)
    quote, gap = _quote(model, files), _break(model, files) if like else ""
    words = [f"{quote}{word}{quote}" for word in words]
    if spot.style == "block list":
        yield _line_end(end, files), "".join(_break(spot, files) + word for word in words)
    elif spot.style == "flow list":
        yield end, f",{gap or ' '}{', '.join(words)}"
    else:
        text = " ".join(words)
        if gap.startswith(("\r", "\n")):
            has_comment = re.match(r"[ \t]+#", files[end.source].content[end.end :])
            yield _line_end(end, files) if has_comment else end, gap + text
            gap = f" \\{gap}"  # the line before was a comment inside a continuation
        yield end, (gap or " ") + text
        yield end, f" {text}"


def _break(spot: Spot, files: Files) -> str:
    """What stands between the line before and this word, if the word begins its line."""
    content = files[spot.span.source].content
    before = content[max(spot.span.start - 500, 0) : spot.span.start].removeprefix("\ufeff")
    if match := re.search(rf"(\\)?({_LINE_END})([ \t]*(?:-[ \t]+)?)\Z", before):
        return f"{' ' + match[1] if match[1] and spot.style == 'line' else ''}{match[2]}{match[3]}"
    line_end = re.search(_LINE_END, content)
    return (
        (line_end[0] if line_end else "\n") + " " * len(before)
        if spot.style == "block mapping"
        else ""
    )


def _line_end(span: Span, files: Files) -> Span:
    rest = re.compile(r"[^\r\n]*").match(files[span.source].content, span.end)
    assert rest is not None
    return Span(span.source, rest.end(), rest.end())


def _quote(spot: Spot, files: Files) -> str:
    written = files[spot.span.source].content[spot.span.start : spot.span.end]
    is_quoted = re.fullmatch(r"""(["'])[^"']*\1""", written)
    return written[0] if is_quoted and (spot.style != "line" or "$" not in written) else ""
