"""Our parser classes on a real tokenizer, as a program other than vLLM's server uses them."""

import pytest

from engine_support import run_inside
from model_folders import model_folder
from toolgraft import parse

pytestmark = pytest.mark.engine(only="vllm", slow_on="vllm==0.13")
NO_CLOSER = "<tool_call>f<arg_key>a</arg_key><arg_value>x</arg_value>"


@pytest.fixture(scope="session")
def seen(environment, tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    return run_inside(environment, folder, "vllm_classes.py", model_folder("Qwen3-8B"), NO_CLOSER)


def test_an_embedder_gets_the_held_text(seen):
    assert seen["held_text"] == {
        "tool": {"reasoning": "", "content": "So a <"},
        "reasoning": {"reasoning": "So a </", "content": ""},
    }


def test_an_embedder_gets_no_call_that_may_have_been_cut(seen):
    stopped = "".join(call.arguments for call in parse(NO_CLOSER, "glm47").tool_calls)
    found = seen["calls_with_no_finish_reason"]
    assert found == {"closer": '{"a": "x"}', "end of turn": stopped, "nothing": ""}


def test_each_spelling_of_a_closer_starts_the_grammar(seen):
    starts = seen["closers_that_start_the_grammar"]
    assert len(starts) >= 12
    assert [closer for closer, does in starts.items() if not does] == []


def test_the_grammar_is_that_of_the_served_model(release, seen):
    classes = seen["stock_parsers"]
    assert {family: pair for family, pair in classes.items() if pair[0] != pair[1]} == {}
    assert {"GLM-4.5", "Qwen3"} <= classes.keys()
    if release.version.minor >= 35:
        assert {"Hy4", "Laguna", "Ling 3", "Granite 4.0"} <= classes.keys()
