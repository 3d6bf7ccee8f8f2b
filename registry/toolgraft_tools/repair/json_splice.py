"""Edits values in JSON text, and leaves every other character as it is."""

import json
import re
from typing import Any, NamedTuple

from toolgraft_tools.repair.message_finder import JsonPath


class Edits(dict[str | int, Any]):
    """Maps a key or index to a new value, or to the Edits inside its current value."""

    def at(self, path: JsonPath) -> "Edits":
        edits = self
        for step in path:
            if step not in edits:
                edits[step] = Edits()
            edits = edits[step]
        return edits


class Append(NamedTuple):
    """Items to add to the end of a list that is not empty."""

    items: list[Any]


_Change = tuple[int, int, str]
_SPACE = r"[ \t\r\n]*"
_KEY = re.compile(rf'{_SPACE}[{{,]({_SPACE})"([^"\\]*(?:\\.[^"\\]*)*)"({_SPACE}:{_SPACE})')
_ITEM = re.compile(rf"{_SPACE}[\[,]{_SPACE}(?![ \t\r\n\]])")
# Always escaped: surrogates, and characters that some readers treat as line ends.
_NEVER_RAW = re.compile("[\ud800-\udfff\x85\u2028\u2029]")
_skip = json.JSONDecoder(parse_int=len, parse_float=len).raw_decode
_ENCODERS = {
    (is_ascii, is_tight): json.JSONEncoder(
        ensure_ascii=is_ascii, separators=(",", ":") if is_tight else None, check_circular=False
    ).encode
    for is_ascii in (False, True)
    for is_tight in (False, True)
}


def spliced(text: str, edits: Edits) -> str:
    """Apply the edits. The text must begin with valid JSON that has the paths in `edits`."""
    changes: list[_Change] = []
    _walk(text, 0, edits, changes)
    parts: list[str] = []
    at = 0
    for begin, end, new in changes:
        parts += text[at:begin], new
        at = end
    parts.append(text[at:])
    return "".join(parts)


def _walk(text: str, at: int, edits: Edits, changes: list[_Change]) -> int:
    """Add the changes inside the value at `at`, in order, and return where the value ends."""
    if text[at] == "{":
        return _walk_object(text, at, edits, changes)
    if text[at] != "[":  # an earlier member with the same key
        return _skip(text, at)[1]
    index = 0
    while item := _ITEM.match(text, at):
        inner = edits.get(index)
        at = _walk(text, item.end(), inner, changes) if inner else _skip(text, item.end())[1]
        index += 1
    return text.index("]", at) + 1


def _walk_object(text: str, at: int, edits: Edits, changes: list[_Change]) -> int:
    # If a key occurs twice, only the last one counts, as in `json.loads`.
    found: dict[str, list[_Change]] = {}
    end, last = at + 1, None
    while member := _KEY.match(text, at):
        key, start, last = member[2], member.end(), member
        if "\\" in key:
            key = json.loads(f'"{key}"')
        if key not in edits:
            at = end = _skip(text, start)[1]
            continue
        edit = edits[key]
        found.pop(key, None)
        inner: list[_Change] = []
        found[key] = inner
        if isinstance(edit, Edits):
            at = end = _walk(text, start, edit, inner)
        else:
            at = end = _skip(text, start)[1]
            inner.append(_replacement(text, start, end, edit, member[3]))
    for inner in found.values():
        changes += inner
    # New keys go last, with the same spacing as the member before them.
    if len(found) < len(edits):
        lead, colon = (last[1], last[3]) if last else ("", ": ")
        added = "".join(
            f',{lead or colon.partition(":")[2]}"{key}"{colon}{_dump(value, text, colon)}'
            for key, value in edits.items()
            if key not in found and not isinstance(value, Edits)
        )
        changes.append((end, end, added if last else added.lstrip(", ")))
    return text.index("}", end) + 1


def _replacement(text: str, start: int, end: int, value: object, colon: str) -> _Change:
    if not isinstance(value, Append):
        return start, end, _dump(value, text, colon)
    last = start + len(text[start : end - 1].rstrip())
    return last, last, "," + colon.partition(":")[2] + _dump(value.items, text, colon)[1:-1]


def _dump(value: object, text: str, colon: str) -> str:
    """Serialize a value with the spacing and escaping of the text around it."""
    written = _ENCODERS[text.isascii(), colon == ":"](value)
    if written.isascii():
        return written
    return _NEVER_RAW.sub(lambda match: f"\\u{ord(match[0]):04x}", written)
