"""Markup with fields in it, such as `<parameter name="{key}">`, to read and to render.

When it is read, whitespace may stand or be missing wherever the template has some, between two
tags, and around a name. A quoted field may have either kind of quotes, or none.
"""

import re
from itertools import count
from string import Formatter

from toolgraft.grammar._patterns import (
    NOTHING,
    SPACE,
    Pattern,
    either,
    literal,
    named,
    repeated,
    sequence,
)
from toolgraft.grammar._tags import Spelling, spellings, usual

MAX_NAME = 256

_NAME = sequence(repeated(r"\w", 1, 1), repeated(r"[\w.:/@$+-]", 0, MAX_NAME - 1))
_WORD = repeated(r"[\w.-]", 0, MAX_NAME)
_TEXT_FIELDS = ("key", "type", "note")
_QUOTED = re.compile(r'"(\{\w+\})"')
_MARKER = re.compile(r"<[^\s<>{}]+>|\[[A-Z_]+\]")
_LEAD = re.compile(r"[^\s{]*")
_group_numbers = count()


class Template:
    def __init__(self, spelling: Spelling) -> None:
        self.pattern = either(*map(_compile, spellings(spelling))) if usual(spelling) else NOTHING
        self.leads = tuple(
            lead[0]
            for text in spellings(spelling)
            if (lead := _LEAD.match(text.lstrip())) and lead[0]
        )
        """The fixed text with which each spelling begins."""


def markers_in(*templates: Spelling) -> tuple[str, ...]:
    """The whole tags in these templates."""
    return tuple(_MARKER.findall(" ".join(" ".join(spellings(each)) for each in templates)))


def render(template: Spelling, **fields: object) -> str:
    text = usual(template)
    for field in _QUOTED.findall(text):
        name = field[1:-1]
        fields[name] = str(fields[name]).replace("&", "&amp;").replace('"', "&quot;")
    return text.format(**fields)


def fields_of(match: re.Match[str]) -> dict[str, str]:
    fields = {}
    for group, text in match.groupdict().items():
        if text is not None:
            name, quoted, _ = group.split("__")
            fields[name] = _unescape(text) if quoted else text.strip()
    return fields


def _unescape(attribute: str) -> str:
    return attribute.replace("&quot;", '"').replace("&amp;", "&")


def _compile(template: str) -> Pattern:
    parts: list[Pattern] = []
    for text, field, quoted, _ in Formatter().parse(
        _QUOTED.sub(lambda found: found[1][:-1] + ":quoted}", template)
    ):
        for piece in re.split(r"(\s+)", text.replace("><", "> <")):
            if piece:
                parts.append(SPACE if piece.isspace() else literal([piece]))
        if field and quoted:
            parts += SPACE, _quoted(field), SPACE
        elif field == "name":
            parts += SPACE, _group(field, "", _NAME), SPACE
        elif field in _TEXT_FIELDS:
            rest = template.partition(f"{{{field}}}")[2]
            parts += SPACE, _group(field, "", _text_before(rest)), SPACE
        elif field:
            parts.append(_group(field, "", _WORD))
    return sequence(*parts)


def _text_before(rest: str) -> Pattern:
    stops = re.escape("<>\n" + rest.lstrip()[:1])
    return sequence(repeated(f"[^{stops}/]", 1, 1), repeated(f"[^{stops}]", 0, MAX_NAME - 1))


def _quoted(field: str) -> Pattern:
    def between(quote: str, characters: str) -> Pattern:
        text = _group(field, "quoted", repeated(characters, 1, MAX_NAME))
        return sequence(literal([quote]), text, literal([quote])) if quote else text

    return either(between('"', '[^"<\n]'), between("'", "[^'<\n]"), between("", r"""[^\s"'<>/]"""))


def _group(field: str, quoted: str, part: Pattern) -> Pattern:
    return named(f"{field}__{quoted}__{next(_group_numbers)}", part)
