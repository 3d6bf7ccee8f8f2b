"""The prompt that a history renders to, on the stock server and with a graft."""

import copy

import pytest

from engine_support import WITH_MESSAGES, WITH_RESPONSES, ask_messages
from loop_support import SHOW_THE_PROMPT, counters, decode_prompt, serve, trl_template
from model_folders import HERE
from toolgraft.catalog import ParserNames
from toolgraft_tools.compat.client import MODEL_NAME

pytestmark = pytest.mark.engine

ASK = {"role": "user", "content": SHOW_THE_PROMPT}
NO_PARSERS = ParserNames(tool=None, reasoning=None)
REFUSED = "refused"
KIMI = (
    "{% for m in messages %}{{ m.role }}: {% for call in m.tool_calls or [] %}{{ call.id }} "
    "{% endfor %}{% if m.role == 'tool' %}## Return of {{ m.tool_call_id }} {% endif %}"
    "{{ m.content }}{% for call in m.tool_calls or [] %}{{ call.function.arguments }}{% endfor %}"
    "{% endfor %}assistant: "
)
"""Like Kimi's own, it shows each id twice."""


def say(role, content):
    return {"role": role, "content": content}


def turn(arguments='{"city": "Oslo"}', id="a1b2c3d4e", **fields):
    call = {"id": id, "type": "function", "function": {"name": "weather", "arguments": arguments}}
    result = {"role": "tool", "tool_call_id": id, "content": "Rain."}
    return [{"role": "assistant", "content": "", "tool_calls": [call], **fields}, result]


def prompt_of(server, messages):
    request = {"model": MODEL_NAME, "messages": copy.deepcopy(messages), "stream": False}
    reply = server.client.send(request | {"max_tokens": 60_000})
    return REFUSED if reply.error else decode_prompt(reply.content or reply.reasoning, server)


@pytest.fixture
def prompts(servers):
    def prompts(template, *histories, format="hermes", **settings):
        """For each history, the stock prompt and the grafted one."""
        text = template if "{" in template else trl_template(template)
        stock = serve(servers.stock, format, text, NO_PARSERS)
        grafted = serve(servers.grafted, format, text, **settings)
        return [(prompt_of(stock, each), prompt_of(grafted, each)) for each in histories]

    return prompts


@pytest.mark.parametrize(
    "template",
    ["qwen3", "qwen3_6", "qwen3_coder", "glm4_7", "gemma4", "llama3_1", "nemotron_3_nano"],
)
def test_a_sound_history_renders_as_on_the_stock_server(prompts, template):
    both = {"reasoning": "Look it up.", "reasoning_content": "Look it up."}
    earlier = [say("system", "Be brief."), say("user", "Oslo?"), *turn(), say("assistant", "Rain.")]
    for stock, grafted in prompts(template, [*earlier, ASK], [ASK, *turn(**both)]):
        assert stock == grafted
        assert "Oslo" in stock


@pytest.mark.parametrize("template", ["qwen3", "qwen3_coder"])
def test_arguments_that_are_empty_or_not_json(prompts, release, template):
    histories = ([ASK, *turn(each)] for each in ("{}", "", '{"city": "Os"]'))
    (sound, _), (_, empty), (stock, broken) = prompts(template, *histories)
    assert empty == sound != REFUSED
    assert "INVALID_JSON" in broken
    assert "Os" in broken
    assert stock in (REFUSED, sound)  # newer vLLM releases hide the mistake from the model


@pytest.mark.parametrize("template", ["qwen3", "lfm2_2_5"])
def test_reasoning_under_either_name(prompts, release, template):
    histories = [[ASK, *turn(**{key: "Look it up."})] for key in ("reasoning", "reasoning_content")]
    (stock, grafted), (_, other) = prompts(template, *histories)
    assert grafted == other
    assert "Look it up." in grafted
    # The LFM template reads only `thinking`, which newer releases of Transformers fill in.
    if (str(release), template) in (("vllm==0.13.0", "lfm2_2_5"), ("sglang==0.5.9", "qwen3")):
        assert "Look it up." not in stock


def test_foreign_ids_in_a_kimi_history(prompts):
    history = [ASK, *turn(id="toolu_01"), *turn(id="functions.weather:1"), *turn(id="toolu_01")]
    template = KIMI
    ((stock, grafted),) = prompts(template, history, format="kimi_k2")
    assert stock.count("toolu_01") == 4
    assert "toolu_01" not in grafted
    assert [grafted.count(f"functions.weather:{number}") for number in range(3)] == [2, 2, 2]


