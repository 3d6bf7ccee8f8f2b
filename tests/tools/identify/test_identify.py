"""Which format a folder's files point to. Every template here was written for these tests."""

import json
import re

import pytest

import toolgraft
from support import install_plugin
from toolgraft import Message, UsageError
from toolgraft._registry import installed
from toolgraft_tools.identify import identify, renderer, sandbox
from toolgraft_tools.identify.conversations import ANSWER, QUESTION, SAMPLES, THOUGHT, Transcript
from toolgraft_tools.identify.roundtrip import round_trip
from toolgraft_tools.identify.sandbox import Rendered

IN_A_CHILD = sandbox.render


@pytest.fixture(autouse=True)
def in_process(monkeypatch):
    """The same renderer, without the cost of a process for each template."""

    def render(template, conversations):
        return [Rendered(**each) for each in renderer.render_all(template, conversations, 10**6)]

    monkeypatch.setattr(sandbox, "render", render)


@pytest.fixture
def folder(tmp_path):
    def make(template=None, name="a1", *, config=None, tokenizer=None, **others):
        path = tmp_path / name
        files = {"config.json": config, "tokenizer_config.json": tokenizer, **others}
        for file, content in {"chat_template.jinja": template, **files}.items():
            if content is not None:
                (path / file).parent.mkdir(parents=True, exist_ok=True)
                text = content if isinstance(content, str) else json.dumps(content)
                (path / file).write_text(text, encoding="utf-8")
        return str(path)

    return make


def chat(call="", *, before="", after="", system="", answer="{{ m.content }}", prompt=""):
    """`call` sees the call as `c`, and its function as `f`."""
    return (
        f"{system}{{% for m in messages %}}<|turn|>{{{{ m.role }}}}<|text|>"
        f"{{% if m.tool_calls %}}{before}{{% for c in m.tool_calls %}}{{% set f = c.function %}}"
        f"{call}{{% endfor %}}{after}{{% elif m.role == 'assistant' %}}{answer}"
        "{% else %}{{ m.content }}{% endif %}<|stop|>{% endfor %}"
        f"{{% if add_generation_prompt %}}<|turn|>assistant<|text|>{prompt}{{% endif %}}"
    )


def each_argument(text):
    value = "{{ v if v is string else v | tojson }}"
    return "{% for k, v in f.arguments.items() %}" + text.replace("VALUE", value) + "{% endfor %}"


def tokens(*texts):
    return {"added_tokens_decoder": {str(n): {"content": text} for n, text in enumerate(texts)}}


def config(architecture, model_type=None):
    return {"architectures": [architecture], "model_type": model_type}


def said(identity):
    return " ".join(identity.evidence)


NAME, ARGUMENTS, COMMA = (
    "{{ f.name }}",
    "{{ f.arguments | tojson }}",
    "{{ ', ' * (not loop.last) }}",
)
OBJECT = '{"name": "' + NAME + '", "arguments": ' + ARGUMENTS + "}"
TOOLS = "{{ tools | tojson }}"
HERMES_CALL = f"<tool_call>\n{OBJECT}\n</tool_call>\n"
HERMES = chat(HERMES_CALL)
GLM45 = chat(
    f"<tool_call>{NAME}\n"
    + each_argument("<arg_key>{{ k }}</arg_key>\n<arg_value>VALUE</arg_value>\n")
    + "</tool_call>\n"
)
GLM47 = GLM45.replace("\n", "")
KIMI_K2 = chat(
    "<|tool_call_begin|>{{ c.id }}<|tool_call_argument_begin|>" + ARGUMENTS + "<|tool_call_end|>",
    before="<|tool_calls_section_begin|>",
    after="<|tool_calls_section_end|>",
)
PLAIN = chat()


def functions(value):
    parameters = each_argument("<parameter={{ k }}>" + value + "</parameter>\n")
    return chat(f"<tool_call>\n<function={NAME}>\n{parameters}</function>\n</tool_call>")


