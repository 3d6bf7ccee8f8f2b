import json

import pytest

from support import assert_refused, cli, install_plugin
from wire import FORMATS

PLUGIN = """
import toolgraft
from toolgraft.grammar import JsonObject, Tags, ToolCallDetector

@toolgraft.hookimpl
def toolgraft_tool_call_detectors():
    yield ToolCallDetector(format={name!r}, call=Tags("[[", "]]"), body=JsonObject())
"""


def test_a_third_party_format_is_like_a_built_in_one(tmp_path):
    install_plugin(tmp_path, "vendor", PLUGIN.format(name="brackets"))
    result = cli("parse", "--format", "brackets", stdin=b'[[{"name": "f"}]]', PYTHONPATH=tmp_path)
    assert json.loads(result.stdout)["tool_calls"][0]["function"]["name"] == "f"
    formats = json.loads(cli("list", "--json", PYTHONPATH=tmp_path).stdout)["formats"]
    assert next(each for each in formats if each["name"] == "brackets") == {
        "name": "brackets",
        "parser_name": "graft_brackets",
        "detectors": ["tool_calls"],
        "plugins": ["vendor"],
    }


def test_two_plugins_cannot_claim_one_name(tmp_path):
    install_plugin(tmp_path, "vendor", PLUGIN.format(name="hermes"))
    assert_refused(cli("list", PYTHONPATH=tmp_path), "toolgraft_formats and vendor", "'hermes'")


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        ("import not_installed", "not_installed"),
        (PLUGIN.format(name="a") + "    raise OSError('no disk')", "no disk"),
        (PLUGIN.format(name="a") + "    yield 'b'", "not a ToolCallDetector"),
        (PLUGIN.format(name="Not a name"), "Not a name"),
        (PLUGIN.format(name="a").replace("_detectors", "_detector"), "unknown hook"),
    ],
)
def test_a_broken_plugin_is_reported_and_the_rest_work(tmp_path, source, problem):
    install_plugin(tmp_path, "vendor", source)
    result = cli("list", "--json", PYTHONPATH=tmp_path)
    listing = json.loads(result.stdout)
    assert [format["name"] for format in listing["formats"]] == list(FORMATS)
    assert problem in listing["broken_plugins"][0]["error"]
    assert "vendor failed to load" in result.stderr
