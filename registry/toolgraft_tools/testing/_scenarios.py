"""One table of scenarios, rendered into every format that can write them."""

from typing import Any, NamedTuple

from toolgraft.grammar import Thinking
from toolgraft_tools.testing._wire import (
    Call,
    canonical,
    decoded,
    has_both,
    has_calls,
    has_reasoning,
    in_two_stages,
    read,
    tools_for,
    write,
)

F: Call = ("book_ferry", {"route": "north", "seats": 2})
G: Call = ("read_tide", {"harbour": "Saltmere"})
_CODE = "def f(a, b):\n\tif a < b and s == \"\\n\":\n        return {'k': [1]}  # </a> & 🌊\n"
LONG: Call = ("save", {"path": "a.py", "text": _CODE * 12})


class Scenario(NamedTuple):
    calls: tuple[Call, ...] = ()
    reasoning: str | None = None
    content: str | None = None
    thinking: Thinking = "auto"

    def fits(self, format: str) -> bool:
        thinks = self.reasoning or self.thinking == "open"
        return (has_reasoning(format) or not thinks) and (has_calls(format) or not self.calls)

    def text(self, format: str) -> str:
        calls, reasoning, content, thinking = self
        return write(format, *calls, reasoning=reasoning, content=content, thinking=thinking)


def _values(**arguments: Any) -> Scenario:
    return Scenario(calls=(("f", arguments),))


_SCENARIOS = {
    "answer": Scenario(content="It is 4 < 5.\n\nTruly."),
    "reasoned-answer": Scenario(reasoning="Let me see.\n\nYes.", content="Yes."),
    "prompt-opened-reasoning": Scenario(reasoning="Hm.", content="Yes.", thinking="open"),
    "empty-reasoning": Scenario(content="Yes.", thinking="open"),
    "thinking-off": Scenario((F,), content="Yes.", thinking="off"),
    "lone-call": Scenario((F,)),
    "text-then-calls": Scenario((F, G), content="Looking."),
    "reasoning-then-call": Scenario((F,), reasoning="Hm.", thinking="open"),
    "all-three": Scenario((F, G), reasoning="Hm.", content="Looking."),
    "same-call-thrice": Scenario((G, G, G)),
    "no-arguments": Scenario((("count", {}), G, ("count", {}))),
    "dotted-name": Scenario((("orchard.trees.re-count", {"_row": 9}),)),
    "long-call": Scenario((LONG, G), reasoning="Hm.", thinking="open"),
    "long-call-alone": Scenario((G, LONG)),
    "strings-that-look-typed": _values(a="48210", b="0072", c="2.50", d="true", e="null", f="{}"),
    "scalars": _values(a=-3, b=0.75, c=True, d=False, e=None, f=1e20, g=10**30),
    "containers": _values(a=[], b={}, c=[1, "x", [None]], d={"e": {"two words": [{"f": 1.5}]}}),
    "whitespace": _values(a="", b=" ", c="\n", d="  x \n", e="\n\nx\n\n", f="\tx\r\n"),
    "quotes": _values(a="'", b='"', c="\\", d='it\'s "so" \\n', e='"""', f="&amp; <b>"),
    "unicode": _values(città="東京 👩‍💻 \u2028 \x00"),
}


def scenarios(format: str) -> dict[str, Scenario]:
    return {name: each for name, each in _SCENARIOS.items() if each.fits(format)}


def each_scenario_comes_back(format: str) -> None:
    for name, scenario in scenarios(format).items():
        calls, reasoning, content, thinking = scenario
        text, expected = scenario.text(format), (reasoning, content, canonical(calls))
        assert read(text, format, calls, thinking) == expected, f"{name}: {text!r}"
        if has_both(format):
            staged = in_two_stages(format, text, thinking, tools_for(*calls))
            assert decoded(staged) == expected, f"{name}, in two stages: {text!r}"
