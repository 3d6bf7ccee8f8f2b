"""Follows docs/add-a-format.md: its shell blocks run as written, and print what it shows."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import pytest
from uv import find_uv_bin

from support import ROOT
from toolgraft_tools.compat.uv_settings import uv_environment

PAGE = (ROOT / "docs" / "add-a-format.md").read_text(encoding="utf-8")
STEPS = dict(re.findall(r"```sh\n(.*?)```\n(?:\n```text\n(.*?)```)?", PAGE, re.DOTALL))
"""Each shell block, and the excerpt of its output that follows it."""
INSTALL, *LATER = STEPS
(WITH_PYTEST,) = (step for step in LATER if "--toolgraft-engine" in step)
(WITH_COMPAT,) = (step for step in LATER if "toolgraft compat" in step)
WITHOUT_SERVER = [step for step in LATER if step not in (WITH_PYTEST, WITH_COMPAT)]


def lines_of(text):
    return [" ".join(line.split()) for line in text.splitlines()]


class Shell:
    """The reader's terminal, after the first step."""

    def __init__(self, folder):
        (folder / "toolgraft").symlink_to(ROOT)
        # uv does pip's job in a fraction of the time.
        pip = f'pip() {{ {shlex.quote(find_uv_bin())} pip "$@"; }}\n'
        self.variables = uv_environment() | {"PWD": str(folder)}
        self.variables.pop("PYTHONPATH", None)
        state = self._run(pip + INSTALL + "env -0", status=0)
        self.variables = dict(each.split("=", 1) for each in state.split("\0") if each)
        assert self.variables["VIRTUAL_ENV"].startswith(str(folder))

    def follow(self, step, status):
        lines = lines_of(self._run(step, status))
        assert [line for line in lines_of(STEPS[step]) if line not in lines] == [], lines
        return lines

    def _run(self, script, status):
        result = subprocess.run(
            ["bash", "-e", "-o", "pipefail", "-c", script],
            cwd=self.variables["PWD"],
            env=self.variables,
            capture_output=True,
            text=True,
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result.stdout


@pytest.fixture(scope="session")
def shell(tmp_path_factory):
    return Shell(tmp_path_factory.mktemp("tutorial"))


@pytest.fixture
def wrong_case(shell):
    """One more case, which must be the only one to fail. It costs no second server."""
    path = Path(shell.variables["PWD"], "toolgraft_acme", "cases.jsonl")
    original = path.read_text()
    case = {"id": "wrong", "format": "acme", "text": "Hi.", "expected": {"content": "\x1b"}}
    path.write_text(original + json.dumps(case))
    yield
    path.write_text(original)


def test_the_page_quotes_the_example():
    files = [each for each in (ROOT / "docs" / "example-plugin").rglob("*") if each.is_file()]
    texts = [each.read_text() for each in files if each.suffix in (".py", ".toml", ".jsonl")]
    quotes = re.findall(r"```(?:python|toml|json)\n(.*?)```", PAGE, re.DOTALL)
    assert len(quotes) == 4
    assert [quote for quote in quotes if not any(quote in text for text in texts)] == []


@pytest.mark.engine
@pytest.mark.parametrize("step", WITHOUT_SERVER, ids=lambda step: "-".join(step.split()[:2]))
def test_a_step_that_needs_no_server(shell, step):
    assert shell.follow(step, status=int("toolgraft doctor" in step))


@pytest.mark.engine(only="sglang==1.0.1")
@pytest.mark.slow
def test_pytest_on_a_real_server(release, shell, wrong_case):
    assert str(release) in WITH_PYTEST
    lines = shell.follow(WITH_PYTEST, status=1)
    assert lines[-1].startswith("1 failed,")
    failures = [line for line in lines if line.startswith("The case ")]
    assert failures == ["The case wrong fails (unstreamed, step-1, step-3, step-all)"]
    assert 'content: expected "\\u001b", actual "Hi."' in lines


@pytest.mark.engine(only="vllm==0.35.0")
@pytest.mark.slow
def test_compat_on_a_real_server(release, shell, wrong_case):
    assert str(release) in WITH_COMPAT
    lines = shell.follow(WITH_COMPAT, status=1)
    failure = lines.index("toolgraft fails wrong (unstreamed, step-1, step-3, step-all)")
    assert lines[failure + 1 : failure + 3] == ['content: expected "\\u001b"', 'actual "Hi."']
    assert f"{release} acme - 14/15 none" in lines
