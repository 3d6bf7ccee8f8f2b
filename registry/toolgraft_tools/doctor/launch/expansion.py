"""Quoting and variable expansion outside a shell: in units, Compose files and env files."""

import re
from collections.abc import Callable, Mapping

from toolgraft_tools.doctor.launch.text import Files, Text, Word

Variables = dict[str, Text]
NAME = r"[A-Za-z_]\w*"
_QUOTED = r""""(?:[^"\\]|\\.)*"|'[^']*'"""
_WORD = rf"""(?s)(?:{_QUOTED}|\\[^\n]|[^\s"'\\])+|["']"""
_ASSIGNMENT = (
    rf"(?m)^[ \t]*(?:export[ \t]+)?({NAME})[ \t]*=[ \t]*"
    rf"((?s:(?:{_QUOTED})(?=[ \t]*(?:#[^\n]*)?$)|(?:\\.|[^\n])*))"
)
_REFERENCE = rf"\$(?:(\$)|({NAME})|\{{({NAME})(?:(:?[-+?])((?:\$\{{[^{{}}]*\}}|[^}}])*))?\}})"


def split(text: Text, files: Files) -> list[Word]:
    words = []
    for raw in text.find_all(_WORD):
        if raw.value in ("'", '"'):
            raise files.error(raw, "a quote is never closed")
        words.append(Word.written(unquote(raw), raw))
    return words


def unquote(raw: Text) -> Text:
    def bare(match: re.Match[str]) -> Text:
        piece = raw.group(match)
        if match[0][0] == '"':
            return piece[1:-1].without(r'\\(?:\n|(?=["\\]))')
        return piece[1:-1] if match[0][0] == "'" else piece[1:]

    return raw.sub(rf"(?s){_QUOTED}|\\.", bare)


def assignments(text: Text, expand: Callable[[Text, Variables], Text] | None = None) -> Variables:
    """Read NAME=VALUE lines. With `expand`, use Compose's rules, where `#` ends a value."""
    found: dict[str, Text] = {}
    for match in re.finditer(_ASSIGNMENT, text.value):
        raw = text.group(match, 2).strip()
        if re.fullmatch(f"(?s){_QUOTED}", raw.value):
            value = unquote(raw)
        else:
            value = raw.without(r"\\\n" + r"|\s+#.*" * bool(expand))
        found[match[1]] = expand(value, found) if expand and raw.value[:1] != "'" else value
    return found


def interpolate(text: Text, variables: Mapping[str, Text]) -> Text:
    """Expand variables as Compose does, except that an unset one is unknown, not empty."""

    def value_of(match: re.Match[str]) -> Text:
        if match[1]:
            return Text.of("$")
        name, operator = match[2] or match[3], match[4] or ""
        value = variables.get(name)
        is_set = bool(value) if ":" in operator else value is not None
        if operator[-1:] == ("+" if is_set else "-"):
            return interpolate(text.group(match, 5), variables)
        if operator[-1:] == "+":
            return Text()
        return Text.unknown(name) if value is None else value

    return text.expand(_REFERENCE, value_of)
