"""Python's literals. JSON's `true`, `false` and `null` count too: models mix the two."""

import ast
import json
import re
from collections.abc import Mapping
from typing import ClassVar

from toolgraft.grammar._json_schema import pattern_of
from toolgraft.grammar._parts import Ebnf, Format, Part, choice, sequence
from toolgraft.grammar._source import Cut, Malformed, Reading, Sink, Source
from toolgraft.grammar._strict_tools import Node, StrictTool
from toolgraft.grammar.values import strings
from toolgraft.grammar.values.json import MAX_SCALAR, SCALAR, WORDS
from toolgraft.grammar.values.notation import Notation
from toolgraft.grammar.values.strict_strings import lengths_of

_WORD_CHARACTERS = re.compile(r"[A-Za-z]*")
_NUMBER_CHARACTERS = re.compile(r"[-+.0-9_a-fA-FoOxX]*")
_UNESCAPED = r"[^'\\\x00-\x1f]"
_STRING_RULES = r"""
single ::= "'" | [^'\\\x00-\x1f] single | escape single
double ::= "\"" | [^"\\\x00-\x1f] double | escape double
escape ::= "\\" ([\\'"bfnrt] | "x" [0-9a-fA-F]{2} | "u" [0-9a-fA-F]{4})
"""


class PythonNotation(Notation):
    brackets: ClassVar[Mapping[str, str]] = {"{": "}", "[": "]", "(": ")"}
    escapes: ClassVar[Mapping[str, str]] = strings.PYTHON_ESCAPES
    string_and_key_rules = rf"""string ::= "'" single | "\"" double{_STRING_RULES}key ::= string"""

    def read_key(self, source: Source, sink: Sink) -> Reading[None]:
        if opener := (yield from source.take(strings.PYTHON_OPENER)):
            yield from strings.read_python_string(source, sink, opener[0], self.escapes)
        else:
            sink(strings.quote((yield from self.read_scalar(source))))

    def read_leaf(self, source: Source, sink: Sink) -> Reading[None]:
        if opener := (yield from source.take(strings.PYTHON_OPENER)):
            yield from strings.read_python_string(source, sink, opener[0], self.escapes)
        else:
            sink((yield from self.read_scalar(source)))

    def read_scalar(self, source: Source, may_end: bool = False) -> Reading[str]:
        """`may_end` says that the text may end with it."""
        written = yield from source.span(_WORD_CHARACTERS, len("False"))
        written = written or (yield from source.span(_NUMBER_CHARACTERS, MAX_SCALAR))
        if source.exhausted and not may_end:
            raise Cut
        scalar = WORDS.get(written, written)
        return scalar if SCALAR.fullmatch(scalar) else self._other_number(scalar)

    def _other_number(self, written: str) -> str:
        """Such as `+1`, `.5` or `1_000`."""
        if not re.fullmatch(r"[-+]?\.?[0-9][0-9_]*\.?[0-9_]*(?:[eE][-+]?[0-9]+)?|0\w+", written):
            raise Malformed
        try:
            return json.dumps(ast.literal_eval(written), allow_nan=False)
        except (ValueError, SyntaxError):
            raise Malformed from None

    def render_leaf(self, value: object) -> str:
        return repr(value)

    def string_grammar(self, tool: StrictTool, node: Node) -> Format:
        """A JSON string is also Python's, and has the same limits on pattern and length."""
        least, most = lengths_of(tool, node)
        single: Part = {"type": "grammar", "grammar": f"root ::= single{_STRING_RULES}"}
        if pattern := pattern_of(tool, node, _UNESCAPED, _UNESCAPED):
            single = sequence({"type": "regex", "pattern": pattern}, "'")
        elif most is not None:
            single = Ebnf(f"""{_UNESCAPED}{{{least},{most}}} "'" """)
        return choice([tool.json(node), sequence("'", single)])

    def spellings(self, value: object) -> list[str]:
        as_json = strings.quote(value) if isinstance(value, str) else json.dumps(value)
        return list({self.render(value): 0, as_json: 0})


class JsonOrPython(PythonNotation):
    """For a value that may be plain text instead. `+49` or `0x1F` is not a number there."""

    escapes: ClassVar[Mapping[str, str]] = strings.MIXED_ESCAPES

    def _other_number(self, written: str) -> str:
        raise Malformed

    def render_leaf(self, value: object) -> str:
        return Notation.render_leaf(self, value)
