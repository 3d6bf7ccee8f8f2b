"""Follows the README: its shell lines run as written."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import real_fixes
from patch_support import git
from support import ROOT
from toolgraft_tools.releases import Mirror

BLOCKS = re.findall(r"(?s)```sh\n(.*?)```", (ROOT / "README.md").read_text("utf-8"))
LINES = "".join(BLOCKS).replace("\\\n", "").splitlines()
DEMO, TEST_COMMAND, PATCH, LAUNCH, PROXY, WHICH, COMPARE, MATRIX, *LATER = LINES
OWN_MODEL, DOCTOR, REPAIR, BACKPORT, OWN_PATCH, UPGRADE = LATER

on_vllm = pytest.mark.engine(only="vllm==0.13.0")


@pytest.fixture
def shell(tmp_path):
    def shell(line, folder=tmp_path):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        variables = {**os.environ, "PATH": path, "PYTHONPATH": str(tmp_path / "site-packages")}
        result = subprocess.run(
            ["bash", "-c", line], cwd=folder, env=variables, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    return shell


@pytest.fixture
def engine(environment, tmp_path):
    """The wheel's files, where the shell's Python finds them."""
    for source in environment.site_packages.glob("vllm*"):
        unused = shutil.ignore_patterns("*.so", "__pycache__")
        shutil.copytree(source, tmp_path / "site-packages" / source.name, ignore=unused)
    return tmp_path / "site-packages" / "vllm"


def test_ci_runs_the_test_command():
    assert TEST_COMMAND in (ROOT / ".ci" / "run").read_text().splitlines()


@on_vllm
@pytest.mark.slow
def test_the_demo(release, shell, tmp_path):
    git(tmp_path, "clone", "-q", str(ROOT), "clone")
    table = shell(DEMO, tmp_path / "clone")
    stock, grafted, total = re.search(r"kimi_k2 +(\d+)/\d+ +(\d+)/(\d+)", table).groups()
    assert int(stock) < int(grafted) == int(total)


def test_looking_up_a_model(shell, tmp_path):
    assert "--tool-call-parser graft_kimi_k2" in shell(WHICH)
    assert "Kimi-K2.5" in shell(COMPARE)
    shell(MATRIX)
    assert "Kimi-K2.5" in (tmp_path / "site" / "index.html").read_text("utf-8")


@on_vllm
def test_fixing_a_server(engine, shell, kimi):
    assert "native-call-ids" in shell(PATCH)
    _, _, _, *flags = shlex.split(LAUNCH)
    started_with = Path(f"/proc/{kimi.process.pid}/cmdline").read_text().replace("\0", " ")
    assert " ".join(flags) in started_with


@pytest.mark.slow
@pytest.mark.engine(only="vllm==0.35.0")
def test_a_real_model(release, shell):
    (table,) = re.findall(r"(?s)```text\n(.*?)```", (ROOT / "README.md").read_text("utf-8"))
    assert shell(OWN_MODEL).startswith(table)


def test_the_doctor(shell, tmp_path):
    unit = tmp_path / "kimi.service"
    unit.write_text("[Service]\nExecStart=sglang serve --model-path moonshotai/Kimi-K2.5\n")
    shell(DOCTOR)
    assert re.search(r"--tool-call-parser \w*kimi_k2", unit.read_text())


def test_repair(shell, tmp_path):
    misparsed = {"role": "assistant", "content": "A sum.</think>Four."}
    (tmp_path / "responses.jsonl").write_text(json.dumps(misparsed))
    shell(REPAIR)
    assert json.loads((tmp_path / "fixed.jsonl").read_text())["content"] == "Four."


@on_vllm
def test_backporting_a_fix(engine, shell, tmp_path):
    (tmp_path / "fix.patch").write_text(real_fixes.BILLING_HEADER.diff(Mirror(print)))
    served = engine / "entrypoints" / "anthropic" / "serving_messages.py"
    shell(BACKPORT)
    assert "billing-header" not in served.read_text()
    shell(OWN_PATCH)
    assert "billing-header" in served.read_text()
    assert re.search(r"fix +upstream +vllm==0\.18\.0 has it", shell(UPGRADE))
