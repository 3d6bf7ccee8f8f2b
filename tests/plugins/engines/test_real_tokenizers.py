"""`compat --model` on each kind of tokenizer, and with real weights."""

import json

import pytest

from model_folders import model_folder
from support import cli

pytestmark = pytest.mark.engine

SHORT = [
    *("parallel-calls", "emoji-call", "non-ascii-answer"),
    *("named", "response-format", "call-logprobs"),
]
KINDS = {
    "fast": "GLM-4.6",
    "slow": "Kimi-K2.5",
    "tekken": "Mistral-Nemo-Instruct-2407",
    "sentencepiece": "Mistral-7B-Instruct-v0.3",
    "harmony": "gpt-oss-20b",
}
ONCE_BUGGY = {
    "vllm==0.13.0": "Magistral-Small-2509",
    "vllm==0.35.0": "Kimi-K3",
    "sglang==0.5.9": "Kimi-K2.5",
    "sglang==1.0.1": "Mistral-Nemo-Instruct-2407",
}


def compat(release, model, *options, prompts=()):
    chosen = [word for prompt in prompts for word in ("--prompt", prompt)]
    result = cli("compat", release, "--model", model, "--json", *options, *chosen)
    assert result.returncode < 2, result.stderr
    (run,) = json.loads(result.stdout)["results"]
    return run


def assert_never_worse(run, at_least):
    ours = run["toolgraft"]
    assert (ours["refused"], ours["failures"]) == (None, [])
    assert [each for each in run["differences"] if not each["expected"]] == []
    assert ours["passed"] == ours["total"] >= at_least
    assert run["stock"]["refused"] is None


@pytest.mark.engine(only=tuple(ONCE_BUGGY), slow_on=("vllm", "sglang==0"))
def test_a_tokenizer_that_the_stand_in_hid(release):
    folder = model_folder(ONCE_BUGGY[str(release)])
    run = compat(release, folder, "--trust-remote-code", prompts=SHORT)
    assert_never_worse(run, len(SHORT))
    assert "🌧️" in run["outputs"]["emoji-call"]


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_tokenizer(release, kind):
    name = KINDS[kind]
    if release.engine.name == "sglang" and kind == "sentencepiece":
        name = "Mistral-7B-Instruct-v0.3-hf"
    elif str(release).startswith("sglang==0.") and kind == "tekken":
        name = "Mistral-Medium-3.5"
    run = compat(release, model_folder(name), "--trust-remote-code")
    if (kind, release.engine.name) == ("harmony", "vllm"):
        assert "Harmony" in run["toolgraft"]["refused"]
    else:
        assert_never_worse(run, 12)


@pytest.mark.slow
@pytest.mark.engine(only="vllm")
def test_a_model_that_chooses_whether_to_think(release):
    assert_never_worse(compat(release, model_folder("SmolLM3-3B")), 12)


@pytest.mark.slow
@pytest.mark.engine(only="vllm==0.35")
@pytest.mark.parametrize("name", ["gemma-4-31B-it", "Magistral-Small-2509"])
def test_other_families(release, name):
    assert_never_worse(compat(release, model_folder(name)), 12)


@pytest.mark.engine(only="vllm==0.35")
def test_real_weights(release):
    prompts = "parallel-calls", "required"
    run = compat(release, "ibm-granite/granite-4.0-350m", "--generate", prompts=prompts)
    assert_never_worse(run, len(prompts))
    assert run["outputs"]["parallel-calls"].count("<tool_call>") == 2
