"""`doctor --url` on real servers that answer as Kimi K2.5 does."""

import pytest

from doctor_support import scripted_relay
from engine_support import VOCABULARY, switch
from toolgraft.catalog import ParserNames
from toolgraft_tools.doctor.probe import probe

pytestmark = pytest.mark.engine(only=("sglang==0.5.9", "vllm==0.35.0"))


def probe_of(server, release, model=None):
    with scripted_relay(server.port, VOCABULARY, release.engine.server.script_field) as url:
        return probe(url, model=model)


def test_no_parser_flags_leak_markers_that_give_the_format_away(servers, release):
    found = probe_of(switch(servers.stock, release, "kimi_k2", ParserNames()), release)
    findings = {finding.code: finding for finding in found.findings}
    refused = {"tools-refused"} if release.engine.name == "vllm" else set()
    assert set(findings) == {"leaked-call", "leaked-reasoning", *refused}
    assert (found.model, found.format, found.engine) == ("stand-in", "kimi_k2", release.engine.name)
    assert "<|tool_calls_section_begin|>" in findings["leaked-call"].problem
    assert "--tool-call-parser graft_kimi_k2" in findings["leaked-call"].fix
    assert all("--enable-auto-tool-choice" in findings[code].problem for code in refused)


def test_the_graft_gives_a_clean_probe(kimi, release):
    found = probe_of(kimi, release, model="moonshotai/Kimi-K2.5")
    assert (found.findings, found.format) == ([], "kimi_k2")
    assert not any("unchecked" in note for note in found.notes)
