"""`compat --model`, as far as it needs no engine: bad input, and what counts as a difference."""

import json
from dataclasses import replace

import pytest

from support import ROOT, assert_refused, cli
from toolgraft_tools.compat.judge import Reply
from toolgraft_tools.compat.model.differential import divergences
from toolgraft_tools.compat.model.traced_server import Exchange
from toolgraft_tools.scripted._mailbox import Given, Step, Trace

TEMPLATE = "{% for m in messages %}{{ m.content }}{% endfor %}"
COMPLETE = {"tokenizer.json": "{}", "chat_template.jinja": TEMPLATE}
OWN_CODE = {"tokenizer_config.json": json.dumps({"auto_map": {"AutoTokenizer": ["own.T", None]}})}


@pytest.mark.parametrize(
    ("files", "options", "words"),
    [
        ({}, "", "has no tokenizer"),
        ({"chat_template.jinja": TEMPLATE}, "", "has no tokenizer"),
        ({"tokenizer.json": "{}"}, "", "has no chat template"),
        (COMPLETE | {"tokenizer.json": "version https://git-lfs.github.com/spec/v1"}, "", "LFS"),
        (COMPLETE | {"config.json": "\ufeff{}"}, "", "UTF-8 BOM"),
        (COMPLETE | {"generation_config.json": "{"}, "", "generation_config.json"),
        (COMPLETE, "", "No known format fits"),
        (COMPLETE, "--format hermes --generate", "has no weights"),
        (COMPLETE | OWN_CODE, "--format hermes", "add --trust-remote-code"),
        (COMPLETE, "--format hermes --prompt nope", "Unknown prompt 'nope'"),
        (COMPLETE, "--format nope", "Unknown format 'nope'"),
        (COMPLETE, "--results out", "omit --cases and --results"),
    ],
)
def test_a_folder_that_cannot_be_run(tmp_path, files, options, words):
    folder, cache = tmp_path / "my model", tmp_path / "cache"
    folder.mkdir()
    for name, text in files.items():
        (folder / name).write_text(text, "utf-8")
    result = cli(
        "compat", "vllm==0.35.0", "--model", folder, *options.split(), TOOLGRAFT_CACHE=cache
    )
    assert_refused(result, words)
    assert not (cache / "envs").exists()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--model acme/absent", "acme/absent cannot be downloaded"),
        ("--model ./absent/folder/here", "is neither a folder nor a hub id"),
        ("--model pyproject.toml", "is a file"),
        ("--generate", "--generate needs a model"),
    ],
)
def test_a_model_that_cannot_be_found(tmp_path, options, words):
    variables = {"TOOLGRAFT_CACHE": tmp_path, "HF_HOME": tmp_path, "HF_HUB_OFFLINE": 1}
    assert_refused(cli("compat", "vllm==0.35.0", *options.split(), cwd=ROOT, **variables), words)


PIECES = ["<think>", "Hm", "m.", "</think>", "\n", "Hi"]


def exchange(content="Hi", counted=2, logprobs=0, masks=(), counters=None, **given):
    steps = [
        Step(n, False, dict(masks).get(n), "".join(PIECES[: n + 1]), 0) for n in range(len(PIECES))
    ]
    choice = {
        "message": {"content": content, "reasoning": "Hmm."},
        "logprobs": {"content": [{"token": piece} for piece in PIECES[:logprobs]]},
    }
    chunk = {"choices": [choice], "usage": {"details": {"reasoning_tokens": counted}}}
    trace = Trace(replace(Given("Go.", [1], {"temperature": 0}, {}), **given), steps)
    return Exchange(Reply(reasoning="Hmm.", content=content), [chunk], trace, counters or {})


@pytest.mark.parametrize(
    ("stock", "ours", "field", "expected"),
    [
        ({"content": "\nHi"}, {}, "content", "whitespace"),
        ({}, {"content": " Hi"}, "content", None),
        ({"counted": 0}, {}, "reasoning_tokens", "reasoning-tokens"),
        ({}, {"counted": 0}, "reasoning_tokens", None),
        ({"counted": 0}, {"counted": 4}, "reasoning_tokens", None),
        ({"logprobs": 2}, {"logprobs": 6}, "logprobs", "all-logprobs"),
        ({"logprobs": 2}, {"logprobs": 5}, "logprobs", None),
        ({}, {"masks": {0: "a"}}, "masks", "earlier-mask"),
        ({"masks": {2: "a"}}, {}, "masks", None),
        ({"masks": {5: "a"}}, {"masks": {5: "b"}}, "masks", None),
        ({}, {"masks": {5: "b"}}, "masks", None),
        ({}, {"prompt": "Go!"}, "prompt", None),
        ({}, {"sampling": {"temperature": 1}}, "temperature", None),
        ({"grammar": {"json": "{}"}}, {}, "json", None),
        ({"counters": {"x:parser_total": 1}}, {}, "x:parser_total", None),
    ],
)
def test_a_difference_is_unexpected_unless_it_is_listed(stock, ours, field, expected):
    (found,) = divergences("case", "unstreamed", exchange(**stock), exchange(**ours))
    assert (found.field.rpartition(".")[2], found.expected) == (field, expected)
