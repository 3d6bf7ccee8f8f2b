"""The plugin in a vendor's own run of pytest."""

import re
import sys

import pytest

from support import cli, install_plugin
from toolgraft.testing import format_tests

SUITE = "from toolgraft.testing import format_tests\nTestIt = format_tests({!r})\n"
LOADED = ("-p", "pytest_toolgraft")


def run_pytest(folder, *arguments, **variables):
    """With no other plugin, since those take seconds to load. `folder` is on the path."""
    program = sys.executable, "-m", "pytest", "-q", "-W", "error"
    variables["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = 1
    return cli(*arguments, cwd=folder, program=program, **variables)


def make_absent(folder, *packages):
    (folder / "absent.py").write_text(f"import sys\nsys.modules |= dict.fromkeys({packages})")
    return "-p", "absent"


def test_pytest_finds_the_plugin(pytestconfig):
    assert pytestconfig.pluginmanager.get_plugin("toolgraft").__name__ == "pytest_toolgraft"


def test_another_project_imports_nothing_of_toolgraft(tmp_path):
    (tmp_path / "test_it.py").write_text(
        "import sys\ndef test_it():\n"
        "    assert [name for name in sys.modules if 'toolgraft' in name] == ['pytest_toolgraft']"
    )
    result = run_pytest(tmp_path, *LOADED)
    assert result.returncode == 0, result.stdout


def test_a_plugin_that_failed_to_load_and_missing_extras(tmp_path):
    install_plugin(tmp_path, "vendor", "import not_installed")
    for format in ("vendor", "kimi"):
        (tmp_path / f"test_{format}.py").write_text(SUITE.format(format))
    absent = make_absent(tmp_path, "hypothesis", "openai", "uv")
    output = run_pytest(tmp_path, *absent, *LOADED, "--continue-on-collection-errors").stdout
    cause = "\nThe plugin vendor failed to load: ModuleNotFoundError: No module named"
    assert re.search(f"Unknown format 'vendor'.*{cause}", output)
    assert re.search(f"test_every_plugin_loads _+{cause}", output)
    assert "needs hypothesis; install toolgraft with its `testing` extra" in output
    assert re.search(r"^2 failed, \d passed, 1 error", output, re.MULTILINE)  # and none skipped
    assert "_suite.py" not in output


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["hermez"], r"did you mean hermes.*\n.*entry point in the group `toolgraft`"),
        ([], "Give the name of each format"),
        ([["hermes"]], "Give the name of each format"),
    ],
)
def test_what_is_no_installed_format(arguments, words):
    with pytest.raises(pytest.fail.Exception, match=words):
        format_tests(*arguments)


@pytest.mark.parametrize(
    ("value", "absent", "words"),
    [("vllm", (), "'vllm' has no valid version"), ("vllm==0.35.0", ("uv",), "needs uv; in the")],
)
def test_the_option_is_refused(tmp_path, value, absent, words):
    absent = make_absent(tmp_path, *absent)
    result = run_pytest(tmp_path, *absent, *LOADED, "--toolgraft-engine", value)
    assert result.returncode == pytest.ExitCode.USAGE_ERROR
    assert words in result.stderr
    assert "Traceback" not in result.stderr


NO_WHEEL = """
import toolgraft
from toolgraft.catalog import Engine, ScriptedServer

@toolgraft.hookimpl
def toolgraft_engines():
    server = ScriptedServer(arguments=None, oldest="1", script_field="script")
    yield Engine(name="unpublished", tested=("1",), server=server)
"""


def test_an_engine_that_cannot_start_fails_the_run(tmp_path):
    install_plugin(tmp_path, "vendor", NO_WHEEL)
    (tmp_path / "test_it.py").write_text(SUITE.format("kimi"))
    arguments = *LOADED, "--toolgraft-engine", "unpublished==1", "-k", "real_server"
    result = run_pytest(tmp_path, *arguments, TOOLGRAFT_CACHE=tmp_path / "cache", UV_OFFLINE=1)
    assert result.returncode == pytest.ExitCode.TESTS_FAILED
    assert "unpublished==1: building its environment" in result.stdout
    assert "has no wheel of unpublished==1" in result.stdout
