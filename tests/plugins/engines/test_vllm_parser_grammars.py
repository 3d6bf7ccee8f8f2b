"""For Beam and Cohere's models, vLLM builds the grammar in a Parser class that a graft replaces."""

import json
from dataclasses import replace
from itertools import product

import pytest

from engine_support import masks, run_inside
from model_folders import model_folder
from toolgraft_tools.compat.compare import grafted_setup, patch_names
from toolgraft_tools.compat.constants import value_of
from toolgraft_tools.compat.judge import differences
from toolgraft_tools.compat.scenario_cases import scenario_cases
from toolgraft_tools.compat.server import serving
from toolgraft_tools.compat.vocabulary import Vocabulary

pytestmark = pytest.mark.engine(only="vllm==0.3")


@pytest.fixture(scope="session")
def beam_rules(environment):
    return value_of(environment.server.tokenizer_configs["beam"]["response_template"])


@pytest.fixture(scope="session")
def seen(environment, beam_rules, tmp_path_factory):
    folder, arguments = tmp_path_factory.mktemp("parsers"), json.dumps(beam_rules)
    script = "vllm_parser_grammars.py"
    return run_inside(environment, folder, script, model_folder("Qwen3-8B"), arguments)


@pytest.mark.parametrize(
    ("flags", "unparsed"),
    [("both", set()), ("tools only", {"no tools", "none", "json", "json and none"})],
)
def test_a_graft_keeps_beam_s_grammar_where_it_parses(release, seen, flags, unparsed):
    sides = seen[flags]
    assert ("beam" in sides) == (release.version.minor >= 33)
    for stock, ours in [(sides["beam"], sides["graft_beam"])] if "beam" in sides else []:
        tagged = {kind for kind in stock if stock[kind]["tag"]}
        assert {kind for kind in stock if stock[kind] != ours[kind]} == unparsed & tagged
        assert tagged >= {"auto", "required", "responses, required"}


@pytest.mark.parametrize("flags", ["both", "tools only"])
def test_cohere_may_call_a_tool_in_a_request_for_json(seen, flags):
    assert "call" in seen[flags]["cohere_command4"]["json and tools"]
    assert seen[flags]["graft_cohere"] == {
        "required": ["call"],
        "strict": ["json", "other json", "prose", "call"],
        "json and tools": ["json", "call"],
        "json object and tools": ["json", "other json", "call"],
        "responses, required": ["call"],
        "responses, json and tools": ["json", "call"],
    }


def test_cohere_s_stock_tool_parser_is_refused_after_a_graft(seen):
    assert "graft both parsers, or neither" in seen["mixed"]


@pytest.mark.slow
@pytest.mark.engine(only="vllm==0.35")
def test_a_grafted_server_holds_beam_to_the_schema(environment, release, beam_rules):
    (case,) = (each for each in scenario_cases() if each.id == "beam/typed-arguments")
    wrong = replace(case, text=case.text.replace("\ntrue\n", "\nmaybe\n"))
    switches = "VLLM_ENFORCE_STRICT_TOOL_CALLING", "VLLM_BEAM_ALWAYS_CONSTRAIN_OUTPUT"
    setup = replace(
        grafted_setup(release, "beam", patch_names(release)),
        variables=dict.fromkeys(switches, "1"),
        tokenizer_config={"response_template": beam_rules},
    )
    with serving(environment, Vocabulary([case.text]), setup) as (server,):

        def sent(case, choice, written):
            case = replace(case, text=case.text.removeprefix(written) + "<|call|>")
            body = server.client.request(case, "step-1")["extra_body"]
            start = [{"role": "assistant", "content": f"<|start|>assistant{written}"}]
            body |= {"continue_final_message": True, "add_generation_prompt": False}
            return masks(server, case, messages=start, extra_body=body, tool_choice=choice)

        for choice, written in product(
            ("auto", "required"), ("", "<|channel|>analysis<|message|>")
        ):
            reply, right = sent(case, choice, written)
            assert (differences(case, reply), "X" in right) == ([], False)
            assert "X" in sent(wrong, choice, written)[1]