def deepseek(body):
    call = f"<｜tool▁call▁begin｜>{body}<｜tool▁call▁end｜>"
    return chat(call, before="<｜tool▁calls▁begin｜>", after="<｜tool▁calls▁end｜>")


def listed(before, after):
    return chat(OBJECT + COMMA, before=before, after=after)


def harmony(kind):
    header = f"to=functions.{NAME}<|channel|>commentary {kind}<|message|>"
    return chat(ONE + header + ARGUMENTS)


M1 = chat(OBJECT + "\n", before="<tool_calls>\n", after="</tool_calls>")
NINE = "{% if c.id | length != 9 %}{{ raise_exception('nine') }}{% endif %}"
ONE = "{% if m.tool_calls | length > 1 %}{{ raise_exception('one') }}{% endif %}"
AS_TEXT = HERMES_CALL.replace(ARGUMENTS, "{{ '' + f.arguments }}")
SHOWN = TOOLS + 'Call so: functools[{"name": NAME, "arguments": ARGUMENTS}]'
TEMPLATES = {
    "hermes": (HERMES, "hermes"),
    "hermes on one line": (HERMES.replace("\n", ""), "hermes"),
    "hermes, in answer tags": (
        chat(HERMES_CALL, answer="<response>\n{{ m.content }}\n</response>"),
        "ernie45",
    ),
    "glm45": (GLM45, "glm45"),
    "glm47": (GLM47, "glm47"),
    "values on their own lines": (functions("\nVALUE\n"), "qwen3_xml"),
    "values in line": (functions("VALUE"), "mimo"),
    "fenced": (deepseek(f"function<｜tool▁sep｜>{NAME}\n```json\n{ARGUMENTS}\n```"), "deepseek_v3"),
    "unfenced": (deepseek(f"{NAME}<｜tool▁sep｜>{ARGUMENTS}"), "deepseek_v31"),
    "the name is in the id": (KIMI_K2, "kimi_k2"),
    "reasoning alone": (chat(answer="{{ m.content.split('◁/think▷')[-1] }}"), "kimi"),
    "ids of nine": (chat(NINE + OBJECT + COMMA, before="[TOOL_CALLS] [", after="]"), "mistral"),
    "a bare list": (listed("[", "]"), "xlam"),
    "one bare call": (chat(ONE + OBJECT.replace('"arguments"', '"parameters"')), "llama3_json"),
    "unquoted values": (
        chat(f"{NAME}({each_argument('{{ k }}={{ v }}')})" + COMMA, before="[", after="]"),
        "pythonic",
    ),
    "arguments as text": (chat(AS_TEXT), "hermes"),
    "only without content": (
        chat("{% if m.content is none %}" + AS_TEXT + "{% endif %}"),
        "hermes",
    ),
    "content in parts": (HERMES.replace("m.content", "m.content[0].text + ''"), "hermes"),
    "another stop token": (chat(HERMES_CALL, after="<|wait|>"), "hermes"),
    "transformers' additions": (
        chat(
            "{% generation %}" + HERMES_CALL + "{% endgeneration %}{% continue %}",
            system="{{ bos_token + strftime_now('%Y') + tools | tojson(sort_keys=true) }}",
        ),
        "hermes",
    ),
    "only an example": (
        chat(system='<tool_call>\n{"name": N, "arguments": A}\n</tool_call>'),
        "hermes",
    ),
    "the example outweighs bare history": (chat(OBJECT, system=SHOWN), "phi4_mini_json"),
    "an unknown filter": (GLM45.replace("tojson", "their_own"), "glm45"),
    "a common opener, and think tags": (
        listed("<tool_calls>[", "]</tool_calls>") + "{# <think> #}",
        "hunyuan_a13b",
    ),
    "a common opener, and a final response": (
        listed("<tool_calls>[", "]</tool_calls>") + "{# [BEGIN FINAL RESPONSE] #}",
        "apriel",
    ),
    "a common opener, and a call a line": (M1, "minimax_m1"),
    "harmony": (harmony("json"), "gpt_oss"),
    "harmony, constrained": (harmony("<|constrain|>json"), "gpt_oss"),
    "harmony, with a space": (harmony("<|constrain|> json"), "llm_jp"),
    "longcat's keys and values": (re.sub("(</?)(tool|arg)_", r"\1longcat_\2_", GLM45), "longcat"),
    "no tools": (PLAIN, None),
    "common reasoning tags": (chat(prompt="<think>"), None),
    "unknown markers": (listed("<CALLS>[", "]</CALLS>"), None),
    "leftover markup": (listed("<|tool_call|>[", "]<|/tool_call|>"), None),
    "a common opener alone": (listed("<tool_calls>[", "]</tool_calls>"), None),
    "a known marker, another body": (chat(f"<tool_call>{NAME}: {ARGUMENTS}</tool_call>"), None),
    "an example with another body": (chat(system="<function_calls><do/></function_calls>"), None),
    "a marker of several formats": (chat(system="Use <tool_call></tool_call>."), None),
}


