"""Real chat templates and counters on the shared test servers."""

import json
from contextlib import contextmanager
from dataclasses import dataclass

from prometheus_client.parser import text_string_to_metric_families

from engine_support import VOCABULARY
from model_folders import from_wheel
from toolgraft.adapter._script import write_script_as_text
from toolgraft_tools.compat.standin import StandIn, stand_in
from toolgraft_tools.matrix.parser_names import grafted_names

_VLLM_SWITCH = "VLLM_ENFORCE_STRICT_TOOL_CALLING"
SHOW_THE_PROMPT = write_script_as_text([[], [VOCABULARY.end_token]])
"""As a user's message, it makes a scripted server answer with the ids of its prompt."""


@dataclass(frozen=True)
class WithTemplate(StandIn):
    text: str

    @property
    def template(self):
        return self.text


def trl_template(name):
    return from_wheel(f"trl/chat_templates/{name}.jinja").read_text("utf-8")


def serve(server, format, template=None, parsers=None, **settings):
    """Switch a shared server. Settings are named without TOOLGRAFT_, and have their defaults."""
    model = stand_in(format, server.environment.release.engine.name)
    if template:
        model = WithTemplate(model.format, model.family, template)
    settings = {f"TOOLGRAFT_{k}": str(v) for k, v in {"INVALID_CALLS": "", **settings}.items()}
    assert server.serve(model, parsers or grafted_names(format), **settings) is None
    return server


@contextmanager
def with_grammars(server, format, **settings):
    """vLLM's test servers have its tool grammars off, since most scripts are damaged on purpose."""
    model = stand_in(format, server.environment.release.engine.name)
    settings = {f"TOOLGRAFT_{name}": str(value) for name, value in settings.items()}
    assert server.serve(model, grafted_names(format), **settings, **{_VLLM_SWITCH: "1"}) is None
    try:
        yield server
    finally:
        server.serve(model, grafted_names(format), **{_VLLM_SWITCH: "0"})


def decode_prompt(answer, server):
    vocabulary = VOCABULARY.with_tokens(server.environment.server.prompt_tokens)
    tokens = {number: token for token, number in vocabulary._ids.items()}
    return b"".join(tokens[number] for number in json.loads(answer)).decode()


def counters(server):
    """toolgraft's, by their name without prefix and suffix, and then their labels' values."""
    families = text_string_to_metric_families(server.get("/metrics") or server.get("/metrics/"))
    return {
        (sample.name[len("toolgraft_") : -len("_total")], *sample.labels.values()): sample.value
        for family in families
        for sample in family.samples
        if sample.name.startswith("toolgraft_") and sample.name.endswith("_total")
    }