def test_ids_that_a_mistral_template_refuses(prompts):
    template = (HERE / "mistral_v3.jinja").read_text("utf-8")
    histories = [ASK, *turn(id="call_0123456789abcdef")], [ASK, *turn()]
    (stock, grafted), (sound, same) = prompts(template, *histories, format="mistral")
    assert stock == REFUSED or "call_0123456789abcdef" in stock
    assert "call_" not in grafted.replace("call_id", "")
    assert len(grafted) == len(sound) == len(same)


@pytest.mark.parametrize("template", ["qwen3", "qwen3_6", "gemma3"])
def test_developer_and_late_system_messages(prompts, template):
    earlier = say("user", "Oslo?"), say("assistant", "Rain.")
    first = [say("developer", "Be brief."), *earlier, ASK]
    late = [[*earlier, say(role, "Be brief."), ASK] for role in ("developer", "system")]
    found = prompts(template, first, *late)
    assert any("Be brief." not in stock for stock, _ in found) or all(a == b for a, b in found)
    for (stock, grafted), is_late in zip(found, (False, True, True), strict=True):
        assert "Be brief." in grafted
        if stock != grafted:
            assert "Be brief." not in stock
            assert (grafted.index("Be brief.") > grafted.index("Rain.")) == is_late
    if template != "qwen3":
        assert found[2][0] == REFUSED


def test_instructions_as_lists_of_parts_are_all_shown(prompts):
    first, second = ([{"type": "text", "text": text}] for text in ("Be brief.", "Be kind."))
    for template in ("gemma3", "qwen3_6"):
        ((_, grafted),) = prompts(template, [say("system", first), say("system", second), ASK])
        assert "Be brief.\n\nBe kind." in grafted


def test_instructions_that_the_engine_moves_are_left_to_it(prompts):
    history = [say("developer", "Be brief."), ASK, *turn(), say("system", "Be kind.")]
    ((stock, grafted),) = prompts("qwen3_6", history)
    assert stock in (REFUSED, grafted)
    assert "Be kind." in grafted


def test_the_history_can_be_kept(prompts):
    history = [say("user", "Oslo?"), say("assistant", "Rain."), say("system", "Be brief."), ASK]
    assert prompts("qwen3_6", history, HISTORY="keep") == [(REFUSED, REFUSED)]


def test_each_kind_of_fix_is_counted_once_for_a_request(servers):
    server = serve(servers.grafted, "kimi_k2", KIMI)
    before = counters(server)
    assert prompt_of(server, [ASK, *turn("{"), *turn("[")]) != REFUSED
    grown = {key: n - before[key] for key, n in counters(server).items() if n != before[key]}
    assert {key[1]: n for key, n in grown.items() if key[0] == "history_fixes"} == {
        "arguments": 1,
        "ids": 1,
    }


@pytest.mark.engine(only=WITH_MESSAGES)
def test_messages_results_keep_their_ids(servers):
    server = serve(servers.grafted, "kimi_k2", KIMI)
    uses = [{"type": "tool_use", "id": f"toolu_{n}", "name": "f", "input": {}} for n in (1, 2)]
    results = [
        {"type": "tool_result", "tool_use_id": f"toolu_{n}", "content": "Ok."} for n in (2, 1)
    ]
    messages = [ASK, say("assistant", uses), say("user", results)]
    request = {"model": MODEL_NAME, "messages": messages, "max_tokens": 20_000}
    blocks = ask_messages(server, request, "unstreamed").content
    answer = "".join(
        getattr(each, "text", None) or getattr(each, "thinking", "") for each in blocks
    )
    prompt = decode_prompt(answer, server)
    assert [prompt.count(f"functions.f:{number}") for number in (0, 1)] == [2, 2]


@pytest.mark.engine(only=WITH_RESPONSES)
def test_responses_with_arguments_that_are_not_json(servers):
    server = serve(servers.grafted, "hermes", trl_template("qwen3"))
    call = {"type": "function_call", "call_id": "c1", "name": "f", "arguments": '{"city": "Os"]'}
    result = {"type": "function_call_output", "call_id": "c1", "output": "Invalid JSON."}
    response = server.client.openai.responses.create(model=MODEL_NAME, input=[ASK, call, result])
    assert "INVALID_JSON" in decode_prompt(response.output[-1].content[0].text, server)
