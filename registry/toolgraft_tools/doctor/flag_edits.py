"""Proposes text edits that could make one change to a flag, the best first.

The proposals are not trusted. `autofix.py` reads the launch again after each one, and keeps the
first that has the intended effect.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from toolgraft_tools.doctor.launch.arguments import Flag, Launch, parser_flags
from toolgraft_tools.doctor.launch.text import Files, Span, Spot, Text, joined

Edit = tuple[Span, str]
_LINE_END = r"\r\n?|\n"
_LEAD = r"[ \t]*(?:-[ \t]+)?"
_LOOK_BACK = 500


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
        if self.removes or not flags:  # 3 is more than for a flag that is misspelled and wrong
            return len(flags) if self.removes else 3
        is_correct = flags[-1].is_on if self.value is None else flags[-1].value == self.value
        return any(flag.is_refused for flag in flags) + (not is_correct)


def edits(change: Change, launch: Launch, files: Files) -> Iterator[Edit]:
    """Yield alternative edits, each of which is one step towards the change."""
    flags = launch.flags_named(change.flag)
    if not flags:
        yield from _additions(change, launch, files)
    elif change.removes:
        yield from _removals(flags[-1], launch, files)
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
        yield from _words_after(flag.word.spot, [value], files, None) if flag.word.spot else ()
        return
    word = flag.values[0]
    yield from _replacing(word.text, value, files)
    if word.spot:  # if a variable that has other uses holds the old value, replace only this use
        new = f"{flag.spelling.value}={value}" if word.spot == flag.word.spot else value
        yield word.spot.span, _quoted_like(word.spot, new, files)


def _respellings(flag: Flag, files: Files) -> Iterator[Edit]:
    yield from _replacing(flag.spelling, flag.name.removeprefix("--" * flag.is_in_config), files)
    name, value = flag.spelling.span, flag.values[0].text.span if flag.values else None
    if name and value and flag.word.spot == flag.values[0].spot:  # one item of a list has both
        yield Span(name.source, name.start, value.start), f"{flag.name}="


def _removals(flag: Flag, launch: Launch, files: Files) -> Iterator[Edit]:
    """Remove the flag's whole line, or else the flag and what parts it from one neighbor."""
    words = launch.words_of(flag)
    if flag.word.spot and words[-1].spot and not (flag.word.text.start or flag.word.spot.span).via:
        span = flag.word.spot.span._replace(end=words[-1].spot.span.end)
    elif inner := next(_replacing(joined((each.text for each in words), " "), "", files), None):
        span = inner[0]  # where the variable that holds it is set
    else:
        return
    before, after = _before(span, files), files[span.source].content[span.end :]
    head = re.search(rf"(\\?)(?:{_LINE_END}|\A)({_LEAD})\Z", before)
    tail = re.match(rf",?[ \t]*(\\?)(?:{_LINE_END})", after)
    if head and tail and (tail[1] or not head[1]):  # never leave a backslash dangling
        yield span._replace(start=span.start - len(head[2]), end=span.end + tail.end()), ""
    if gap := re.search(rf"(?:,\s*|(?:[ \t]|\\(?:{_LINE_END}))+)\Z", before):
        yield span._replace(start=span.start - len(gap[0])), ""
    yield span._replace(end=span.end + len(after) - len(after.lstrip(", \t"))), ""


def _additions(change: Change, launch: Launch, files: Files) -> Iterator[Edit]:
    """Add a flag next to the other parser flags, or else next to the model."""
    home = launch.flag(*parser_flags(launch.launcher)) or launch.flag(*launch.launcher.model_flags)
    for way in (_to_command, _to_config)[:: -1 if home and home.is_in_config else 1]:
        yield from way(change, launch, files)


