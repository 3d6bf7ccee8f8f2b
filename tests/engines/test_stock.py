"""The stock parsers: unchanged until toolgraft is asked for, and able to pair with ours."""

import re
from dataclasses import replace

import pytest

from engine_support import ask, case_named, cases_of, patch_names, startup_lines
from toolgraft.catalog import ParserNames
from toolgraft.compat.client import MODES
from toolgraft.compat.judge import differences
from toolgraft.compat.run import grafted_setup, stand_in, stock_setup
from toolgraft.compat.server import Setup, serving

pytestmark = pytest.mark.engine
CASES = cases_of("kimi_k2")
MODEL = stand_in("kimi_k2", CASES)


def without_random_ids(reply):
    return re.sub(r"chatcmpl-tool-\w+", "", repr(reply))


def test_installed_but_not_asked_for_is_stock(environment):
    stock = stock_setup(environment.release, "kimi_k2")
    installed = replace(stock, label="kimi_k2-not-asked", with_toolgraft=True)
    with serving(environment, MODEL, stock, installed) as servers:
        wrong = set()
        for case in CASES:
            for mode in MODES:
                # A starved server merges steps, and stock answers depend on the steps.
                for _ in range(3):
                    one, other = (ask(server, case, mode) for server in servers)
                    if without_random_ids(one) == without_random_ids(other):
                        break
                assert without_random_ids(one) == without_random_ids(other), (case.id, mode)
                if differences(case, other):
                    wrong.add(case.id)
        assert "no-closing-think-no-section" in wrong
        assert startup_lines(servers[1]) == []


def test_one_of_ours_pairs_with_a_stock_parser(environment):
    patches = patch_names(environment.release)
    our_reasoning, our_calls = (
        Setup(
            f"{tool}-after-{reasoning}", ParserNames(tool=tool, reasoning=reasoning), True, patches
        )
        for tool, reasoning in [("kimi_k2", "graft_kimi_k2"), ("graft_kimi_k2", "kimi_k2")]
    )
    unclosed, damaged = (
        case_named("kimi_k2", name) for name in ("no-closing-think", "id-without-prefix")
    )
    with serving(environment, MODEL, our_reasoning, our_calls) as (first, second):
        for mode in ("unstreamed", "step-1"):
            assert differences(damaged, ask(second, damaged, mode)) == []
            reply = ask(first, unclosed, mode)
            if (str(environment.release), mode) == ("vllm==0.13.0", "step-1"):
                reply = replace(reply, content=None)  # its own parser repeats each call as content
            assert differences(unclosed, reply) == []


@pytest.mark.engine(only="vllm==0.35")
def test_the_stock_parser_s_grammar_still_forces_a_call(environment):
    strict = {"VLLM_ENFORCE_STRICT_TOOL_CALLING": "1"}  # vLLM's default
    setup = replace(grafted_setup("kimi_k2", []), label="kimi_k2-strict", variables=strict)
    with serving(environment, MODEL, setup) as (server,):
        for mode in ("unstreamed", "step-1"):
            for choice in ("auto", "required"):
                for case in (
                    case_named("kimi_k2", name) for name in ("two-calls", "no-closing-think")
                ):
                    assert differences(case, ask(server, case, mode, tool_choice=choice)) == []
            no_call = case_named("kimi_k2", "no-opening-think")
            assert ask(server, no_call, mode, tool_choice="required").error
