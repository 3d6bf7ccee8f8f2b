"""The parts that a decoding grammar is built from, in the notation of xgrammar's structural tags.

Only what xgrammar 0.1.27 already has is used, so that one tag works on every release. That version
has no format for "optional" or "repeated", and free text must end at a fixed marker or at the end
of the output. The functions here hide those rules.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from json.encoder import encode_basestring as quoted
from os.path import commonprefix
from typing import Any, NamedTuple

from toolgraft._errors import NoGrammarError
from toolgraft.grammar._templates import Spelling, spellings


class Ebnf(NamedTuple):
    expression: str


Format = dict[str, Any]
"""One of xgrammar's formats."""
Text = str | Ebnf
Part = Text | Format

# Bounded, because a model whose preferred token is masked may write whitespace forever.
BREAKS = Ebnf(r'("" | "\n" | "\n\n")')
ONE_SPACE = Ebnf('" "?')
JSON_SPACE = Ebnf(r'("" | " " | "\n" | "\n  " | "\n    " | "\n        ")')
NUMBER, WORD = Ebnf("[0-9]{1,4}"), Ebnf("[a-zA-Z0-9_] [a-zA-Z0-9_.-]{0,39}")
_FIELD_OR_BREAK = re.compile(r"(?<!\{)\{(\w+)\}|(\n)")


def sequence(*parts: Part) -> Format:
    """Neighbouring text and expressions become one rule, whose token masks are precomputed."""
    elements: list[Format] = []
    run: list[Text] = []
    for part in parts:
        if isinstance(part, dict):
            if run:
                elements.append({**_rule(*run)})
                run = []
            elements.append(part)
        elif part:
            run.append(part)
    if run or not elements:
        elements.append({**_rule(*run)})
    return elements[0] if len(elements) == 1 else {"type": "sequence", "elements": elements}


@lru_cache(4096)
def _rule(*run: Text) -> Format:
    if run and Ebnf not in map(type, run):
        return {"type": "const_string", "value": "".join(map(str, run))}
    return {"type": "grammar", "grammar": f"root ::= {_expression(run)}"}


def _expression(run: Iterable[Text]) -> str:
    texts = (quoted(each) if isinstance(each, str) else each.expression for each in run if each)
    return " ".join(texts) or '""'


def choice(options: Iterable[Format]) -> Format:
    elements = list(options)
    return elements[0] if len(elements) == 1 else {"type": "or", "elements": elements}


def by_name(options: Mapping[str, Format], depth: int = 0) -> Format:
    """A name, then its format. Names share their beginnings, or each would cost its own mask."""
    groups: dict[str, list[str]] = {}
    for name in options:
        groups.setdefault(name[:1] if depth < 2 else name, []).append(name)
    branches = []
    for names in groups.values():
        if len(names) == 1:
            branches.append(after_text(names[0], options[names[0]]))
        else:
            start = commonprefix(names)  # noqa: RUF071 (these are not paths)
            rests = {name[len(start) :]: options[name] for name in names}
            branches.append(after_text(start, by_name(rests, depth + 1)))
    return choice(branches)


def after_text(text: str, *formats: Format) -> Format:
    """The same as `sequence`, and faster: it is called for every tool and parameter."""
    first = [{"type": "const_string", "value": text}] if text else []
    return {"type": "sequence", "elements": [*first, *formats]}


def optional(*parts: Part) -> Format:
    return {"type": "or", "elements": [sequence(*parts), sequence()]}


def repeated(item: Sequence[Part], separator: str, end: str) -> Format:
    """One or more items and then `end`. xgrammar needs both texts, and needs them to differ."""
    if not (separator and end) or separator == end:
        return sequence(*item, end)
    tags = [tag("", sequence(*item), "")]
    row = {"type": "tags_with_separator", "tags": tags, "separator": separator}
    return tag("", {**row, "at_least_one": True}, end)


def tag(begin: str, content: Format, end: str) -> Format:
    return {"type": "tag", "begin": begin, "content": content, "end": end}


def text(excluding: Iterable[str], triggered: Sequence[Format] = (), **options: bool) -> Format:
    """Free text, in which the beginning of a `triggered` tag commits the model to the rest."""
    # Not `any_text`: xgrammar 0.1.27 refuses `excludes` there, but here it only ignores it.
    tags = list(triggered) or [tag("\x01", sequence(), "")]
    triggers = [each["begin"] for each in tags]
    # xgrammar 0.1.32 fails on a text that begins with another.
    shortest: list[str] = []
    for each in sorted(set(excluding)):
        shortest += [] if shortest and each.startswith(shortest[-1]) else [each]
    limits = {"excludes": shortest, **options}
    return {"type": "triggered_tags", "triggers": triggers, "tags": tags, **limits}


def text_until(end: str, *excluding: str) -> Format:
    return tag("", text(excluding) if excluding else {"type": "any_text"}, end)


def any_spelling(spelling: Spelling) -> tuple[str, Part]:
    """What all spellings of a marker begin with, and the rest of any of them."""
    texts = whole_spellings(spelling)
    start = commonprefix(spellings(spelling))  # noqa: RUF071 (these are not paths)
    rests = [each[len(start) :] for each in texts]
    return start, one_of(rests) if len(rests) > 1 else "".join(rests)


def whole_spellings(spelling: Spelling) -> list[str]:
    """Without those that are the usual one cut short: parsing accepts them, but as damage."""
    texts = spellings(spelling)
    return [each for each in texts if each == texts[0] or not texts[0].startswith(each)]


def one_of(texts: Iterable[str]) -> Ebnf:
    return Ebnf(f"({' | '.join(map(quoted, texts))})")


def around(template: Spelling, field: str, **fields: Text) -> tuple[list[Part], list[Part]]:
    """The parts of a template before and after one field, in any of its spellings."""
    halves = [each.partition(f"{{{field}}}") for each in spellings(template)]
    if not halves or not all(found for _, found, _ in halves):
        raise NoGrammarError(f"its markup has no {{{field}}}")
    befores, _, afters = (list(dict.fromkeys(each)) for each in zip(*halves, strict=True))
    if len(befores) > 1 and len(afters) > 1:  # they cannot be mixed
        befores, afters = befores[:1], afters[:1]
    return _any_template(befores, fields), _any_template(afters, fields)


def _any_template(templates: list[str], fields: dict[str, Text]) -> list[Part]:
    options = [filled(each, **fields) for each in templates]
    if len(options) == 1:
        return list(options[0])
    return [Ebnf(f"({' | '.join(map(_expression, options))})")]


def filled(template: str, **fields: Text) -> list[Text]:
    """Line breaks are optional, as they are in parsing: checkpoints differ in them."""
    fields = {"number": NUMBER, **fields}
    pieces = _FIELD_OR_BREAK.split(template)
    parts: list[Text] = [pieces[0].format()]
    for field, after in zip(pieces[1::3], pieces[3::3], strict=True):
        parts += fields.get(field, WORD) if field else Ebnf(r'"\n"?'), after.format()
    return parts
