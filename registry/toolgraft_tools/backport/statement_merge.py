"""Merges a statement that both the fix and the target have changed.

Their changes must be in different items of a bracket: other arguments, other entries of a dict.
Only a registry's entry is set by its key whatever the target had there.
"""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher

from toolgraft_tools.backport.statements import TOKEN, indent_of, shift_line, tokens

_LINE_END = r"[ \t]*(#[^\n]*)?\n"


class Clash(Exception):
    """Both changed the same part."""


@dataclass(frozen=True)
class _Part:
    source: str
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.source[self.start : self.end]

    @property
    def is_bracket(self) -> bool:
        return self.text[0] in "([{"

    @property
    def label(self) -> str | None:
        """The name of a keyword argument or a parameter, or the key of an entry."""
        marks = [part for part in _parts(self.text) if part.text in (":", "=")]
        return " ".join(tokens(self.text[: marks[0].start])) if marks else None

    @property
    def key(self) -> str:
        return self.label or " ".join(_plain(self.text))

    @property
    def margin(self) -> str | None:
        """Its indentation, if it starts a line."""
        before = self.source[self.source.rfind("\n", 0, self.start) + 1 : self.start]
        return None if before.strip() else before

    def replaced(self, text: str) -> str:
        return self.source[: self.start] + text + self.source[self.end :]


class Merger:
    def __init__(self, is_registry: bool) -> None:
        self._is_registry = is_registry
        self.overwritten: dict[str, str | None] = {}
        """What the target had under each key that was set regardless."""

    def merge(self, base: str, fixed: str, target: str) -> str:
        if _plain(base) == _plain(fixed) or _plain(fixed) == _plain(target):
            return target
        if _plain(base) == _plain(target):
            return fixed
        old, new, there = _parts(base), _parts(fixed), _parts(target)
        # Outside its brackets, only one side may have changed the statement.
        frame, other = (there, new) if _outline(old) == _outline(new) else (new, there)
        if _outline(old) != _outline(other):
            raise Clash
        blocks = SequenceMatcher(None, _outline(old), _outline(frame), False).get_matching_blocks()
        places = {a + n: b + n for a, b, size in blocks for n in range(a > 0, size)}
        result = target if frame is there else fixed
        for at in reversed(range(len(old))):
            if _plain(old[at].text) != _plain(other[at].text):
                if at not in places:
                    raise Clash
                part = frame[places[at]]
                ours, theirs = (other[at], part) if frame is there else (part, other[at])
                merged = self._merge_items(old[at].text, ours.text, theirs.text)
                result = result[: part.start] + merged + result[part.end :]
        return result

    def _merge_items(self, base: str, fixed: str, target: str) -> str:
        old, new = _items(base), _items(fixed)
        old_keys, new_keys = ([item.key for item in side] for side in (old, new))
        opcodes = SequenceMatcher(None, old_keys, new_keys, autojunk=False).get_opcodes()
        for kind, a, a_end, b, b_end in opcodes:
            removed, added = old[a:a_end], new[b:b_end]
            labelled = any(item.label for item in removed + added)
            if kind == "equal" or (len(removed) == len(added) and not labelled):
                for step, (item, changed) in enumerate(zip(removed, added, strict=True)):
                    if _plain(item.text) != _plain(changed.text):
                        place = a + step if len(_items(target)) == len(old) else None
                        target = self._change(item, new[: b + step + 1], target, place)
            else:
                for item in removed:
                    target = _remove(item, target)
                for end in range(b, b_end):
                    target = self._add(new[: end + 1], target)
        return target

    def _change(self, item: _Part, up_to_new: list[_Part], target: str, place: int | None) -> str:
        changed = up_to_new[-1]
        there = _find(item.key, target) or _find(changed.key, target)
        if there is None and place is not None and not item.label:
            there = _items(target)[place]
        try:
            if there is None:
                raise Clash
            return there.replaced(self.merge(item.text, changed.text, there.text))
        except Clash:
            self._overwrite(changed, there)
            return there.replaced(changed.text) if there else self._add(up_to_new, target)

    def _add(self, up_to_new: list[_Part], target: str) -> str:
        *earlier, item = up_to_new
        if there := _find(item.key, target):
            if _plain(there.text) != _plain(item.text):
                self._overwrite(item, there)
                return there.replaced(item.text)
            return target
        after = next(filter(None, (_find(each.key, target) for each in reversed(earlier))), None)
        items = _items(target)
        position = items.index(after) + 1 if after else 0
        if target[0] == "(" and not item.label and position != len(earlier):
            raise Clash  # it would be another argument there
        if item.label and after is None and earlier:
            after = items[-1] if items else None
        return _insert(item, target, after)

    def _overwrite(self, item: _Part, there: _Part | None) -> None:
        if not (self._is_registry and item.source[0] == "{" and (item.label or "")[-1:] == '"'):
            raise Clash
        value = there.text.partition(":")[2] if there else None
        self.overwritten[item.key] = value and " ".join(value.split())


