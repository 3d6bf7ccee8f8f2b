"""Settings, counters, capture and shadow mode. Real servers are in plugins/engines."""

import json
import subprocess
import sys
import threading
from types import SimpleNamespace

import pytest
from prometheus_client import REGISTRY

from support import feed, kimi_calls
from toolgraft import Message
from toolgraft._registry import installed
from toolgraft.adapter import (
    ServedStream,
    _background,
    _capture,
    compare_in_shadow,
    offered_grafts,
    settings,
    start_serving,
)
from toolgraft_tools.compat.cases import load_cases

FORMAT = installed().format("kimi_k2")
SCHEMA = {"properties": {"path": {"type": "string"}, "options": {"type": "object"}}}
TOOLS = [{"name": "f", "parameters": SCHEMA}]
VALID, INVALID = (kimi_calls(("f", each)) for each in ('{"path": "a"}', '{"path": "a"b"}'))


@pytest.fixture(autouse=True)
def use(monkeypatch):
    def use(**values):
        for name, value in values.items():
            monkeypatch.setenv(f"TOOLGRAFT_{name}", str(value))
        settings.cache_clear()

    use()
    _capture._warn_once.cache_clear()
    yield use
    _background._jobs().join()
    settings.cache_clear()


def serve(text, **options):
    stream = ServedStream(None, FORMAT.tool_calls, **{"tools": TOOLS, **options})
    message = Message.from_events(feed(stream, text))
    _background._jobs().join()
    return message


def differences():
    samples = (sample for family in REGISTRY.collect() for sample in family.samples)
    name = "toolgraft_shadow_differences_total"
    return {each.labels["kind"]: each.value for each in samples if each.name == name}


@pytest.mark.parametrize(
    ("name", "value", "allowed"),
    [
        ("INVALID_CALLS", "retry", "call or text"),
        ("HISTORY", "1", "fix or keep"),
        ("STRICT", "yes", "0 or 1"),
        *(("HOLD", value, "a number of characters, or to whole") for value in ("-1", "1k", "²")),
        ("SHADOW", "hermez", "did you mean hermes"),
        ("SHADOW", "1", "choose from apertus"),
        ("CAPTURE", "1", "the absolute path of a folder"),
        ("CAPTURE", __file__, "the absolute path of a folder"),
    ],
)
def test_a_bad_value_refuses_the_start(use, name, value, allowed):
    use(**{name: value})
    with pytest.raises(SystemExit, match=f"TOOLGRAFT_{name}.*{allowed}"):
        settings()


def test_values_as_people_type_them(use):
    assert settings() == ("call", 256, True, None, None, False)
    use(INVALID_CALLS="Text\r", HOLD=" 0 ", HISTORY="KEEP", SHADOW="graft_hermes", CAPTURE="")
    assert settings() == ("text", 0, False, "hermes", None, False)


def test_shadow_mode_refuses_a_graft(use):
    use(SHADOW="hermes")
    with pytest.raises(SystemExit, match="for a server with stock parsers"):
        start_serving("toolgraft_test", offered_grafts("vllm")[:1])


def test_counting_adds_nothing_to_a_delta():
    assert ServedStream(None, FORMAT.tool_calls).feed.__func__.__qualname__ == "Stream.feed"


def test_an_api_that_needs_objects_gets_one_that_the_schema_refuses():
    (call,) = serve(INVALID, needs_objects=True).tool_calls
    refused = {"INVALID_JSON": '{"path": "a"]b"}'}
    assert json.loads(call.arguments) == refused | {"path": {"INVALID_JSON": True}}
    strict = [{"name": "f", "parameters": SCHEMA | {"required": ["path"]}}]
    (call,) = serve(INVALID, needs_objects=True, tools=strict).tool_calls
    assert json.loads(call.arguments) == refused


