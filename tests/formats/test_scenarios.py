"""One table of scenarios, rendered into every format that can write them."""

import json
from typing import NamedTuple

import pytest

import toolgraft
from support import feed, summary
from toolgraft import CallArguments, CallEnd, CallStart, Message
from wire import (
    FORMATS,
    WITH_BOTH,
    WITH_CALLS,
    canonical,
    decoded,
    in_two_stages,
    markers,
    tools_for,
    write,
)

F, G = ("book_ferry", {"route": "north", "seats": 2}), ("read_tide", {"harbour": "Saltmere"})
CODE = "def f(a, b):\n\tif a < b and s == \"\\n\":\n        return {'k': [1]}  # </a> & 🌊\n"
LONG = ("save", {"path": "a.py", "text": CODE * 12})


class Scenario(NamedTuple):
    calls: tuple = ()
    reasoning: str | None = None
    content: str | None = None
    thinking: str = "auto"


def values(**arguments):
    return Scenario(calls=(("f", arguments),))


SCENARIOS = {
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
    "strings-that-look-typed": values(a="48210", b="0072", c="2.50", d="true", e="null", f="{}"),
    "scalars": values(a=-3, b=0.75, c=True, d=False, e=None, f=1e20, g=10**30),
    "containers": values(a=[], b={}, c=[1, "x", [None]], d={"e": {"two words": [{"f": 1.5}]}}),
    "whitespace": values(a="", b=" ", c="\n", d="  x \n", e="\n\nx\n\n", f="\tx\r\n"),
    "quotes": values(a="'", b='"', c="\\", d='it\'s "so" \\n', e='"""', f="&amp; <b>"),
    "unicode": values(città="東京 👩‍💻 \u2028 \x00"),
}


def fits(format, scenario):
    detectors = FORMATS[format]
    thinks = scenario.reasoning or scenario.thinking == "open"
    return (detectors.reasoning or not thinks) and (detectors.tool_calls or not scenario.calls)


def read(text, format, calls, **options):
    """The result of `parse`, once a stream of single characters has given the same."""
    options["tools"] = tools_for(*calls)
    whole = decoded(toolgraft.parse(text, format, **options))
    assert decoded(Message.from_events(feed(toolgraft.stream(format, **options), text))) == whole
    return whole


@pytest.mark.parametrize("format", FORMATS)
def test_each_scenario_comes_back(format):
    for name, scenario in SCENARIOS.items():
        if fits(format, scenario):
            calls, reasoning, content, thinking = scenario
            text = write(format, *calls, reasoning=reasoning, content=content, thinking=thinking)
            expected = reasoning, content, canonical(calls)
            assert read(text, format, calls, thinking=thinking) == expected, name
            if format in WITH_BOTH:
                staged = in_two_stages(format, text, thinking, tools_for(*calls))
                assert decoded(staged) == expected, name


each_format = pytest.mark.parametrize("format", WITH_CALLS)


@each_format
def test_marker_text_in_a_value_is_text(format):
    for marker in markers(format):
        call = "f", {"a": f"x {marker} y", "b": marker, "c": f"{marker}\nz\n{marker}"}
        assert read(write(format, call), format, [call]) == (None, None, canonical([call]))


@each_format
def test_numbers_stay_as_spelled(format):
    tools = tools_for(("f", {"a": 0.5, "b": [0.5]}))
    text = write(format, ("f", '{"a": 2.50, "b": [1E+400]}'))
    (call,) = toolgraft.parse(text, format, tools=tools).tool_calls
    assert json.loads(call.arguments, parse_float=str) == {"a": "2.50", "b": ["1E+400"]}


@each_format
def test_text_after_calls_is_kept(format):
    detector = FORMATS[format].tool_calls
    text = write(format, F) + (detector.channels.close[0] if detector.channels else "") + "Done."
    _, content, calls = read(text, format, [F])
    assert calls == canonical([F])
    assert content.endswith("Done.")


@pytest.mark.parametrize("format", WITH_BOTH)
def test_a_call_ends_unclosed_reasoning(format):
    detector = FORMATS[format].tool_calls
    text = "Hm." + (detector.channels.start if detector.channels else "") + write(format, F, G)
    assert read(text, format, [F, G], thinking="open") == ("Hm.", None, canonical([F, G]))


