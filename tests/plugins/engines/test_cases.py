"""Our cases pass through the server, non-streaming and in all three streaming modes.

`toolgraft compat` adds canitoolcall's, which take several times as long.
"""

import pytest

from engine_support import CASES, ask, cases_of, each_mode, startup_lines
from toolgraft_tools.compat.replay import score

pytestmark = pytest.mark.engine

REFUSED = {("vllm", "gpt_oss"): "Harmony"}


@pytest.mark.parametrize("format", sorted({case.format for case in CASES}))
def test_format(servers, release, format):
    result = score(servers.grafted, cases_of(format), grafted=True)
    if reason := REFUSED.get((release.engine.name, format)):
        assert result.refused.startswith("toolgraft: ")
        assert reason in result.refused
    else:
        assert (result.refused, result.failures) == (None, ())


@each_mode
def test_content_is_null_beside_a_lone_call(kimi, mode):
    for case in cases_of("kimi_k2"):
        if case.tool_calls and case.content is None:
            assert ask(kimi, case, mode).content is None, case.id


def test_start_up_logs_one_line(servers, release):
    parsers = "kimi_k2 as the tool parser and kimi_k2 as the reasoning parser"
    (line,) = (line for line in startup_lines(servers.grafted) if parsers in line)
    assert f"{parsers} into {release.engine.name} {release.version}" in line
    assert "lacks" not in line
    assert "untested" not in line