@pytest.mark.parametrize(("template", "format"), TEMPLATES.values(), ids=TEMPLATES)
def test_a_template_in_a_folder_with_a_meaningless_name(folder, template, format):
    identity = identify(folder(template))
    assert identity.format == format, identity.evidence
    assert (identity.family and identity.family.format) == format
    assert identity.architectures == ()
    assert "chat_template.jinja" in identity.evidence[0]


@pytest.mark.parametrize("format", installed().tool_calls)
def test_every_format_is_distinguished_from_all_others(format):
    prompt = f"<|turn|>user<|text|>{QUESTION}<|stop|><|turn|>assistant<|text|>"

    def turn(message):
        return Rendered(prompt + toolgraft.render(message, format) + "<|stop|>")

    thought = THOUGHT if format in installed().reasoning else None
    answers = turn(Message(None, ANSWER)), turn(Message(thought, ANSWER))
    calls = [turn(Message(tool_calls=sample.tool_calls)) for sample in SAMPLES]
    trip = round_trip([Transcript(Rendered(prompt), *answers, calls)], answers[1].text)
    assert (trip.sample, trip.closest) == (SAMPLES[0], [format])


def test_a_family_may_reason_though_its_template_has_no_tags(folder):
    assert identify(folder(M1, config=config("MiniMaxM1ForCausalLM"))).reasons
    assert not identify(folder(M1, "a2")).reasons


def test_a_third_partys_format_is_found_the_same_way(folder, tmp_path, monkeypatch, request):
    source = (
        "import toolgraft\n"
        "from toolgraft.grammar import JsonObject, Tags, ToolCallDetector\n"
        "@toolgraft.hookimpl\n"
        "def toolgraft_tool_call_detectors():\n"
        "    yield ToolCallDetector(format='do', call=Tags('[do]', '[/do]'), body=JsonObject())\n"
    )
    install_plugin(tmp_path, "does_things", source)
    monkeypatch.syspath_prepend(tmp_path)
    installed.cache_clear()
    request.addfinalizer(installed.cache_clear)
    identity = identify(folder(chat(f"[do]{OBJECT}[/do]")))
    assert (identity.format, identity.family, identity.reasons) == ("do", None, False)
    assert identify(folder(chat(system="Write [do] and [/do]."), "a2")).format == "do"


@pytest.mark.parametrize(
    ("name", "template", "format"),
    [("GLM-4.5-tuned", GLM47, "glm47"), ("Kimi-K2.5", HERMES, "hermes"), ("Qwen3-8B", PLAIN, None)],
    ids=["a look-alike", "another format", "no tools"],
)
def test_files_outweigh_the_name(folder, name, template, format):
    identity = identify(folder(template, name))
    assert (identity.format, identity.model) == (format, None)


