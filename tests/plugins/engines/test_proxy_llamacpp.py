"""The proxy beside llama.cpp's own chat route, with Granite's real weights. It needs micromamba."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import httpx
import pytest

from fake_upstream import proxy_to
from toolgraft_tools.cache import cache_folder
from toolgraft_tools.chat_replies import accumulate, first_choice
from toolgraft_tools.compat.client import chat, connect
from toolgraft_tools.compat.launch import reserved_port
from toolgraft_tools.compat.model.prompts import select_prompts
from toolgraft_tools.compat.model.tested_model import find_model
from toolgraft_tools.compat.process import running

pytestmark = [pytest.mark.engine, pytest.mark.slow]

BUILD, GGUF = "9222", "gguf==0.17.1"


def installed_with_a_model():
    folder = cache_folder() / f"llama.cpp-{BUILD}"
    server, model = folder / "bin" / "llama-server", folder / "ours.gguf"
    if not server.exists():
        create = "micromamba", "create", "-qy", "-p", folder, "-c", "conda-forge"
        subprocess.run([*create, f"llama.cpp={BUILD}=cpu*"], check=True)
    if not model.exists():
        source = find_model("ibm-granite/granite-4.0-350m", None, True, False, print).folder
        script, draft = Path(__file__).parent / "inside" / "granite_gguf.py", folder / "draft"
        install = sys.executable, "-m", "pip", "install", "-q", GGUF, "-t", folder / "python"
        subprocess.run(install, check=True)
        variables = os.environ | {"PYTHONPATH": str(folder / "python")}
        subprocess.run([sys.executable, script, source, draft], env=variables, check=True)
        draft.rename(model)
    return server, model


@pytest.fixture(scope="module")
def clients(tmp_path_factory):
    """The model's name says nothing, so the proxy must find the format from its template."""
    folder, (server, model) = tmp_path_factory.mktemp("llama"), installed_with_a_model()
    with reserved_port() as port:
        command = [server, "-m", model, "--host", "127.0.0.1", "--port", str(port), "--offline"]
        command += ["-c", "4096", "-np", "2", "-t", "1"]
        with running(command, folder / "log", os.environ), proxy_to(port, folder) as proxy:
            for _ in range(240):
                if httpx.get(f"{proxy.url}/health", trust_env=False, timeout=60).is_success:
                    break
                time.sleep(0.5)
            assert "parsing as hermes" in proxy.log.read_text()
            with connect(port) as direct, connect(proxy.port) as proxied:
                yield direct, proxied


def outcome(client, body):
    reply, chunks = chat(client, body, {})
    assert reply.error is None
    response = accumulate(chunks)
    entries = first_choice(response).get("logprobs", {}).get("content", [])
    return {
        "calls": [(call.name, json.loads(call.arguments)) for call in reply.tool_calls],
        "content": (reply.content or "").strip(),
        "reason": reply.finish_reason,
        "usage": [response["usage"][f"{each}_tokens"] for each in ("prompt", "completion")],
        "logprobs": [(each["token"], len(each["top_logprobs"])) for each in entries],
    }


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    "prompt",
    select_prompts(["parallel-calls", "answer-after-result", "required", "answer-logprobs"]),
    ids=lambda prompt: prompt.id,
)
def test_the_greedy_answer_is_the_chat_route_s(clients, prompt, stream):
    body = {"messages": prompt.messages, "temperature": 0, "stream": stream, **prompt.options}
    body |= {"stream_options": {"include_usage": True}} if stream else {}
    body |= {"top_logprobs": 2} if "logprobs" in body else {}
    theirs, ours = (outcome(client, body | {"max_tokens": 100}) for client in clients)
    assert ours == theirs
    assert ours["calls"] == [(call.name, call.arguments) for call in prompt.calls]
