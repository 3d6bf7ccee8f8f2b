"""What the engine adapters share. The adapters themselves are tested in real engines."""

import importlib
import importlib.util
import subprocess
import sys

import pytest

import toolgraft
from support import feed
from toolgraft import Message
from toolgraft._registry import installed
from toolgraft.adapter import (
    BlindStream,
    Choices,
    ForcedCallStream,
    SafeStream,
    find_graft,
    is_cut,
    offered_grafts,
    when_imported,
    wrap,
)
from toolgraft.grammar import JsonObject, Tags, ToolCallDetector
from toolgraft.grammar._markers import NO_MARKERS
from toolgraft_tools.compat.cases import shipped_cases


def overridden(engine):
    grafts = offered_grafts.__wrapped__(engine)
    claims = [((graft.role, name), graft.format) for graft in grafts for name in graft.overrides]
    assert len(dict(claims)) == len(claims)
    return dict(claims)


def test_override_takes_only_the_named_formats(monkeypatch):
    monkeypatch.delenv("TOOLGRAFT_OVERRIDE", raising=False)
    assert overridden("vllm") == {}
    monkeypatch.setenv("TOOLGRAFT_OVERRIDE", "kimi, dots")
    assert overridden("vllm") == {("tool", "dots"): "dots", ("reasoning", "qwen3"): "dots"}
    monkeypatch.setenv("TOOLGRAFT_OVERRIDE", "all")
    taken = overridden("sglang")
    assert (taken["tool", "glm"], taken["reasoning", "qwen3"]) == ("glm45", "hermes")


def test_a_mistyped_override_stops_the_engine(monkeypatch):
    monkeypatch.setenv("TOOLGRAFT_OVERRIDE", "kimi-k2")
    with pytest.raises(SystemExit, match="'kimi-k2'; did you mean kimi_k2"):
        offered_grafts.__wrapped__("vllm")


def test_when_imported_waits_for_the_import(tmp_path, monkeypatch):
    (tmp_path / "late_module.py").write_text("value = 1")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    seen = []
    when_imported("late_module", lambda module: seen.append(module.value))
    when_imported("late_module", lambda module: seen.append(module.value + 1))
    assert importlib.util.find_spec("late_module")
    assert seen == []
    importlib.import_module("late_module")
    when_imported("late_module", lambda module: seen.append(module.value + 2))
    assert seen == [1, 2, 3]
    del sys.modules["late_module"]


@pytest.mark.parametrize("engine", ["vllm", "sglang"])
def test_an_entry_point_imports_few_libraries(engine):
    code = (
        "import sys; before = set(sys.modules)\n"
        f"from toolgraft_{engine}.inject import inject; inject()\n"
        "print(*{name.split('.')[0] for name in set(sys.modules) - before})"
    )
    imported = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    outside = {name for name in imported - sys.stdlib_module_names if not name.startswith("_")}
    assert {name for name in outside if "toolgraft" not in name} <= {"packaging", "pluggy", "tomli"}


def test_wrap_keeps_the_kind_of_a_method():
    class Base:
        def plain(self, value):
            return self, value

        @staticmethod
        def static(value):
            return value

        @classmethod
        def bound(cls, value):
            return cls, value

    class Child(Base):
        pass

    for name in ("plain", "static", "bound"):
        wrap(Base, name)(lambda original, *args: [original(*args)])
    child = Child()
    assert (child.plain(1), child.static(2), child.bound(3)) == ([(child, 1)], [2], [(Child, 3)])
    assert (Base.static(2), Base.bound(3)) == ([2], [(Base, 3)])


def test_find_graft_goes_by_role_and_name(monkeypatch):
    monkeypatch.delenv("TOOLGRAFT_OVERRIDE", raising=False)
    assert find_graft("vllm", "reasoning", "graft_kimi").format == "kimi"
    assert not any(find_graft("vllm", "tool", name) for name in ("graft_kimi", "hermes", None))