DEEPSEEK = tokens("<｜tool▁calls▁begin｜>", "<｜tool▁call▁begin｜>", "<｜tool▁sep｜>")
KIMI = tokens("<|tool_calls_section_begin|>", "<|tool_call_begin|>")


@pytest.mark.parametrize(
    ("name", "files", "format", "why"),
    [
        ("a1", {"tokenizer": KIMI}, "kimi_k2", "added tokens"),
        ("a1", {"tokenizer": tokens("◁think▷", "◁/think▷")}, "kimi", "added tokens"),
        ("a1", {"tokenizer": KIMI, "config": {"model_type": "kimi_k3"}}, "kimi_k3", "config"),
        ("a1", {"tokenizer": DEEPSEEK}, None, "distinguishes them"),
        ("my-deepseek-v3.1", {"tokenizer": DEEPSEEK}, "deepseek_v31", "its name points"),
        ("a1", {"tokenizer": tokens("<|tool_call|>"), "template": PLAIN}, None, "leaves out"),
        (
            "a1",
            {"config": config("DeepseekV32ForCausalLM", "deepseek_v32")},
            "deepseek_v32",
            "alone",
        ),
        ("a1", {"config": config("DeepseekV3ForCausalLM", "kimi_k2")}, "kimi_k2", "config alone"),
        ("a1", {"config": config("KimiVLForConditionalGeneration"), "template": PLAIN}, "kimi", ""),
        ("a1", {"config": config("DeepseekV3ForCausalLM", "deepseek_v3")}, None, "Some models"),
        ("a1", {"config": config("Qwen3MoeForCausalLM", "qwen3_moe")}, None, "Some models"),
        ("a1", {"config": {"model_type": "qwen3_moe"}}, None, "Some models"),
        ("a1", {"config": config("GPTBigCodeForCausalLM", "gpt_bigcode")}, None, "Some models"),
        ("my-glm-4.7", {"config": config("Glm4MoeForCausalLM")}, "glm47", "name alone"),
        ("my-glm-4.7", {"config": config("BertModel")}, None, "Its name suggests"),
        ("a1", {"config": config("Lfm2ForCausalLM"), "template": chat(system=TOOLS)}, "lfm2", ""),
    ],
)
def test_where_no_template_writes_a_call(folder, name, files, format, why):
    identity = identify(folder(name=name, **files))
    assert identity.format == format, identity.evidence
    assert why in said(identity)


@pytest.mark.parametrize(
    ("template", "architecture", "family", "reasons"),
    [
        (HERMES, "Unheard", "Qwen Instruct", False),
        (HERMES, "GraniteMoeHybridForCausalLM", "Granite 4.0", False),
        (chat(HERMES_CALL, prompt="<think>\n"), "Qwen3ForCausalLM", "Qwen3 Thinking", True),
        (functions("\nVALUE\n") + "{# <think> #}", "NemotronHForCausalLM", "Nemotron 3", True),
    ],
    ids=["unknown", "by config", "by its prompt", "a borrower"],
)
def test_the_family_and_whether_it_reasons(folder, template, architecture, family, reasons):
    identity = identify(folder(template, config=config(architecture)))
    assert (identity.family.name, identity.reasons) == (family, reasons)
    assert identity.architectures == (architecture,)


NAMED = [{"name": "default", "template": PLAIN}, {"name": "tool_use", "template": GLM47}]


@pytest.mark.parametrize(
    "files",
    [
        {"tokenizer": {"chat_template": GLM47}},
        {"tokenizer": {"chat_template": NAMED}},
        {"tokenizer": {"chat_template": {"rag": PLAIN, "default": GLM47}}},
        {"tokenizer": {"chat_template": HERMES}, "template": GLM47},
        {"tokenizer": {"chat_template": None}, "chat_template.json": {"chat_template": GLM47}},
        {"template": PLAIN, "additional_chat_templates/tool_use.jinja": GLM47},
        {"template": "\ufeff" + GLM47 + "\r\n", "config": "\ufeff{}"},
        {"template": GLM47 + "{{ '' + x_token }}", "tokenizer": {"x_token": {"content": ""}}},
    ],
)
def test_each_place_for_a_template(folder, files):
    identity = identify(folder(**files))
    assert identity.format == "glm47"
    assert "parsed back exactly" in said(identity)


