"""The built-in names: unchanged until toolgraft is asked for, and ours once it is."""

import re
from dataclasses import replace

import pytest

from engine_support import VOCABULARY, ask, assert_right, case_named, cases_of, startup_lines
from toolgraft_tools.compat.compare import grafted_setup, patch_names, stock_setup
from toolgraft_tools.compat.judge import differences
from toolgraft_tools.compat.replay import replay, stock_names
from toolgraft_tools.compat.server import serving
from toolgraft_tools.compat.standin import stand_in
from toolgraft_tools.matrix.score import MODES

pytestmark = pytest.mark.engine(slow_on=("vllm==0.13", "sglang==0.5.9"))


def builtin(release, format):
    model = stand_in(format, release.engine.name)
    return model, next(stock_names(model, release.engine.name))


@pytest.fixture(scope="module")
def with_builtin_names(environment):
    release = environment.release
    names = builtin(release, "kimi_k2")[1]
    not_asked = replace(stock_setup(release, "kimi_k2"), label="not-asked", with_toolgraft=True)
    overriding = replace(
        grafted_setup(release, "kimi_k2", patch_names(release)),
        label="overriding",
        # The second is vLLM's default, under which scripts must obey the format's grammar.
        variables={"TOOLGRAFT_OVERRIDE": "all", "VLLM_ENFORCE_STRICT_TOOL_CALLING": "1"},
    )
    setups = (replace(setup, parsers=names) for setup in (not_asked, overriding))
    with serving(environment, VOCABULARY, *setups) as started:
        yield started


def test_installed_but_not_asked_for_is_stock(servers, with_builtin_names, release):
    def seen(reply):
        return re.sub(r"chatcmpl-tool-\w+|call_\w+", "", repr(reply))

    pair, wrong = (servers.stock, with_builtin_names[0]), set()
    assert servers.stock.serve(*builtin(release, "kimi_k2")) is None
    for case in cases_of("kimi_k2"):
        for mode in MODES:
            # A starved server merges steps, and stock answers depend on the steps.
            for _ in range(3):
                stock, installed = (ask(server, case, mode) for server in pair)
                if seen(stock) == seen(installed):
                    break
            assert seen(stock) == seen(installed), (case.id, mode)
            if differences(case, installed):
                wrong.add(case.id)
    assert "no-closing-think-no-section" in wrong
    assert startup_lines(with_builtin_names[0]) == []


@pytest.mark.engine(only=("vllm==0.26", "vllm==0.35"))
def test_the_stock_parser_s_grammar_still_forces_a_call(with_builtin_names):
    server = with_builtin_names[1]
    for mode in ("unstreamed", "step-1"):
        for choice in ("auto", "required"):
            assert_right(server, case_named("kimi_k2", "two-calls"), mode, tool_choice=choice)
    no_call = case_named("kimi_k2", "no-opening-think")
    assert ask(server, no_call, "step-1", tool_choice="required").error


def test_override_takes_the_built_in_names(with_builtin_names, release):
    server = with_builtin_names[1]
    assert replay(server, cases_of("kimi_k2")) == []
    # vLLM picks a parser of its own by the last two names, where it has them.
    for format in ("hermes", "minimax_m2", "kimi_k3"):
        refusal = server.serve(*builtin(release, format))
        if format != "kimi_k3" or str(release) in ("vllm==0.35.0", "sglang==1.0.1"):
            assert refusal is None
            assert replay(server, cases_of(format)) == []
