"""Templates: markup with fields in it, such as `<parameter name="{key}">`, to read and to render.

Reading is lenient. Whitespace is optional wherever the template has some, between two tags, and
around a name. A quoted field may have either kind of quotes, or none.
"""

import re
from itertools import count
from string import Formatter

from toolgraft.grammar._patterns import EMPTY, SPACE, Pattern, chars, either, literal, sequence

Spelling = str | tuple[str, ...]
"""One text, or several that mean the same. The first is the one that is rendered."""
Fields = dict[str, str]

MAX_NAME = 256
_NAME = chars(r"\w") + chars(r"[\w.:/@$+-]", 0, MAX_NAME - 1)
_WORD = chars(r"[\w.-]", 0, MAX_NAME)
_WHOLE_WORD = chars(r"[\w.$@-]", 1, MAX_NAME) + Pattern(r"(?![\w.$@-])", r"\Z")
_QUOTED = re.compile(r'"(\{\w+\})"')
_MARKER = re.compile(r"<[^\s<>{}]+>|\[[A-Z_]+\]")
_group_numbers = count()


def spellings(spelling: Spelling) -> tuple[str, ...]:
    return tuple(filter(None, [spelling] if isinstance(spelling, str) else spelling))


def usual(spelling: Spelling) -> str:
    return next(iter(spellings(spelling)), "")


def pattern_of(template: Spelling) -> Pattern:
    """Pass its match to `fields_of`."""
    return either(*map(_compile, spellings(template))) if usual(template) else EMPTY


def leads_of(template: Spelling) -> tuple[str, ...]:
    """The fixed text that each spelling begins with."""
    return spellings(tuple(re.split(r"[\s{]", text.lstrip())[0] for text in spellings(template)))


def markers_in(*templates: Spelling) -> tuple[str, ...]:
    """The complete tags in these templates."""
    return tuple(_MARKER.findall(" ".join(" ".join(spellings(each)) for each in templates)))


def fill(template: Spelling, **fields: object) -> str:
    text = usual(template)
    for field in _QUOTED.findall(text):
        name = field[1:-1]
        fields[name] = in_quotes(str(fields[name]))
    return text.format(**fields)


def in_quotes(text: str) -> str:
    return text.replace("&", "&amp;").replace('"', "&quot;")


def fields_of(match: re.Match[str]) -> Fields:
    fields = {}
    for group, text in match.groupdict().items():
        if text is not None:
            name, quoted, _ = group.split("__")
            fields[name] = (
                text.replace("&quot;", '"').replace("&amp;", "&") if quoted else text.strip()
            )
    return fields


def _compile(template: str) -> Pattern:
    parts: list[Pattern] = []
    marked = _QUOTED.sub(lambda found: found[1][:-1] + ":quoted}", template)
    for text, field, kind, _ in Formatter().parse(marked):
        pieces = filter(None, re.split(r"(\s+)", text.replace("><", "> <")))
        parts += (SPACE if piece.isspace() else literal(piece) for piece in pieces)
        if field and kind == "word":
            parts.append(_group(field, _WHOLE_WORD))
        elif field and kind:
            texts = [chars(each, 1, MAX_NAME) for each in ('[^"<\n]', "[^'<\n]", r"""[^\s"'<>/]""")]
            texts[2] = _WHOLE_WORD if kind == "quoted_or_word" else texts[2]
            double, single, bare = (_group(field, each, kind) for each in texts)
            parts += SPACE, '"' + double + '"' | "'" + single + "'" | bare, SPACE
        elif field == "name":
            parts += SPACE, _group(field, _NAME), SPACE
        elif field in ("key", "type", "note"):
            # Free text, up to the template's next character.
            stops = re.escape("<>\n" + template.partition(f"{{{field}}}")[2].lstrip()[:1])
            free_text = chars(f"[^{stops}/]") + chars(f"[^{stops}]", 0, MAX_NAME - 1)
            parts += SPACE, _group(field, free_text), SPACE
        elif field:
            parts.append(_group(field, _WORD))
    return sequence(*parts)


def _group(field: str, part: Pattern, quoted: str = "") -> Pattern:
    # Numbered, since several spellings of one template have the same fields.
    return part.named(f"{field}__{quoted}__{next(_group_numbers)}")
