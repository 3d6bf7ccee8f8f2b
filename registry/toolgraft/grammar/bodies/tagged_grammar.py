"""The decoding grammar of tagged parameters. They come in the order of the tool's schema."""

from collections.abc import Callable
from functools import partial

from toolgraft.grammar._json_schema import KINDS
from toolgraft.grammar._parts import (
    BREAKS,
    Ebnf,
    Format,
    Part,
    Text,
    after_text,
    any_spelling,
    around,
    choice,
    one_of,
    optional,
    repeated,
    sequence,
    text_until,
)
from toolgraft.grammar._strict_tools import Node, StrictTool
from toolgraft.grammar._templates import Spelling, in_quotes, markers_in, usual
from toolgraft.grammar.bodies.tagged_syntax import TaggedMarkup
from toolgraft.grammar.values.plain_text import typed_text
from toolgraft.grammar.values.strict_strings import is_free_text, string_text

_ANY_KEY = Ebnf(r'[^<>"\n/ ] [^<>"\n]*')


class TaggedGrammar:
    """For one pair of a parameter's tags. What all parameters have in common is built once."""

    def __init__(self, body: TaggedMarkup, opener: Spelling, closer: str) -> None:
        self._body, self._opener, self._closer = body, opener, closer
        self._before = sequence(BREAKS, *around(opener, "key")[0])
        self._after = {kind: self._after_key(kind) for kind in KINDS}
        self._framing = Ebnf(one_of([body.framing]).expression + "?") if body.framing else ""
        self._is_quoted = '"{key}"' in usual(opener)
        # A value may mention a tag. But the two tags around a key would begin the next parameter.
        # Nothing here may begin with other text than the closer: xgrammar 0.1.32 would miss that.
        after_keys = (each.partition("{key}")[2] for each in body.parameter.openers)
        joints = [each for each in after_keys if markers_in(each) and "{" not in each]
        markers = [*body.quoting.openers, *joints, *(each.replace("\n", "") for each in joints)]
        start, _ = any_spelling(body.parameter.closers)
        start = start if len(start) > 4 else closer
        self._text = sequence(text_until(start, *markers), closer[len(start) :])
        self._plain: dict[str, Format] = {}
        self._nothing = sequence()
        self._free_text = self._string(lambda _, text: text, framing="")

    def _string(self, value: Callable[[str, Format], Format], framing: str) -> Format:
        """`value` takes the text that ends the string, and the format of free text up to it."""
        quoting = self._body.quoting
        options = [sequence(framing, value(framing + self._closer, self._text))]
        if quoting.open:
            end = quoting.close + self._closer
            options.append(sequence(quoting.open, value(end, text_until(end))))
        return sequence(*self._after["string"], choice(options))

    def _after_key(self, kind: str) -> list[Part]:
        names = one_of(["number", kind]) if kind == "integer" else kind
        is_string = str(kind == "string").lower()
        return around(self._opener, "key", type=names, note=names, is_string=is_string)[1]

    def parameters(self, tool: StrictTool) -> Format:
        return choice(self._object(tool, node) for node in tool.objects)

    def _object(self, tool: StrictTool, node: Node) -> Format:
        if (members := tool.members(node)) is None:
            return self._any_parameters()
        parameters = []
        for key, schema, is_required in members:
            if (kind := tool.plain_type(schema)) and kind not in self._plain:
                self._plain[kind] = self._value(tool, schema)
            value = self._plain[kind] if kind else self._value(tool, schema)
            parameter = after_text(in_quotes(key) if self._is_quoted else key, value)
            parameter["elements"].insert(0, self._before)
            parameters.append(parameter if is_required else choice([parameter, self._nothing]))
        return sequence(*parameters)

    def _value(self, tool: StrictTool, schema: object) -> Format:
        """From the end of the key to the end of the closer."""
        options = []
        for kind, node in tool.alternatives(schema):
            if is_free_text(kind, node):
                options.append(self._free_text)
                if kind == "any" and self._after["object"] != self._after["string"]:
                    options.append(self._value(tool, {"type": list(KINDS[1:])}))
            elif kind == "string":
                options.append(self._string(partial(string_text, tool, node), self._body.framing))
            else:
                value = self._framing, typed_text(tool, kind, node), self._framing
                options.append(sequence(*self._after[kind], *value, self._closer))
        return choice(options)

    def _any_parameters(self) -> Format:
        """A repetition must end in fixed text, so the closer's last character stands apart."""
        fields: dict[str, Text] = {"type": one_of(KINDS), "is_string": one_of(["true", "false"])}
        opener, closer, end = usual(self._opener), self._closer[:-1], self._closer[-1]
        before, after = around(opener[1:], "key", **fields)
        item = [*before, _ANY_KEY, *after, text_until(closer)]
        return optional(BREAKS, opener[0], repeated(item, end + self._body.gap + opener[0], end))