def _insert(item: _Part, target: str, after: _Part | None) -> str:
    items = _items(target)
    neighbour = after or (items[0] if items else None)
    margin = neighbour.margin if neighbour else None
    at = after.end if after else 1
    line_end = re.match(rf"\s*,{_LINE_END}" if after else _LINE_END, target[at:])
    if margin is not None and line_end:
        above = re.search(r"(?m)(^[ \t]*#[^\n]*\n)*[ \t]*\Z", item.source[: item.start])
        block = (above[0] if above and item.margin is not None else "") + item.text
        shift = len(margin) - indent_of(block)
        lines = "\n".join(shift_line(line, shift) for line in block.split("\n"))
        if _plain(lines) == _plain(item.text):  # else a string in it would change
            return f"{target[: at + line_end.end()]}{lines},\n{target[at + line_end.end() :]}"
    comma = ", " if margin is None else f",\n{margin}"
    text = comma + item.text if after else item.text + comma * bool(items)
    return target[:at] + text + target[at:]


def _remove(item: _Part, target: str) -> str:
    there = _find(item.key, target)
    is_positional = target[0] == "(" and not item.label
    if there is None and not is_positional and (item.label or len(tokens(item.text)) == 1):
        return target
    if there is None or _plain(there.text) != _plain(item.text):
        raise Clash
    if is_positional and len(_items(target)) == 2:
        raise Clash  # what is left might stop being a tuple
    rest = re.sub(r"\A\s*, ?", "", target[there.end :])
    if there.margin is not None and (line_end := re.match(_LINE_END, rest)):
        return target[: there.start - len(there.margin)] + rest[line_end.end() :]
    before = target[: there.start]
    return (re.sub(r", \Z", "", before) if len(rest) == 1 else before) + rest


def _find(key: str, bracket: str) -> _Part | None:
    found = [item for item in _items(bracket) if item.key == key]
    if len(found) > 1:
        raise Clash
    return found[0] if found else None


def _parts(text: str, start: int = 0, end: int | None = None) -> list[_Part]:
    """Its tokens, with each whole bracket as one."""
    parts, depth, opened = [], 0, 0
    for token in TOKEN.finditer(text, start, len(text) if end is None else end):
        opened = opened if depth else token.start()
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if not depth and token[0][0] not in "#\\":
            parts.append(_Part(text, opened, token.end()))
    return parts


def _items(bracket: str) -> list[_Part]:
    runs: list[list[_Part]] = [[]]
    for part in _parts(bracket, 1, len(bracket) - 1):
        if part.text == ",":
            runs.append([])
        else:
            runs[-1].append(part)
    return [_Part(bracket, run[0].start, run[-1].end) for run in runs if run]


def _outline(parts: list[_Part]) -> list[str]:
    return [part.text[0] if part.is_bracket else tokens(part.text)[0] for part in parts]


def _plain(text: str) -> list[str]:
    """Its tokens, less each final comma that ends a line, as formatters add them."""
    return tokens(re.sub(rf",(?={_LINE_END}\s*[)\]}}])", "", text))
