"""Inserts and removes words in a file, matching the layout of the words around them."""

import re
from collections.abc import Iterator

from toolgraft_tools.doctor.launch.sources import Files
from toolgraft_tools.doctor.launch.text import Span, Spot, Word

Edit = tuple[Span, str]
_LINE_END = r"\r\n?|\n"
_LEAD = r"[ \t]*(?:-[ \t]+)?"
_LOOK_BACK = 500


def words_after(spot: Spot, words: list[str], files: Files, like: Word | None) -> Iterator[Edit]:
    """Yield ways to insert words after `spot`, in the style of the flag `like` if it is nearby."""
    place, end = (spot.span.source, spot.style), _end(spot.span)
    others = like.spots if like else ()
    model = next((each for each in others if (each.span.source, each.style) == place), spot)
    gap = _break(model, files) if like else ""
    words = [quoted_like(model, word, files) for word in words]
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


def entry_after(key: Spot, last: Spot, name: str, value: str | None, files: Files) -> Edit:
    """Insert a mapping entry after the one that begins at `key` and ends at `last`."""
    written = quoted_like(key, value, files) if value else "true"
    entry, gap = f"{quoted_like(key, name, files)}: {written}", _break(key, files)
    if key.style == "flow mapping":
        return _end(last.span), f",{gap or ' '}{entry}"
    if not gap:  # it is on the first line
        line_end = re.search(_LINE_END, files[key.span.source].content)
        gap = (line_end[0] if line_end else "\n") + " " * len(_before(key.span, files))
    return _line_end(last.span, files), gap + entry


def removals(span: Span, files: Files) -> Iterator[Edit]:
    """Yield ways to remove a span: with its entire line, or with the separator on one side."""
    before, after = _before(span, files), files[span.source].content[span.end :]
    head = re.search(rf"(\\?)(?:{_LINE_END}|\A)({_LEAD})\Z", before)
    tail = re.match(rf",?[ \t]*(\\?)(?:{_LINE_END})", after)
    if head and tail and (tail[1] or not head[1]):  # never leave a backslash dangling
        yield span._replace(start=span.start - len(head[2]), end=span.end + tail.end()), ""
    if gap := re.search(rf"(?:,\s*|(?:[ \t]|\\(?:{_LINE_END}))+)\Z", before):
        yield span._replace(start=span.start - len(gap[0])), ""
    yield span._replace(end=span.end + len(after) - len(after.lstrip(", \t"))), ""


def quoted_like(spot: Spot, word: str, files: Files) -> str:
    """Quote a word like the one at `spot`, unless those quotes only protect a shell variable."""
    written = files[spot.span.source].content[spot.span.start : spot.span.end]
    match = re.fullmatch(r"""(["'])[^"']*\1""", written)
    quote = match[1] if match and (spot.style != "line" or "$" not in written) else ""
    return quote + word + quote


def _break(spot: Spot, files: Files) -> str:
    """Return the line break and indentation before this word, if the word begins its line."""
    match = re.search(rf"(\\?)((?:{_LINE_END}){_LEAD})\Z", _before(spot.span, files))
    if match is None:
        return ""
    return f" {match[0]}" if match[1] and spot.style == "line" else match[2]


def _before(span: Span, files: Files) -> str:
    content = files[span.source].content
    return content[max(span.start - _LOOK_BACK, 0) : span.start].removeprefix("\ufeff")


def _end(span: Span) -> Span:
    return span._replace(start=span.end)


def _line_end(span: Span, files: Files) -> Span:
    rest = re.split("[\r\n]", files[span.source].content[span.end :], maxsplit=1)[0]
    return _end(span._replace(end=span.end + len(rest)))
