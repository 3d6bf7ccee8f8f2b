"""What the probe makes of a server's replies."""

import pytest

import toolgraft
from doctor_support import as_kimi
from probe_support import KIMI, chat, codes, probed, raw
from support import kimi_calls
from toolgraft._registry import installed
from toolgraft_tools.doctor.probe.chat import TOOL, TOOLS, Reply
from toolgraft_tools.doctor.probe.reply_checks import leaks_in
from toolgraft_tools.identify import guess

UNNAMED = [{"id": "default"}]
PARIS = '{"city": "Paris"}'
NO_CALL = {"tool_calls": None, "finish_reason": "stop"}


def with_tools(change):
    return lambda choice, request: change if "tools" in request else None


def calling(id=None, name="get_weather", arguments=PARIS, times=1):
    def change(choice, request):
        for call in choice["tool_calls"]:
            function = {"name": name, "arguments": arguments}
            return {
                "tool_calls": [{"id": call["id"] if id is None else id, "function": function}]
                * times
            }
        return None

    return change


@pytest.mark.parametrize("key", ["reasoning", "reasoning_content"])
def test_a_correct_server_has_no_findings_after_a_few_bounded_requests(key):
    seen = []
    found = probed(chat(lambda *_: {"reasoning_content": None, key: "Hm."}, seen=seen))
    assert (found.model, found.format, found.findings) == (KIMI, "kimi_k2", [])
    assert found.notes == [f"Reasoning is in {key}."]
    requests = [request for _, _, request in seen[1:]]
    assert sorted(request["stream"] for request in requests) == [False] * 3 + [True] * 3
    assert {request["max_tokens"] for request in requests} == {1024}
    assert requests[-1]["messages"][2]["tool_call_id"] == "functions.get_weather:0"


def test_leaked_markers_name_their_format():
    models = [{"id": "default", "owned_by": "sglang"}]
    found = probed(chat(lambda _, request: raw(as_kimi(request)), models))
    assert (found.format, found.engine) == ("kimi_k2", "sglang")
    reasoning, call = found.findings
    assert "(</think>) are in the content, and the reasoning is empty" in reasoning.problem
    assert "the parser lost it" in call.problem
    assert "format kimi_k2" in call.problem
    assert "--tool-call-parser graft_kimi_k2 --reasoning-parser graft_kimi_k2" in call.fix
    assert not any("made no call" in note for note in found.notes)


def test_markers_outweigh_the_model_s_name():
    text = f'<tool_call>\n{{"name": "get_weather", "arguments": {PARIS}}}\n</tool_call>'
    found = probed(chat(with_tools(raw(text))))
    assert found.format == "hermes"
    assert "name points to kimi_k2" in found.findings[0].problem


def test_a_marker_that_many_formats_share_names_none():
    found = probed(chat(lambda *_: raw("Hm.</think>No."), UNNAMED))
    assert (codes(found), found.format) == (["leaked-reasoning"], None)


@pytest.mark.parametrize("format", installed().formats, ids=lambda format: format.name)
def test_each_format_is_recognised(format):
    calls = [toolgraft.ToolCall("", "get_weather", PARIS)] if format.tool_calls else []
    text = toolgraft.render(toolgraft.Message(format.reasoning and "Hm.", None, calls), format.name)
    leaked = [leak.text for leak in leaks_in(Reply(False, content=text))]
    assert format.name in guess.from_output(leaked, TOOL, TOOLS)


@pytest.mark.parametrize(
    ("change", "code", "words"),
    [
        (
            {"reasoning_content": "Hm." + kimi_calls(("get_weather", PARIS))},
            "leaked-call",
            "in the reasoning",
        ),
        ({"content": f"functions.get_weather:0{PARIS}"}, "lost-call", "text in the content"),
        ({"content": 'get_weather(city="Paris")'}, "lost-call", "text in the content"),
        (
            {"content": f'{{"name": "get_weather", "parameters": {PARIS}}}'},
            "leaked-call",
            "llama3_json",
        ),
        ({"content": "Wait.", "finish_reason": "tool_calls"}, "lost-call", "but there is no call"),
        ({"content": "Wait.", "usage": {"completion_tokens": 60}}, "lost-call", "more tokens"),
        ({}, "no-answer", "only reasoning"),
    ],
)
def test_the_parser_lost_the_call(change, code, words):
    found = probed(chat(with_tools(NO_CALL | change), UNNAMED))
    assert codes(found) == [code]
    assert words in found.findings[0].problem
    assert not any("made no call" in note for note in found.notes)


