"""Damage with one reading is repaired and marked so. With two, the text comes back as it is."""

import json

import pytest

import toolgraft
from support import hermes_call
from wire import WITH_CALLS, check_splits, tools_for, write

F = ("f", {"a": "x", "n": 1})
TOOLS = tools_for(F, ("g", {}), ("files.read", {}), ("delete", {}))
QWEN, GLM, DSML = (write(each, F) for each in ("qwen3_xml", "glm47", "deepseek_v4"))


def parse(text, format, **options):
    options = {"tools": TOOLS, "thinking": "off", **options}
    for hold in (0, 256):
        check_splits(format, text, [text], hold, **options)
    return toolgraft.parse(text, format, **options)


def calls_in(message):
    return [(call.name, json.loads(call.arguments)) for call in message.tool_calls]


def tagged(body):
    return f"<tool_call>\n{body}\n</tool_call>"


def gemma(arguments):
    return f"<|tool_call>call:f{{{arguments}}}<tool_call|>".replace("§", '<|"|>')


@pytest.mark.parametrize(
    ("format", "text"),
    [
        ("hermes", tagged("{'name': 'f', 'arguments': {'a': 'x', 'n': 1,},}")),
        ("hermes", tagged('{name: "f", arguments: {a: "x" "n": 1}}')),
        ("hermes", tagged('{"name": "f", "a": "x", "n": 1}')),
        (
            "hermes",
            tagged('{"type": "function", "function": {"name": "f", "args": {"a": "x", "n": 1}}}'),
        ),
        ("hermes", hermes_call("default_api:f", '{"a": "x", "n": 1}')),
        ("hermes", hermes_call(*F[:1], json.dumps({"arguments": F[1]}))),
        ("hermes", hermes_call(*F[:1], json.dumps({"input": json.dumps(F[1])}))),
        ("hermes", tagged('f(a="x", n=1)')),
        ("hermes", QWEN),
        ("hermes", GLM),
        ("glm47", QWEN),
        ("qwen3_xml", GLM),
        ("qwen3_xml", QWEN.replace("</parameter>", "</a>", 1)),
        ("qwen3_xml", QWEN.replace("=f>", ' name="f">').replace("=a>", ' name="a">')),
        ("minimax_m2", write("minimax_m2", F).replace('"a">', '"a" type="string">')),
        ("deepseek_v4", DSML.replace("\N{FULLWIDTH VERTICAL LINE}", "|")),
        (
            "deepseek_v4",
            DSML.replace("x</\N{FULLWIDTH VERTICAL LINE}DSML\N{FULLWIDTH VERTICAL LINE}", "x</"),
        ),
        ("qwen3_xml", QWEN.replace("</parameter>", "< /parameter>", 1)),
        ("gemma4", gemma('a:|"|>x§,n:1')),
        ("deepseek_v4", write("deepseek_v41", F)),
        ("gemma4", gemma("a:§x,n:1")),
        ("gemma4", gemma("a:§§x§,n:1")),
        ("gemma4", gemma("a:§x§§,n:1")),
        ("mistral", '[TOOL_CALLS][{"name": "f", "arguments": {"a": "x", "n": 1}]'),
        ("lfm2", write("lfm2", F).replace(")]", ")")),
        ("gpt_oss", write("gpt_oss", F).replace(" <|constrain|>", "")),
    ],
)
def test_one_reading(format, text):
    message = parse(text, format)
    assert (message.content, calls_in(message)) == (None, [F])
    assert message.tool_calls[0].repaired


@pytest.mark.parametrize(
    ("format", "text"),
    [
        ("hermes", hermes_call("f", '{"a": "C:\\temp\\dir"}')),
        ("hermes", hermes_call("f", '{"a": "\\sqrt \\frac"}')),
        ("hermes", hermes_call("f", '{"a": "x"}, "n": 1')),
        ("hermes", hermes_call("other").replace("<tool_call>", "<tool_cal>")),
        ("hermes", 'The tag <tool_call>{"name": "g", "arguments": {}} wants a closer.'),
        ("kimi_k2", write("kimi_k2", F).replace("1}", "1")),
        ("qwen3_xml", QWEN.replace("<parameter=n>", "")),
        ("qwen3_xml", QWEN.partition("x\n")[0] + "y\n" + QWEN),
        ("gemma4", gemma('a:§x",n:1')),
        ("gemma4", gemma("a:§echo ${A")),
        ("glm47", GLM.partition("x<")[0] + f"Use {write('glm47', ('g', {'b': 'y'}))} and"),
        ("hermes", '<tools>\n{"name": "g", "parameters": {"type": "object"}}\n</tools>'),
        ("hermes", tagged('{"function": {"name": "g", "description": "", "parameters": {}}}')),
        ("hermes", "Like <tool_call>g</tool_call> but JSON."),
        ("hermes", f"Wrap it in ```\n\n```\n{hermes_call('g')}\n```\nok"),
        ("hermes", f"```py\n# strip the ```\n{hermes_call('g')}\n```\nok"),
        ("qwen3_xml", QWEN.replace("x\n", f"x\n{QWEN}\n").replace("<function=f>", "", 1)),
        (
            "kimi_k3",
            write("kimi_k3", F).replace("x<|close|>", "x").removesuffix("<|close|>message<|sep|>"),
        ),
        ("minimax_m3", write("minimax_m3", F, F).replace("<n>", "", 1).partition("</invoke>")[0]),
    ],
)
def test_no_single_reading(format, text):
    message = parse(text, format)
    assert (message.content, message.tool_calls) == (text, [])