def _to_config(change: Change, launch: Launch, files: Files) -> Iterator[Edit]:
    flags, name = [flag for flag in launch.flags if flag.is_in_config], change.flag[2:]
    # Follow the file's own style of keys: dashes or underscores.
    keys = "".join(flag.spelling.value for flag in flags)
    if launch.launcher.takes_underscores and "_" in keys and "-" not in keys:
        name = name.replace("-", "_")
    for flag in (each for each in reversed(flags) if each.values):
        if (key := flag.word.spot) and (last := flag.values[-1].spot):
            yield _entry_after(key, last, name, change.value, files)


def _to_command(change: Change, launch: Launch, files: Files) -> Iterator[Edit]:
    """Add after the last word, but before hidden words: `"$@"` should override the rest."""
    program = launch.words[0].spot if launch.words else None
    written = (flag.word for flag in reversed(launch.flags) if not flag.is_in_config)
    like = next((word for word in written if word.spot not in (None, program)), None)
    new = [str(change).replace(" ", "=")] if like and "=" in like.value else str(change).split()
    for word in (each for each in reversed(launch.words) if each not in launch.hidden):
        if word.spot:
            yield from _words_after(word.spot, new, files, like.spot if like else None)


def _words_after(spot: Spot, words: list[str], files: Files, like: Spot | None) -> Iterator[Edit]:
    """Yield ways to insert words after `spot`, in the style of the flag `like` if it is nearby."""
    is_near = like and (like.span.source, like.style) == (spot.span.source, spot.style)
    model, end = like if like and is_near else spot, _end(spot.span)
    gap = _break(model, files) if like else ""
    words = [_quoted_like(model, word, files) for word in words]
    if spot.style == "block list":
        yield _line_end(end, files), "".join(_break(spot, files) + word for word in words)
    elif spot.style == "flow list":
        yield end, f",{gap or ' '}{', '.join(words)}"
    else:
        text = " ".join(words)
        if gap.startswith(("\r", "\n")):
            has_comment = re.match(r"[ \t]+#", files[end.source].content[end.end :])
            yield _line_end(end, files) if has_comment else end, gap + text
            gap = f" \\{gap}"  # the previous line was a comment inside a continuation
        yield end, (gap or " ") + text
        yield end, f" {text}"


def _entry_after(key: Spot, last: Spot, name: str, value: str | None, files: Files) -> Edit:
    """Insert a mapping entry after the one that begins at `key` and ends at `last`."""
    written = _quoted_like(key, value, files) if value else "true"
    entry, gap = f"{_quoted_like(key, name, files)}: {written}", _break(key, files)
    if key.style == "flow mapping":
        return _end(last.span), f",{gap or ' '}{entry}"
    if not gap:  # it is on the first line
        line_end = re.search(_LINE_END, files[key.span.source].content)
        gap = (line_end[0] if line_end else "\n") + " " * len(_before(key.span, files))
    return _line_end(last.span, files), gap + entry


def _quoted_like(spot: Spot, word: str, files: Files) -> str:
    """Quote a word like the one at `spot`, unless those quotes only protect a shell variable."""
    written = files[spot.span.source].content[spot.span.start : spot.span.end]
    match = re.fullmatch(r"""(["'])[^"']*\1""", written)
    quote = match[1] if match and (spot.style != "line" or "$" not in written) else ""
    return quote + word + quote


def _break(spot: Spot, files: Files) -> str:
    """Return the line break and indentation before this word, if the word begins its line."""
    if not (match := re.search(rf"(\\?)((?:{_LINE_END}){_LEAD})\Z", _before(spot.span, files))):
        return ""
    return f" {match[0]}" if match[1] and spot.style == "line" else match[2]


def _before(span: Span, files: Files) -> str:
    content = files[span.source].content
    return content[max(span.start - _LOOK_BACK, 0) : span.start].removeprefix("\ufeff")


def _end(span: Span, more: int = 0) -> Span:
    return Span(span.source, span.end + more, span.end + more)


def _line_end(span: Span, files: Files) -> Span:
    return _end(span, len(re.sub("(?s)[\r\n].*", "", files[span.source].content[span.end :])))