@pytest.mark.parametrize("split", [list, lambda text: [text]], ids=["characters", "at-once"])
@pytest.mark.parametrize(
    ("tool_name", "text"),
    [
        (None, ' [ {"name": "f", "parameters": {"a": 1}}]'),
        ("f", '[{"name": "f", "parameters": {"a": 1}}]'),
        ("f", '\n{"a": 1}'),
        ("f", '<tool_call>{"name": "f", "arguments": {"a": 1}}</tool_call>'),
    ],
)
def test_a_forced_call_is_parsed_in_each_form(tool_name, text, split):
    reasoning, calls = installed().reasoning["hermes"], installed().tool_calls["hermes"]
    first_stage = SafeStream(reasoning, calls, verbatim=True)
    tools = [{"type": "function", "function": {"name": "f", "parameters": {"type": "object"}}}]
    stream = ForcedCallStream(first_stage, SafeStream, calls, tool_name, tools=tools)
    events = [event for delta in split(f"<think>Hm.</think>{text}") for event in stream.feed(delta)]
    message = Message.from_events(events + stream.finish(False))
    assert (message.reasoning, message.content) == ("Hm.", None)
    assert [(call.name, call.arguments) for call in message.tool_calls] == [("f", '{"a": 1}')]


def test_our_names_are_found_only_when_one_is_asked_for():
    loads = []
    choices = Choices(["hermes"], lambda: loads.append(1) or ["graft_hermes"])
    assert ("hermes" in choices, "other" in choices, loads) == (True, False, [])
    assert ("graft_hermes" in choices, "graft_other" in choices) == (True, False)
    assert choices == ["hermes", "graft_hermes"]


class BuggyBody(JsonObject):
    """It fails inside the sink of a long value, where the stream has taken over from it."""

    def read(self, source, calls):
        calls.name("f")
        yield from source.until(NO_MARKERS, lambda text: 1 / ("!" not in text))


def test_a_bug_in_the_middle_of_a_streaming_call_loses_no_later_text(caplog):
    detector = ToolCallDetector(format="buggy", call=Tags("[do]", "[/do]"), body=BuggyBody())
    events = feed(SafeStream(None, detector, hold=0), ["[do]", "aa", "bb", "c!", "dd"])
    assert Message.from_events(events).content == "c!dd"
    assert "ZeroDivisionError" in caplog.text


TOKENS = {"<|im_end|>": 1, "</tool_call>": 2, "<arg_key>": 3}


class Tokenizer:
    def get_added_vocab(self):
        return TOKENS


@pytest.mark.parametrize(
    ("reason", "stop", "cut"),
    [
        *((reason, None, True) for reason in (None, "length", "abort", "error", "repetition")),
        *(("stop", stop, False) for stop in (None, 1, 2, "<|im_end|>", "\n</tool_call>\n")),
        *(("stop", stop, True) for stop in (3, 99, "\n\n", "Observation:", "</arg_value>")),
    ],
)
def test_only_the_end_of_a_turn_or_of_a_call_is_not_truncation(reason, stop, cut):
    assert is_cut(reason, stop, installed().tool_calls["glm47"], Tokenizer()) == cut


def test_with_no_finish_reason_no_well_formed_output_loses_anything():
    def summary(case, kind, truncated):
        detectors = installed().reasoning.get(case.format), installed().tool_calls.get(case.format)
        stream = kind(*detectors, tools=iter(case.tools), thinking=case.thinking)
        message = Message.from_events(stream.feed(case.text) + stream.finish(truncated))
        return message.reasoning, message.content, [call.arguments for call in message.tool_calls]

    def is_sound(case):
        message = toolgraft.parse(case.text, case.format, tools=case.tools, thinking=case.thinking)
        return not any(call.repaired for call in message.tool_calls)

    finished = (case for case in shipped_cases() if not case.truncated and is_sound(case))
    assert [
        (case.format, case.id)
        for case in finished
        if summary(case, BlindStream, True) != summary(case, SafeStream, False)
    ] == [("glm47", "call-then-remark")]  # had it been cut, the reasoning might yet have closed


@pytest.mark.parametrize("ending", ["", "\n</func", "\n<parameter=b>\ny"])
def test_with_no_finish_reason_a_call_that_may_be_cut_is_not_returned(ending):
    stream = BlindStream(None, installed().tool_calls["qwen3_xml"])
    events = stream.feed(f"<tool_call>\n<function=f>\n<parameter=a>\nx\n</parameter>{ending}")
    assert Message.from_events(events + stream.finish(True)).tool_calls == []