@pytest.mark.parametrize("format", [f for f in WITH_BOTH if FORMATS[f].tool_calls.drafts])
def test_short_calls_that_more_reasoning_follows_were_drafts(format):
    reasoning = f"Try {write(format, G, G)} or not."
    text = write(format, F, reasoning=reasoning)
    assert read(text, format, [F, G]) == (reasoning, None, canonical([F]))


@each_format
def test_a_marker_that_no_call_follows_is_prose(format):
    for opener in FORMATS[format].tool_calls.openers:
        prose = f"Write {opener} first, and then the rest."
        if format in WITH_BOTH:
            text = write(format, F, reasoning=prose, content=prose)
            assert read(text, format, [F]) == (prose, prose, canonical([F]))
        else:
            assert read(write(format, F, content=prose), format, [F])[1:] == (prose, canonical([F]))


@each_format
def test_a_tool_that_was_not_offered(format):
    text = write(format, ("other", {"a": "x"}))
    if FORMATS[format].tool_calls.bare:
        assert read(text, format, [F]) == (None, text, [])
    else:
        assert read(text, format, [F]) == (None, None, canonical([("other", {"a": "x"})]))


@each_format
@pytest.mark.parametrize("truncated", [False, True])
def test_a_cut_call_is_left_out_and_never_closed(format, truncated):
    text, tools = write(format, G, LONG), tools_for(G, LONG)
    as_a_whole = format in ("pythonic", "olmo3", "lfm2")
    for cut in (text.index("a.py") + 2, text.index("🌊"), text.rindex("🌊")):
        message = toolgraft.parse(text[:cut], format, tools=tools, truncated=truncated)
        assert decoded(message) == (None, None, canonical([] if as_a_whole else [G]))

    stream = toolgraft.stream(format, tools=tools)
    events = stream.feed(text[: text.rindex("🌊")]) + stream.finish(truncated)
    sent = "".join(e.text for e in events if isinstance(e, CallArguments) and e.index == 1)
    assert CallEnd(1) not in events
    assert json.loads(sent + '"}')["text"] == LONG[1]["text"][:-2]


@each_format
def test_a_long_string_streams_as_it_arrives(format):
    call = "f", {"text": "x" * 1000}
    text, stream = write(format, call), toolgraft.stream(format, tools=tools_for(call))
    events = stream.feed(text[: text.index("xxx") + 300])
    assert [type(event) for event in events] == [CallStart, CallArguments]
    assert stream.feed("xxx") == [CallArguments(0, "xxx")]


@each_format
def test_every_prefix_is_safe(format):
    reasoning = "Hm." if format in WITH_BOTH else None
    text, tools = write(format, F, G, reasoning=reasoning, content="So."), tools_for(F, G)
    earlier = []
    for cut in range(len(text) + 1):
        message = toolgraft.parse(text[:cut], format, tools=tools, truncated=cut < len(text))
        calls = decoded(message)[2]
        assert calls == canonical([F, G])[: len(calls)], text[:cut]
        assert len(calls) >= len(earlier), text[:cut]
        earlier = calls
        # At most the start of one marker is left over, which cannot be told from text.
        rest = (message.content or "").removeprefix("So.").strip()
        if "<" in rest or "[T" in rest:
            assert any(marker.startswith(rest) for marker in markers(format)), text[:cut]
    assert len(earlier) == 2


@each_format
@pytest.mark.parametrize(("depth", "count"), [(256, 1), (257, 0)])
def test_nesting_is_limited(format, depth, count):
    call = "f", {"a": [[[1]]]}
    shallow = write(format, call)
    if "[[[" in shallow:
        text = shallow.replace("[[[1]]]", "[" * (depth - 1) + "1" + "]" * (depth - 1))
    else:
        opener, closer = (f"]<]minimax[>[<{slash}item>" * (depth - 4) for slash in ("", "/"))
        text = shallow.replace(">1]", f">{opener}1{closer}]")
    tools = [{"name": "f", "parameters": {"properties": {"a": {"type": "array"}}}}]
    assert len(summary(toolgraft.parse(text, format, tools=tools))[2]) == count
