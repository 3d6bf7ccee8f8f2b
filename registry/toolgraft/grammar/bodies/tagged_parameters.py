"""Calls whose arguments are each plain text between tags.

A call is a head with the name, its parameters (`tagged_values.py`), and in some formats a tail.
With a tail, the head is an element of its own, and one pair of call tags may contain several.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from toolgraft._events import ToolCall
from toolgraft.grammar._calls import Calls
from toolgraft.grammar._fuzzy_templates import Fit, fit_template
from toolgraft.grammar._lookahead import Ahead
from toolgraft.grammar._markup import CallMarkup
from toolgraft.grammar._parts import (
    BREAKS,
    Part,
    around,
    by_name,
    choice,
    sequence,
    whole_spellings,
)
from toolgraft.grammar._patterns import Pattern
from toolgraft.grammar._source import Malformed, Reading, Source
from toolgraft.grammar._strict_tools import StrictTool
from toolgraft.grammar._templates import Fields, fields_of, fill, spellings
from toolgraft.grammar.bodies.body import CallBody
from toolgraft.grammar.bodies.tagged_grammar import TaggedGrammar
from toolgraft.grammar.bodies.tagged_syntax import TaggedMarkup, compile_tagged
from toolgraft.grammar.bodies.tagged_values import TaggedValues
from toolgraft.grammar.values.notation import load, type_of
from toolgraft.grammar.values.plain_text import render_plain

_NEEDS_QUOTING = re.compile("[<&\n]")


@dataclass(frozen=True, eq=False, kw_only=True)
class TaggedParameters(TaggedMarkup, CallBody):
    @property
    def endings(self) -> tuple[str, ...]:
        return ("/>", *spellings(self.tail))

    def start(self, detector: CallMarkup) -> Pattern:
        return compile_tagged(self, detector, False).start

    def read(self, source: Source, calls: Calls) -> Reading[None]:
        syntax = compile_tagged(self, calls.markup, calls.in_section)
        head = yield from source.take(syntax.start)
        if head is None:
            fields = yield from self.read_head(source, calls)
            calls.name(fields.get("name") or calls.current.name or "")
        while True:
            if head:
                name = fields_of(head).get("name") or calls.current.name or ""
                # As in: "a call stands between <call> and </call>".
                is_word = head[0] == f" {name} " and name not in calls.tools.parameters
                if is_word and not (yield from source.match(syntax.parameter)):
                    raise Malformed
                calls.name(name)
            if head and head[0].endswith("/>"):
                calls.current.arguments.append("{}")
            else:
                yield from TaggedValues(source, calls, syntax).read()
                if not self.tail or not (yield from source.take(syntax.tail)):
                    return
            calls.complete()  # another element may follow inside the same call tags
            if not (self.tail and (head := (yield from source.take(syntax.start)))):
                return

    def fit_head(self, ahead: Ahead, at: int, calls: Calls) -> Fit | None:
        syntax, tools = compile_tagged(self, calls.markup, calls.in_section), calls.tools

        def is_followed(end: int, fields: Fields) -> bool:
            keys = tools.keys_of(fields.get("name") or calls.current.name or "")
            if syntax.opener_at(ahead, end, keys):
                return True
            pieces = syntax.strays.pieces(ahead, end)
            return any(each.marker in syntax.strays.closers for each in pieces)

        return fit_template(self.head, ahead, at, tools.meant_by, is_followed)

    def render(self, call: ToolCall, number: int) -> str:
        parts = [fill(self.head, name=call.name, number=number + 1)]
        for key, value in load(call.arguments).items():
            text, kind = render_plain(value), type_of(value)
            if kind == "string" and _NEEDS_QUOTING.search(text):
                text = self.quoting.open + text + self.quoting.close
            is_string = str(kind == "string").lower()
            opener = fill(self.parameter.open, key=key, type=kind, is_string=is_string)
            parts.append(opener + self.framing + text + self.framing + self.parameter.close)
        return self.gap.join([*parts, fill(self.tail)]) if self.head else self.gap.join(parts[1:])

    def grammar(self, tools: Sequence[StrictTool], parallel: bool) -> list[Part]:
        before, after = around(self.head, "name")
        between = sequence(*after)
        openers, closers = self.parameter.openers, whole_spellings(self.parameter.closers)
        pairs = zip(openers, closers, strict=False) if len(closers) > 1 else [(openers, closers[0])]
        grammars = [TaggedGrammar(self, opener, closer) for opener, closer in pairs]
        named = by_name(
            {t.name: sequence(between, choice([g.parameters(t) for g in grammars])) for t in tools}
        )
        return [*before, named, BREAKS, fill(self.tail)] if self.tail else [*before, named]
