"""Hermes, under its graft_ name and through TOOLGRAFT_OVERRIDE, and Kimi's older tags."""

from dataclasses import replace

import pytest

from engine_support import ask, cases_of, patch_names
from toolgraft.compat.client import MODES
from toolgraft.compat.judge import differences
from toolgraft.compat.run import grafted_setup, stand_in, stock_setup
from toolgraft.compat.server import serving

pytestmark = pytest.mark.engine


def each_case(format):
    return pytest.mark.parametrize("case", cases_of(format), ids=lambda case: case.id)


@pytest.fixture(scope="module")
def hermes_servers(environment):
    release = environment.release
    named = grafted_setup("hermes", patch_names(release))
    overriding = replace(
        named,
        label="hermes-override",
        parsers=stock_setup(release, "hermes").parsers,
        variables={"TOOLGRAFT_OVERRIDE": "kimi_k2,hermes"},
    )
    with serving(environment, stand_in("hermes", cases_of("hermes")), named, overriding) as servers:
        yield dict(zip(["named", "override"], servers, strict=True))


@pytest.fixture(scope="module")
def kimi_server(environment):
    setup = grafted_setup("kimi", patch_names(environment.release))
    with serving(environment, stand_in("kimi", cases_of("kimi")), setup) as (server,):
        yield server


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("asked_by", ["named", "override"])
@each_case("hermes")
def test_hermes(hermes_servers, asked_by, case, mode):
    reply = ask(hermes_servers[asked_by], case, mode)
    assert differences(case, reply) == []
    assert (reply.reasoning, reply.content) == (case.reasoning, case.content)


@pytest.mark.parametrize("mode", MODES)
@each_case("kimi")
def test_kimi(kimi_server, case, mode):
    assert differences(case, ask(kimi_server, case, mode)) == []
