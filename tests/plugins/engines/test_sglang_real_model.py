"""A real model on SGLang's CPU path, with nothing scripted."""

import json
import re
from dataclasses import replace
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download

from engine_support import VOCABULARY, case_named, startup_lines
from toolgraft_tools.compat.client import MODEL_NAME
from toolgraft_tools.compat.compare import grafted_setup, patch_names
from toolgraft_tools.compat.launch import START_SECONDS
from toolgraft_tools.compat.server import _launch, serving

pytestmark = pytest.mark.engine(only="sglang")
# Earlier releases cannot apply a grammar on a CPU, and 0.5.9's `serve` needs the diffusion extra.
through_sglang_serve = pytest.mark.engine(only=("sglang==0.5.20", "sglang==1"))

TOOLS = case_named("kimi_k2", "two-calls").tools
MODEL_FILES = (
    "config.json",
    "generation_config.json",
    "model.safetensors",
    "tokenizer.json",
    "tokenizer_config.json",
)
OPTIONS = {
    "device": "cpu",
    "attention_backend": "torch_native",
    "max_total_tokens": 2048,
    "tool_call_parser": "graft_hermes",
    "reasoning_parser": "graft_hermes",
}
ENGINE = """
import json, sys
import sglang

if __name__ == "__main__":
    engine = sglang.Engine(**json.loads(sys.argv[1]), disable_overlap_schedule=True)
    options = {"temperature": 0, "max_new_tokens": 3}
    text = engine.generate("The capital of France is", options)["text"]

    from sglang.srt.parser.reasoning_parser import ReasoningParser

    names = engine.server_args.tool_call_parser, engine.server_args.reasoning_parser
    detector = type(ReasoningParser(names[1]).detector).__name__
    print("result:", json.dumps([text, *names, detector]))
    engine.shutdown()
"""


@pytest.fixture(scope="module")
def model():
    """File by file, since a mirror of the hub may serve no listings."""
    paths = [hf_hub_download("HuggingFaceTB/SmolLM2-135M-Instruct", name) for name in MODEL_FILES]
    (folder,) = {str(Path(path).parent) for path in paths}
    return folder


@pytest.fixture(scope="module")
def setup(release, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    (folder / "sitecustomize.py").write_text(
        "from toolgraft_sglang.scripted.kernels import allow_absent_kernels\n"
        "allow_absent_kernels()\n"
    )
    return replace(
        grafted_setup(release, "hermes", patch_names(release)),
        label="real-model",
        variables={"SGLANG_USE_CPU_ENGINE": "1", "TORCHDYNAMO_DISABLE": "1"},
        python_path=[folder],
    )


def running(environment, arguments):
    """The same environment, with another command in place of the scripted server's."""
    recipe = replace(environment.server, arguments=lambda _, port, __: arguments(port))
    return replace(environment, server=recipe)


@pytest.fixture(scope="module")
def served(environment, setup, model):
    def arguments(port):
        return [
            *(str(environment.python.with_name("sglang")), "serve", "--model-path", model),
            *("--served-model-name", MODEL_NAME, "--host", "127.0.0.1", "--port", str(port)),
            *(f"--{name.replace('_', '-')}={value}" for name, value in OPTIONS.items()),
            *("--disable-overlap-schedule", "--skip-server-warmup"),
        ]

    with serving(running(environment, arguments), VOCABULARY, setup) as (server,):
        yield server


def chat(server, question, stream, **options):
    messages = [{"role": "user", "content": question}]
    request = {"model": MODEL_NAME, "messages": messages, "temperature": 0, "max_tokens": 80}
    reply = server.client.send(request | {"stream": stream} | options)
    assert reply.error is None
    return reply


@through_sglang_serve
@pytest.mark.parametrize("stream", [False, True])
def test_a_plain_answer_comes_through(served, stream):
    reply = chat(served, "What is the capital of France?", stream, tools=TOOLS, max_tokens=10)
    assert "Paris" in reply.content
    assert (reply.reasoning, reply.tool_calls) == (None, [])
    assert "hermes as the tool parser" in startup_lines(served)[0]


@through_sglang_serve
@pytest.mark.parametrize("stream", [False, True])
def test_a_call_in_unclosed_reasoning(served, stream):
    """This model knows no tools, so a grammar leads it through the markup. It picks the city."""
    pattern = (
        r'<think>I ask\.\n<tool_call>\n\{"name": "get_weather", '
        r'"arguments": \{"location": "(Paris|Tokyo)"\}\}\n</tool_call>'
    )
    reply = chat(served, "Weather in Paris?", stream, tools=TOOLS, extra_body={"regex": pattern})
    assert (reply.reasoning.strip(), reply.content) == ("I ask.", None)
    assert [(call.name, json.loads(call.arguments)) for call in reply.tool_calls] == [
        ("get_weather", {"location": "Paris"})
    ]
    assert reply.finish_reason == "tool_calls"


@pytest.mark.slow
def test_the_offline_engine_takes_our_names(environment, setup, model, tmp_path):
    (tmp_path / "offline.py").write_text(ENGINE)
    command = [str(tmp_path / "offline.py"), json.dumps(OPTIONS | {"model_path": model})]
    offline = running(environment, lambda port: command)
    with _launch(offline, VOCABULARY, replace(setup, label="offline")) as run:
        run.process.wait(START_SECONDS)
    text, *names = json.loads(re.search("result: (.*)", run.log.read_text())[1])
    assert "Paris" in text
    assert names == ["qwen", "qwen3", "GraftReasoningDetector[hermes]"]