@pytest.mark.parametrize(
    "change",
    [
        {"content": "I could use get_weather for the city of Paris, but it is always fine."},
        {"content": "No.", "reasoning_content": f"Write <tool_call> get_weather({PARIS})? No."},
        {"content": "No.", "usage": {"completion_tokens": 500, "reasoning_tokens": 497}},
        {"content": "Here is my response: <answer>Sunny.</answer>"},
        {"content": "It is sunny all\nday."},
        {"reasoning_content": None, "usage": {"completion_tokens": 1}},
    ],
)
def test_the_model_made_no_call(change):
    found = probed(chat(with_tools(NO_CALL | change)))
    assert found.findings == []
    assert "the model made no call" in found.notes[0]


@pytest.mark.parametrize(
    ("change", "code"),
    [(NO_CALL, "lost-call"), ({"reasoning_content": None}, "empty-reasoning")],
)
def test_a_bug_in_only_one_streaming_mode(change, code):
    def streamed(choice, request):
        return change if request["stream"] else None

    (finding,) = probed(chat(streamed, UNNAMED)).findings
    assert finding.code == code
    assert "a tool call, streaming" in finding.problem
    assert "non-streaming" not in finding.problem


@pytest.mark.parametrize(
    ("change", "code", "words"),
    [
        (lambda *_: {"finish_reason": "stop"}, "finish-reason", "has finish_reason stop"),
        (lambda *_: {"finish_reason": None}, "finish-reason", "no finish_reason"),
        (lambda *_: {"reasoning_content": ""}, "empty-reasoning", "Kimi K2.5 reasons"),
        (lambda *_: {"reasoning_content": "<think>Hm."}, "leaked-reasoning", "in the reasoning"),
        (calling(arguments='{"city": "Par'), "call-arguments", "not a JSON object"),
        (calling(arguments='"{}"'), "call-arguments", "not a JSON object"),
        (calling(arguments='{"city": NaN}'), "call-arguments", "not a JSON object"),
        (calling(arguments="{}"), "call-arguments", "empty"),
        (calling(arguments={"city": "Paris"}), "call-arguments", "not a string"),
        (calling(name="functions.get_weather"), "call-name", "'functions.get_weather'"),
        (calling(id=""), "call-ids", "no id"),
        (calling(times=2), "call-ids", "share the id"),
        (calling(id="functions.get_weather:0"), "call-ids", "is reused"),
    ],
)
def test_each_bug_is_one_finding(change, code, words):
    found = probed(chat(change))
    assert codes(found) == [code]
    assert words in found.findings[0].problem


@pytest.mark.parametrize(("name", "expected"), [(KIMI, ["foreign-ids"]), ("Qwen/Qwen3-8B", [])])
def test_random_ids_are_wrong_only_where_the_model_writes_its_own(name, expected):
    def renamed(choice, request):
        return calling(id=f"call_{len(request['messages'])}")(choice, request)

    assert codes(probed(chat(renamed, [{"id": "default", "root": name}]))) == expected


def test_a_model_that_need_not_reason_may_have_no_reasoning():
    found = probed(chat(lambda *_: {"reasoning_content": None}, UNNAMED))
    assert (found.findings, found.notes) == ([], ["No reply had reasoning."])


def test_truncation_during_reasoning_is_not_a_finding():
    cut = {"content": None, "tool_calls": None, "finish_reason": "length"}
    found = probed(chat(lambda *_: cut, [{"id": KIMI, "max_model_len": 512}]))
    assert found.findings == []
    assert "max_tokens (256) truncated the reply during its reasoning" in found.notes[0]
    assert not any("made no call" in note for note in found.notes)


def test_a_server_that_refuses_tools_still_shows_its_format():
    def refuse(choice, request):
        if request.get("tool_choice") == "auto":
            return 400, {"error": {"message": "tool choice requires --enable-auto-tool-choice"}}
        return raw(as_kimi(request))

    found = probed(chat(refuse, UNNAMED))
    assert codes(found) == ["tools-refused", "leaked-reasoning", "leaked-call"]
    assert "--enable-auto-tool-choice" in found.findings[0].problem
    assert found.format == "kimi_k2"


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ((500, b"Internal Server Error"), "HTTP 500: Internal Server Error"),
        ((200, b'data: {"error": {"message": "boom"}}\n\n'), "an error: boom"),
        ((200, b"data: {\n\n"), "not JSON"),
        ((200, {"choices": []}), "no stream of chunks"),
    ],
)
def test_a_later_failure_is_a_finding(answer, words):
    found = probed(chat(lambda _, request: answer if request["stream"] else None))
    assert codes(found) == ["request-failed"]
    assert words in found.findings[0].problem


@pytest.mark.parametrize("odd", [3, "text", [3], [{"index": [], "id": 3, "function": 3}], {"a": 1}])
def test_fields_of_odd_types_are_findings(odd):
    message = dict.fromkeys(("content", "reasoning", "tool_calls"), odd)
    body = {"choices": [{"message": message, "finish_reason": odd}], "usage": odd}
    assert "finish-reason" in codes(probed(chat(lambda *_: (200, body))))
