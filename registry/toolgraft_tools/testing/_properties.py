"""What holds for any text in any format, however it is split. Only this module needs hypothesis."""

from collections.abc import Callable, Sequence
from functools import cache

from hypothesis import HealthCheck, given, note, settings
from hypothesis import strategies as st

import toolgraft
from toolgraft import Message
from toolgraft.grammar import Hold, TaggedParameters, Thinking
from toolgraft_tools.testing._wire import (
    Call,
    call_detector,
    canonical,
    check_splits,
    cut_at,
    decoded,
    feed,
    has_calls,
    has_reasoning,
    in_two_stages,
    markers,
    summary,
    tools_for,
    write,
)

_THINKING: tuple[Thinking, ...] = ("open", "auto", "off")
_HOLDS: tuple[Hold, ...] = (0, 40, 256, "whole")
_SHORT, _LONG = ("f", {"a": [1, "\n"], "b": None}), ("g", {"a": "x" * 260})
_TOOLS = tools_for(_SHORT, _LONG)
_SCRAPS = ["\n", " ", " " * 255, "word", "7", "functions.f:0", "{", "}", "{}", '"', "\\", "<", "["]
_SCRAPS += ["`", "\n```\n", "so "]


def search(holds: Callable[[st.DataObject, str, Thinking], None], formats: Sequence[str]) -> None:
    """Look for a counter-example, the same way at each run. The profile says how many to try."""

    def example(data: st.DataObject, format: str, thinking: Thinking) -> None:
        holds(data, format, thinking)

    test = given(st.data(), st.sampled_from(formats), st.sampled_from(_THINKING))(example)
    untimed = settings(
        derandomize=True,
        database=None,
        deadline=None,
        report_multiple_bugs=False,
        suppress_health_check=[HealthCheck.too_slow],
    )
    untimed(test)()


def no_split_changes_the_result(data: st.DataObject, format: str, thinking: Thinking) -> None:
    text = data.draw(_soup(format), label="text")
    hold = data.draw(st.sampled_from(_HOLDS), label="hold")
    splits, truncated = [text, _split(data, text)], data.draw(st.booleans(), label="truncated")
    check_splits(format, text, splits, hold, truncated, thinking=thinking, tools=_TOOLS)


def a_rendered_message_comes_back_exact(
    data: st.DataObject, format: str, thinking: Thinking
) -> None:
    calls = data.draw(_calls_in(format), label="calls")
    content = data.draw(st.sampled_from([None, "So."]), label="content")
    reasoning = "Hm." if has_reasoning(format) and thinking != "off" else None
    text = write(format, *calls, reasoning=reasoning, content=content, thinking=thinking)
    note(f"Text: {text!r}")
    tools = tools_for(*calls)

    events = feed(toolgraft.stream(format, thinking=thinking, tools=tools), _split(data, text))
    assert decoded(Message.from_events(events)) == (reasoning, content, canonical(calls))

    start = text[: data.draw(st.integers(0, len(text)), label="end")]
    message = toolgraft.parse(start, format, thinking=thinking, tools=tools, truncated=True)
    survivors = decoded(message).calls
    assert survivors == canonical(calls)[: len(survivors)]


def two_stages_agree_with_one_machine(data: st.DataObject, format: str, thinking: Thinking) -> None:
    text = data.draw(_soup(format), label="text")
    staged = in_two_stages(format, _split(data, text), thinking, _TOOLS)
    whole = toolgraft.parse(text, format, thinking=thinking, tools=_TOOLS)
    assert staged.reasoning == whole.reasoning
    assert summary(staged).calls == summary(whole).calls


def _split(data: st.DataObject, text: str) -> list[str]:
    return cut_at(text, data.draw(st.lists(st.integers(0, len(text)), max_size=12), label="cuts"))


@cache
def _soup(format: str) -> st.SearchStrategy[str]:
    """Calls, damaged calls, markers and prose in any order."""
    whole = st.sampled_from(markers(format)) if markers(format) else st.nothing()
    if has_calls(format):
        written = write(format, _SHORT), write(format, _LONG), write(format, _SHORT, _SHORT)
        whole |= st.sampled_from(written)
    damaged = st.builds(
        lambda text, start, size: text[:start] + text[start + size :],
        whole,
        st.integers(0, 150),
        st.sampled_from([1, 5, 30, 999]),
    )
    return st.lists(whole | st.sampled_from(_SCRAPS) | damaged, max_size=8).map("".join)


@cache
def _calls_in(format: str) -> st.SearchStrategy[list[Call]]:
    """Values have markers in them, though never the several in a row that end a value."""
    closers = _closers(format)
    spice = st.sampled_from([*(f"{marker} x" for marker in markers(format)), *"\"'\\\n<>&🌊"])
    text = st.lists(st.text(max_size=4) | spice, max_size=4).map("".join)
    text = text.filter(lambda text: sum(map(text.count, closers)) < 2)
    keys = st.sampled_from(["a", "b", "_c", "é1", "name", "item", "from"])
    scalars = st.none() | st.booleans() | st.integers() | st.floats(-1e30, 1e30) | text
    values = st.recursive(
        scalars, lambda inner: st.lists(inner) | st.dictionaries(keys, inner), max_leaves=4
    )
    arguments = st.lists(st.dictionaries(keys, values, max_size=3), min_size=1, max_size=3)
    return arguments.map(lambda each: list(zip(["f", "a.b-c", "g"], each, strict=False)))


def _closers(format: str) -> set[str]:
    """With an outer closer after its own, a value that has no escapes is over."""
    if '"x\\ny"' in write(format, ("f", {"a": "x\ny"})):
        return set()
    detector = call_detector(format)
    closers = {m for m in markers(format) if "/" in m or "close" in m or "end" in m}
    if isinstance(detector.body, TaggedParameters):
        closers.update(detector.body.parameter.closers, detector.call.closers)
    return closers