def test_capture_stops_at_its_cap(use, tmp_path, monkeypatch, caplog):
    use(CAPTURE=tmp_path / "new")
    monkeypatch.setattr(_capture, "MAX_FILE_BYTES", 2000)
    for text in (VALID, *[INVALID] * 10):
        serve(text)
    file = tmp_path / "new" / "kimi_k2.jsonl"
    assert {case.text for case in load_cases(file)} == {INVALID}
    assert 1000 < file.stat().st_size <= 2000
    assert caplog.text.count("is full") == 1


def test_capture_keeps_half_a_surrogate_pair(use, tmp_path):
    use(CAPTURE=tmp_path)
    serve(kimi_calls(("f", "{'path': '\\ud83d'}")))
    (case,) = load_cases(tmp_path / "kimi_k2.jsonl")
    assert case.tool_calls[0].arguments == {"path": "\ud83d"}


def test_capture_follows_no_link(use, tmp_path):
    use(CAPTURE=tmp_path)
    (tmp_path / "kimi_k2.jsonl").symlink_to(tmp_path / "other")
    assert serve(INVALID).tool_calls[0].invalid
    assert not (tmp_path / "other").exists()


def test_a_full_disk_leaves_a_readable_file(tmp_path):
    program = f"""
import resource, signal
from pathlib import Path
from toolgraft.adapter._capture import save_case
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))
for _ in range(5):
    save_case(Path({str(tmp_path)!r}), "invalid", "hermes", "Hello.", False)
"""
    result = subprocess.run([sys.executable, "-Bc", program], capture_output=True, text=True)
    assert (result.returncode, "the disk is full" in result.stderr) == (0, True)
    assert len(load_cases(tmp_path / "hermes.jsonl")) == 2


def test_a_disk_that_hangs_delays_no_request(use, tmp_path, monkeypatch):
    use(CAPTURE=tmp_path)
    hanging = threading.Event()
    monkeypatch.setattr(_capture, "_append", lambda *_: hanging.wait(60))
    for _ in range(2 * _background.MAX_WAITING):
        feed(ServedStream(None, FORMAT.tool_calls, tools=TOOLS), [INVALID])
    assert _background._jobs().full()
    hanging.set()


def chunk(**delta):
    return f"data: {json.dumps({'choices': [{'index': 0, 'delta': delta}]})}\n\n"


def called(id="functions.f:0", name="f", arguments='{"path":"a"}'):
    first = {"index": 0, "id": id, "function": {"name": name}}
    rest = ({"index": 0, "function": {"arguments": each}} for each in arguments)
    return [chunk(tool_calls=[each]) for each in (first, *rest)]


@pytest.mark.parametrize(
    ("answer", "kinds"),
    [
        ([chunk(reasoning="Hm.\n"), *called()], set()),
        ([chunk(reasoning_content="Hm."), *called(id="call_1")], {"ids"}),
        ([chunk(reasoning="Hm."), *called(arguments='{"path": "b"}')], {"arguments"}),
        ([chunk(reasoning="Hm."), *called(name="g")], {"tool_calls"}),
        ([chunk(reasoning="Hm." + VALID)], {"tool_calls", "reasoning"}),
        ([chunk(reasoning="Hm."), chunk(content="<|"), *called()], {"content"}),
    ],
)
def test_each_kind_of_difference(use, answer, kinds):
    use(SHADOW="kimi_k2")
    tools = [SimpleNamespace(model_dump=lambda: TOOLS[0])]
    flags = dict.fromkeys(("continue_final_message", "skip_special_tokens"), False)
    request = SimpleNamespace(tools=tools, tool_choice="auto", **flags)
    before, outputs = differences(), {0: (f"Hm.</think>{VALID}", [], "stop", None)}
    compare_in_shadow(request, None, "<think>", 0, outputs, [*answer, "data: [DONE]\n\n"])
    _background._jobs().join()
    assert {kind for kind, n in differences().items() if n != before.get(kind, 0)} == kinds