@pytest.mark.parametrize(
    ("written", "meant"),
    [("\\d+\\.csv", "\\d+\\.csv"), ("it\\'s", "it's"), ("a\\n \\d", "a\n \\d")],
)
def test_a_backslash_that_escapes_nothing(written, meant):
    assert calls_in(parse(hermes_call("f", f'{{"a": "{written}"}}'), "hermes")) == [
        ("f", {"a": meant})
    ]


def test_a_name_keeps_a_namespace_that_may_mean_something():
    assert calls_in(parse(hermes_call("files.delete"), "hermes")) == [("files.delete", {})]


def test_a_parameter_may_have_a_wrapper_s_name():
    call = "h", {"arguments": {"a": "x"}, "a": "y"}
    text = write("hermes", ("h", {"arguments": {"a": "x"}}))
    assert calls_in(parse(text, "hermes", tools=tools_for(call))) == [
        ("h", {"arguments": {"a": "x"}})
    ]


@pytest.mark.parametrize("format", WITH_CALLS)
def test_crlf_line_ends(format):
    text = write(format, F, F).replace("\n", "\r\n")
    message = parse(text, format)
    assert (message.content, calls_in(message)) == (None, [F, F])


@pytest.mark.parametrize("format", WITH_CALLS)
@pytest.mark.parametrize(
    "value",
    [
        "a <",
        "[1]",
        "<p>a</p></div>",
        "x,n:1}",
        '<parameters>\n  <parameter name="n">1</parameter>\n'
        '  <parameter name="q">2</parameter>\n</parameters>',
        "<parameter>1</parameter>",
        "It ends with </parameter>",
    ],
)
def test_a_sound_value_that_looks_like_damage(format, value):
    call = "f", {"a": value, "n": 1}
    assert calls_in(toolgraft.parse(write(format, call), format, tools=TOOLS)) == [call]


@pytest.mark.parametrize("format", ["qwen3_xml", "glm47", "deepseek_v4", "gemma4", "minimax_m2"])
def test_a_value_may_quote_half_a_call(format):
    half = write(format, ("g", {"b": "half"})).partition("half")[0]
    call = "f", {"a": f'CUT = """{half}half"""', "n": 1}
    assert calls_in(parse(write(format, call), format)) == [call]
    assert calls_in(parse(write(format, F, call, content="So, "), format)) == [F, call]


@pytest.mark.parametrize("format", WITH_CALLS)
def test_a_fence_that_is_the_whole_answer(format):
    sample = write(format, F, thinking="off")
    # A format may end every output with a marker, which the fence does not hold.
    end = write(format, content="", thinking="off")
    fenced = f"~~~xml\n{sample.removesuffix(end)}\n~~~"
    message = parse(fenced + end, format)
    assert (message.content, calls_in(message)) == (None, [F])
    assert parse(f"{fenced}\nLike so.{end}", format).tool_calls == []


@pytest.mark.parametrize(("before", "thinking"), [("So:\n```\n", "off"), ("Hm.\n", "open")])
def test_what_encloses_a_call_is_waited_for_only_so_long(before, thinking):
    closer = "\n```" if thinking == "off" else "</think>"
    text = before + hermes_call("g") + "\n"
    assert parse(text + "x" * 4000 + closer, "hermes", thinking=thinking).tool_calls == []
    assert len(parse(text + "x" * 4096 + closer, "hermes", thinking=thinking).tool_calls) == 1
    cut = toolgraft.parse(text, "hermes", thinking=thinking, truncated=True)
    assert (cut.reasoning or cut.content, cut.tool_calls) == (text, [])


def test_a_key_does_not_reach_across_lines():
    text = QWEN.replace("=a>\nx", "=a\nls > out")
    assert calls_in(parse(text, "qwen3_xml")) == [("f", {"a": "ls > out", "n": 1})]


def test_a_parameter_after_a_call_comes_back_whole():
    assert parse(f"{QWEN}<parameter=a>y", "qwen3_xml").content == "<parameter=a>y"


def test_a_sample_in_a_malformed_call_does_not_run():
    broken = hermes_call("f", '{"a": oops "' + hermes_call("g") + '"}')
    assert parse(broken, "hermes").tool_calls == []


@pytest.mark.parametrize(
    ("format", "text"),
    [
        ("hermes", "<think>Hm.</think\nYes."),
        ("hermes", "<think>Hm.\n</thinking>\nYes."),
        ("hermes", "<think><think>Hm.</think></think>Yes."),
        ("gemma4", "thought\nHm.<channel|>Yes."),
    ],
)
def test_damaged_reasoning_tags(format, text):
    message = parse(text, format, thinking="auto")
    assert (message.reasoning, message.content) == ("Hm.", "Yes.")
