"""The runtime and the plugins work without the tools and without the tools' libraries."""

import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from support import ROOT
from toolgraft._registry import installed
from toolgraft_tools.compat import overlay
from toolgraft_tools.matrix.score_files import measurements

LIBRARIES = ["packaging", "pluggy", *(["tomli"] if sys.version_info < (3, 11) else [])]
ENGINES = ["sglang", "vllm"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Runs a program in a Python that has only the standard library and a copy of these."""
    folder = tmp_path_factory.mktemp("standalone")
    site = folder / "site"
    libraries = (Path(find_spec(name).origin).parent for name in LIBRARIES)
    for source in (ROOT / "registry/toolgraft", *ROOT.glob("plugins/toolgraft_*"), *libraries):
        shutil.copytree(source, site / source.name)
    shutil.copytree(ROOT / "patches", folder / "patches")
    metadata = site / "toolgraft-0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: toolgraft\nVersion: 0\n")
    plugins = (f"{name} = toolgraft_{name}" for name in ("formats", *ENGINES))
    (metadata / "entry_points.txt").write_text("\n".join(["[toolgraft]", *plugins]))

    def run(program):
        command = [sys.executable, "-E", "-S", "-c", program]
        result = subprocess.run(command, cwd=site, capture_output=True, text=True)
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout.splitlines()

    return run


def test_the_tools_and_their_libraries_are_absent(run):
    program = "from importlib.util import find_spec as f; print(f('toolgraft_tools'), f('typer'))"
    assert run(program) == ["None None"]


def test_parse_stream_and_render(run):
    program = """
import toolgraft
text = '<think>Hm.</think><tool_call>{"name": "f", "arguments": {"a": 1}}</tool_call>'
message = toolgraft.parse(text, "hermes")
stream = toolgraft.stream("hermes")
streamed = toolgraft.Message.from_events(stream.feed(text) + stream.finish())
again = toolgraft.parse(toolgraft.render(message, "hermes"), "hermes")
for each in message, streamed, again:
    print(each.reasoning, each.tool_calls[0].name)
"""
    assert run(program) == ["Hm. f"] * 3


@pytest.mark.parametrize("engine", ENGINES)
def test_the_adapter_works_and_loads_no_tool_side_part_of_a_plugin(run, engine):
    program = f"""
import sys
from toolgraft.adapter import *
from toolgraft_{engine}.inject import inject
inject()
print("graft_hermes" in [graft.name for graft in offered_grafts("{engine}")])
print([name for name in sys.modules if name.endswith((".facts", ".scripted"))])
"""
    assert run(program) == ["True", "[]"]


@pytest.mark.parametrize("engine", ENGINES)
def test_the_start_up_line_calls_only_unmeasured_releases_untested(run, engine):
    scores = measurements(installed().engines[engine], "hermes")
    measured = sorted({str(key.version) for key in scores if key.side == "toolgraft"})
    assert set(measured) > set(installed().engines[engine].tested)
    program = f"""
import logging, sys, types
from toolgraft.adapter import announce, offered_grafts
from toolgraft.adapter._startup import _announce_once
logging.basicConfig(stream=sys.stdout, level="INFO")
engine = sys.modules["{engine}"] = types.SimpleNamespace(__file__="{engine}/__init__.py")
for engine.__version__ in {[*measured, f"{measured[0]}+cpu", "99.0", "nightly"]}:
    _announce_once.cache_clear()
    announce("{engine}", [each for each in offered_grafts("{engine}") if each.format == "hermes"])
"""
    lines = run(program)
    assert ["untested" in line for line in lines] == [False] * (len(measured) + 1) + [True, True]
    assert not any("could not be checked" in line for line in lines)


@pytest.mark.parametrize("name", ENGINES)
def test_the_tools_get_a_plugin_s_tool_side_parts(name):
    engine = installed().engines[name]
    assert engine.server.oldest == engine.facts.grafts_from
    assert engine.facts.folder.resolve() == engine.facts_folder


def test_a_test_server_gets_the_tools_only_on_request():
    assert "toolgraft_tools" not in [root.name for root in overlay.code_roots()]
    assert "toolgraft_tools" in [root.name for root in overlay.code_roots(with_tools=True)]


def test_the_runtime_stays_small_enough_to_review():
    files = (ROOT / "registry" / "toolgraft").rglob("*.py")
    texts = (re.sub(r'(?ms)^ *""".*?"""', "", path.read_text("utf-8")) for path in files)
    code = [line for text in texts for line in text.splitlines() if line.strip()[:1] not in "#"]
    assert len(code) <= 8000
