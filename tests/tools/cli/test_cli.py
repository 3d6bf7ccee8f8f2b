import json

import pytest

from strict_support import TOOLS, named
from support import assert_refused, cli, kimi_call, tool
from toolgraft import structural_tag

OUTPUT = "Zürich?\r\n" + kimi_call("7", '{"city": "Zürich"}')


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_parse_reads_files_as_people_save_them(tmp_path, encoding):
    (tmp_path / "output").write_bytes(OUTPUT.encode(encoding))
    request = {"messages": [], "tools": [tool("weather", "city")]}
    (tmp_path / "tools").write_bytes(json.dumps(request).encode(encoding))
    result = cli("parse", "output", "--model", "Kimi-K2.5", "--tools", "tools", cwd=tmp_path)
    message = json.loads(result.stdout)
    assert message["reasoning_content"] == "Zürich?\r\n"
    assert message["tool_calls"][0]["id"] == "functions.weather:0"


def test_parse_leaves_out_only_a_call_that_was_truncated():
    text = '<tool_call>{"name": "f", "arguments": {"a": "ha'
    for flags, content in (((), text), (("--truncated",), None)):
        result = cli("parse", "--format", "hermes", *flags, stdin=text.encode())
        assert json.loads(result.stdout)["content"] == content


def test_model_output_cannot_steer_the_terminal():
    text = "\x1b[2J\x9b\u202e"
    result = cli("parse", "--format", "hermes", stdin=text.encode())
    assert result.stdout.isascii()
    assert "\x1b" not in result.stdout
    assert json.loads(result.stdout)["content"] == text


def test_list_needs_no_git():
    rows = [line.split() for line in cli("list", PATH="").stdout.splitlines()]
    assert ["kimi", "graft_kimi", "reasoning", "toolgraft_formats"] in rows
    assert ["vllm", "0.13.0,", "0.19.1,"] in [row[:3] for row in rows]
    assert ["native-call-ids", "vllm", ">=0.13.0,<0.15.0", "toolgraft_vllm"] in rows


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("parse --format nope", "Unknown format 'nope'"),
        ("parse absent --format kimi", "Cannot read absent"),
        ("parse latin --format kimi", "latin is not UTF-8"),
        ("parse --format kimi --tools prose", "prose is not JSON"),
        ("parse --format kimi --tools deep", "deep is nested too deeply"),
        ("parse --format kimi --tools number", "must contain a list of tools"),
        ("compat tgi==1.0", "Unknown engine 'tgi'; choose from sglang, vllm"),
        ("compat vllm", "write it like vllm==0.35.0"),
        ("compat vllm==0.6.0", "too old"),
        ("compat vllm==0.13.0 --format nope", "Unknown format 'nope'"),
        ("compat vllm==0.13.0 --cases prose", "Line 1 of prose is not a valid case"),
        ("patch status --target .", "has no sglang or vllm package"),
        ("patch status --python prose", "is not a working Python"),
    ],
)
def test_bad_input_gets_one_sentence(tmp_path, arguments, words):
    files = {"latin": b"\xe9a", "prose": b"hello", "deep": b"[" * 200_000, "number": b"3"}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    assert_refused(cli(*arguments.split(), cwd=tmp_path, TOOLGRAFT_CACHE=tmp_path), words)


def test_a_release_that_the_index_lacks(tmp_path):
    index = tmp_path / "index"
    index.mkdir()
    result = cli("compat", "vllm==9.9", TOOLGRAFT_CACHE=tmp_path, UV_DEFAULT_INDEX=index.as_uri())
    log = tmp_path / "logs" / "vllm-9.9-build.log"
    assert_refused(result, "no wheel of vllm==9.9", log)
    assert "vllm" in log.read_text()
    assert list((tmp_path / "envs").iterdir()) == []


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("", {}),
        ("--tool-choice required --no-parallel", {"tool_choice": "required", "parallel": False}),
        ("--tool-choice now --thinking open", {"tool_choice": named("now"), "thinking": "open"}),
    ],
)
def test_grammar_prints_the_structural_tag(tmp_path, flags, options):
    (tmp_path / "tools").write_text(json.dumps(TOOLS), "utf-8-sig")
    result = cli("grammar", "--format", "glm47", "--tools", "tools", *flags.split(), cwd=tmp_path)
    assert json.loads(result.stdout) == structural_tag("glm47", TOOLS, **options)
