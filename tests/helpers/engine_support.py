"""Helpers for the tests that run real engines."""

import json
import re
import subprocess
from dataclasses import replace
from pathlib import Path
from uuid import uuid4

import anthropic
import pytest

from toolgraft.catalog import ParserNames
from toolgraft_tools.compat import overlay
from toolgraft_tools.compat.cases import shipped_cases
from toolgraft_tools.compat.judge import differences
from toolgraft_tools.compat.launch import base_variables
from toolgraft_tools.compat.standin import stand_in
from toolgraft_tools.compat.vocabulary import Vocabulary
from toolgraft_tools.matrix.parser_names import grafted_names
from toolgraft_tools.matrix.score import MODES

CASES = shipped_cases()
VOCABULARY = Vocabulary(case.text for case in CASES)

WITH_RESPONSES = ("vllm", *(f"sglang==0.5.{n}" for n in range(14, 24)), "sglang==1")
WITH_MESSAGES = ("vllm", *(f"sglang==0.5.{n}" for n in range(9, 24)), "sglang==1")

each_mode = pytest.mark.parametrize("mode", MODES)


def on_rust(setup):
    """vLLM's Rust frontend takes no middleware, so it cannot switch models or parsers."""
    variables = {"VLLM_USE_RUST_FRONTEND": "1", "VLLM_ENFORCE_STRICT_TOOL_CALLING": "1"}
    return replace(setup, label="rust", variables=variables, without=["--middleware"])


def cases_of(format):
    return [case for case in CASES if case.format == format]


def case_named(format, name):
    (case,) = (case for case in cases_of(format) if case.id == name)
    return case


def switch(server, release, format, parsers=None, thinking=None):
    """Make a running server serve this format; by default under its graft_ names."""
    model = stand_in(format, release.engine.name, thinking)
    assert server.serve(model, parsers or grafted_names(format)) is None
    return server


def switch_to_vendor(server, format, reasoning=True):
    """The formats of `vendor_plugin`, which only the server has."""
    name = f"graft_{format}"
    names = ParserNames(tool=name, reasoning=name if reasoning else None)
    assert server.serve(stand_in("llama3_json", ""), names) is None
    return server


def variant(case, text, reasoning=None, content=None, tool_calls=(), **changes):
    """The same request, with another answer."""
    expected = {"reasoning": reasoning, "content": content, "tool_calls": list(tool_calls)}
    return replace(case, text=text, **expected, **changes)


def assert_right(server, case, mode, **changes):
    assert differences(case, ask(server, case, mode, **changes)) == []


def ask(server, case, mode, **changes):
    return server.client.send(server.client.request(case, mode) | changes)


def masks(server, case, **changes):
    """vLLM's reply, and a letter a token: `.` if free, `m` if masked, `X` if it is forbidden."""
    name = uuid4().hex
    reply = ask(server, case, "step-1", extra_headers={"X-Request-Id": name}, **changes)
    logged = re.findall(rf"{name}\S*: forbids (\d+), the next one: (\d)", server.log.read_text())
    # The newest releases forbid the marker of a call while the model thinks.
    return reply, "".join("X" if hit == "1" else ".m"[int(count) > 1] for count, hit in logged)


def scheduled(server, case, **changes):
    """What SGLang's scheduler is given for a request: its prompt, grammar and stop strings."""
    request, label = server.client.request(case, "unstreamed") | changes, uuid4().hex
    request["extra_body"]["custom_params"]["toolgraft_report"] = label
    server.client.send(request)
    return json.loads(re.search(f"scheduled {label}: (.*)", server.log.read_text())[1])


def ask_messages(server, request, mode):
    with anthropic.Anthropic(
        base_url=f"http://127.0.0.1:{server.port}",
        api_key="unused",
        max_retries=0,
        http_client=anthropic.DefaultHttpxClient(trust_env=False),
    ) as client:
        if MODES[mode] is None:
            return client.messages.create(**request)
        with client.messages.stream(**request) as stream:
            return stream.get_final_message()


def startup_lines(server):
    return [line for line in server.log.read_text().splitlines() if "toolgraft grafted" in line]


def run_inside(environment, folder, script, *arguments, with_toolgraft=True):
    """What a script of `engines/inside` finds in the engine's environment."""
    overlay.add_code(folder)
    overlay.add_entry_points(folder, environment, with_toolgraft=with_toolgraft)
    variables = {**base_variables(environment), **environment.server.environment}
    path = Path(__file__).parents[1] / "plugins" / "engines" / "inside" / script
    command = [environment.python, path, "found.json", *arguments]
    subprocess.run(
        command, cwd=folder, env=variables | {"PYTHONPATH": str(folder)}, check=True, timeout=600
    )
    return json.loads((folder / "found.json").read_text())