def test_a_folder_however_it_is_written(folder, tmp_path, monkeypatch):
    path = folder(GLM45)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(path)
    found = [identify(each) for each in ("~/a1", path + "/", ".")]
    assert [each.name for each in found] == [path, path + "/", "."]
    assert {each.format for each in found} == {"glm45"}


def test_a_snapshot_in_the_hubs_cache(folder, tmp_path):
    architecture = config("KimiK25ForConditionalGeneration")
    repository = folder(name="models--moonshotai--Kimi-K2.5", **{"blobs/1": architecture})
    snapshot = tmp_path / repository / "snapshots" / "0a1b"
    snapshot.mkdir(parents=True)
    (snapshot / "config.json").symlink_to("../../blobs/1")
    for given in (str(snapshot), repository):
        identity = identify(given)
        assert (identity.name, identity.model.id) == (str(snapshot), "moonshotai/Kimi-K2.5")
    (snapshot / "chat_template.jinja").symlink_to("../../blobs/2")
    with pytest.raises(UsageError, match="broken link"):
        identify(str(snapshot))


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"config": "{"}, "config.json of .* is not valid JSON"),
        ({"config": "[" * 100_000}, "not valid JSON"),
        ({"tokenizer": [1]}, "not a JSON object"),
        ({"tokenizer": {"chat_template": [1]}}, "should be a string"),
        ({"template": "x" * 300_000}, "over the limit"),
        ({"template": ""}, "leaves out the user's message"),
        ({"template": "{{ raise_exception('Not today') }}"}, r"fails \(Not today\)"),
        ({"template": "{{ ''.__class__.__mro__ }}"}, "unsafe"),
        ({"template": "{% include 'config.json' %}"}, "fails"),
        ({"README.md": "Hello."}, "has no config.json"),
    ],
)
def test_bad_files_are_refused(folder, files, words):
    with pytest.raises(UsageError, match=words):
        identify(folder(**files))


ENDLESS = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"


@pytest.mark.parametrize(
    ("template", "words"),
    [
        (HERMES + "\n{% if %}", r"not valid Jinja \(line 5"),
        (ENDLESS, "time limit of 1 s"),
        ("{{ 'x' * 10**10 }}", "more than 512 MB"),
        ("{{ 'x' * 10**6 }}", "more than 200,000 characters"),
        ("{{ " + "(" * 5000 + " }}", "cannot be compiled"),
    ],
    ids=["syntax", "time", "memory", "length", "nesting"],
)
def test_the_child_process_stops_a_broken_template(folder, monkeypatch, template, words):
    monkeypatch.setattr(sandbox, "render", IN_A_CHILD)
    monkeypatch.setattr(sandbox, "CPU_SECONDS", 1)
    with pytest.raises(UsageError, match=f"chat_template.jinja of .*a1 .*{words}"):
        identify(folder(template))


def test_a_models_code_is_never_run(folder, monkeypatch, tmp_path):
    code = f"open({str(tmp_path / 'ran')!r}, 'w')"
    remote = {"auto_map": {"AutoTokenizer": ["tokenization.Theirs", None]}}
    scripts = dict.fromkeys(("tokenization.py", "jinja2.py", "json.py"), code)
    monkeypatch.setattr(sandbox, "render", IN_A_CHILD)
    monkeypatch.chdir(folder(KIMI_K2, tokenizer=remote, **scripts))
    assert identify(".").format == "kimi_k2"
    assert not (tmp_path / "ran").exists()
