"""What holds for any text in any format, however it is split."""

from functools import cache

from hypothesis import given
from hypothesis import strategies as st

import toolgraft
from support import feed, summary
from toolgraft import Message
from wire import (
    FORMATS,
    WITH_BOTH,
    WITH_CALLS,
    canonical,
    check_splits,
    cut_at,
    decoded,
    in_two_stages,
    markers,
    tools_for,
    write,
)

THINKING = st.sampled_from(["open", "auto", "off"])
SHORT, LONG = ("f", {"a": [1, "\n"], "b": None}), ("g", {"a": "x" * 260})
TOOLS = tools_for(SHORT, LONG)
SCRAPS = ["\n", " ", " " * 255, "word", "7", "functions.f:0", "{", "}", "{}", '"', "\\", "<", "["]


@cache
def soup(format):
    """Calls, damaged calls, markers and prose in any order."""
    whole = st.sampled_from(markers(format))
    if format in WITH_CALLS:
        written = write(format, SHORT), write(format, LONG), write(format, SHORT, SHORT)
        whole |= st.sampled_from(written)
    damaged = st.builds(
        lambda text, start, size: text[:start] + text[start + size :],
        whole,
        st.integers(0, 150),
        st.sampled_from([1, 5, 30, 999]),
    )
    return st.lists(whole | st.sampled_from(SCRAPS) | damaged, max_size=8).map("".join)


def split(data, text):
    return cut_at(text, data.draw(st.lists(st.integers(0, len(text)), max_size=12)))


@cache
def calls_in(format):
    """Values have markers in them, though never the several in a row that end a value."""
    spice = st.sampled_from([*(f"{marker} x" for marker in markers(format)), *"\"'\\\n<>&🌊"])
    text = st.lists(st.text(max_size=4) | spice, max_size=4).map("".join)
    text = text.filter(lambda text: sum(text.count(each) for each in closers(format)) < 2)
    keys = st.sampled_from(["a", "b", "_c", "é1", "name", "item", "from"])
    scalars = st.none() | st.booleans() | st.integers() | st.floats(-1e30, 1e30) | text
    values = st.recursive(
        scalars, lambda inner: st.lists(inner) | st.dictionaries(keys, inner), max_leaves=4
    )
    arguments = st.lists(st.dictionaries(keys, values, max_size=3), min_size=1, max_size=3)
    return arguments.map(lambda each: list(zip(["f", "a.b-c", "g"], each, strict=False)))


@cache
def closers(format):
    """With an outer closer after its own, a value that has no escapes is over."""
    body = FORMATS[format].tool_calls.body
    tagged = "Json" not in type(body).__name__
    return [m for m in markers(format) if tagged and ("/" in m or "close" in m or "end" in m)]


@given(st.data(), st.sampled_from(list(FORMATS)), THINKING, st.sampled_from([0, 40, 256, "whole"]))
def test_no_split_changes_the_result(data, format, thinking, hold):
    text = data.draw(soup(format))
    check_splits(format, text, [text, split(data, text)], hold, thinking=thinking, tools=TOOLS)


@given(st.data(), st.sampled_from(WITH_CALLS), THINKING, st.sampled_from([None, "So."]))
def test_a_rendered_message_comes_back_exact(data, format, thinking, content):
    calls = data.draw(calls_in(format))
    reasoning = "Hm." if format in WITH_BOTH and thinking != "off" else None
    text = write(format, *calls, reasoning=reasoning, content=content, thinking=thinking)
    options = {"thinking": thinking, "tools": tools_for(*calls)}

    events = feed(toolgraft.stream(format, **options), split(data, text))
    assert decoded(Message.from_events(events)) == (reasoning, content, canonical(calls))

    cut = data.draw(st.integers(0, len(text)))
    survivors = decoded(toolgraft.parse(text[:cut], format, truncated=True, **options))[2]
    assert survivors == canonical(calls)[: len(survivors)]


@given(st.data(), st.sampled_from(WITH_BOTH), THINKING)
def test_two_stages_agree_with_one_machine(data, format, thinking):
    text = data.draw(soup(format))
    staged = in_two_stages(format, split(data, text), thinking, TOOLS)
    whole = toolgraft.parse(text, format, thinking=thinking, tools=TOOLS)
    assert staged.reasoning == whole.reasoning
    assert summary(staged)[2] == summary(whole)[2]
