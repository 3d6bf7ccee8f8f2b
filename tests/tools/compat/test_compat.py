"""The parts of `compat` that need no engine."""

import json
import os
import signal
import subprocess
import sys
from dataclasses import replace

import pytest

from support import processes_in, wait_for
from toolgraft import ToolCall, UsageError
from toolgraft._patches.known import known_patches
from toolgraft_tools.compat.cases import load_cases, shipped_cases
from toolgraft_tools.compat.judge import Reply, differences
from toolgraft_tools.compat.uv_settings import uv_environment

CALL = {"id": "a", "name": "f", "arguments": {"x": 1, "y": "\u2028"}}
RECORD = {"id": "one", "format": "hermes", "text": "", "expected": {"tool_calls": [CALL]}}
CORRECT = Reply(" ", "", [ToolCall("a", "f", '{"y": "\u2028", "x": 1.0}')], "tool_calls")


def load(folder, *records):
    lines = (json.dumps(record, ensure_ascii=False) + "\r\n" for record in records)
    (folder / "cases").write_bytes("".join(lines).encode("utf-8-sig"))
    return load_cases(folder / "cases")


@pytest.mark.parametrize(
    ("change", "fields"),
    [
        ({}, []),
        ({"content": "x"}, ["content"]),
        ({"reasoning": "x"}, ["reasoning"]),
        ({"finish_reason": "stop"}, ["finish_reason"]),
        ({"error": "HTTP 500"}, ["error"]),
        ({"tool_calls": []}, ["calls"]),
        ({"tool_calls": [replace(CORRECT.tool_calls[0], id="b")]}, ["calls[0].id"]),
        (
            {"tool_calls": [ToolCall("a", "f", '{"x": true, "y": "\u2028"}')]},
            ["calls[0].arguments"],
        ),
        ({"tool_calls": [ToolCall("a", "f", '{"x": 1')]}, ["calls[0].arguments"]),
    ],
)
def test_the_judge(tmp_path, change, fields):
    (case,) = load(tmp_path, RECORD)
    assert [each.field for each in differences(case, replace(CORRECT, **change))] == fields


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"version": 2}, "only version 1"),
        ({"text": None}, "`text` must be a string"),
        ({"thinking": "on"}, "`thinking` must be one of"),
        ({"prior_calls": -1}, "`prior_calls` must be from"),
        ({"expected": {"tool_calls": ["f"]}}, "`name` must be in a JSON object"),
    ],
)
def test_a_bad_case_is_named_by_its_line(tmp_path, change, complaint):
    with pytest.raises(UsageError, match=f"Line 2 .*{complaint}"):
        load(tmp_path, RECORD, {**RECORD, **change})


def test_each_patch_names_cases_that_exist():
    for patch in known_patches():
        # No single chat completion shows these. test_truncation.py and test_patches.py do.
        assert patch.cases or patch.name in ("responses-flush", "tokenizer-race")
        assert set(patch.cases) <= {case.id for case in shipped_cases()}


def test_pip_s_index_is_used_unless_uv_has_its_own(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("UV_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setenv("PIP_INDEX_URL", "http://127.0.0.1:1/simple")
    assert uv_environment()["UV_INDEX_URL"] == "http://127.0.0.1:1/simple"
    monkeypatch.setenv("UV_DEFAULT_INDEX", "http://127.0.0.1:2/simple")
    assert "UV_INDEX_URL" not in uv_environment()


OWNER = """
import os, sys, time
from pathlib import Path
from toolgraft_tools.compat.process import running
folder = Path(sys.argv[1])
stubborn = ["sh", "-c", "trap '' TERM INT; sleep 60 & sleep 60"]
with running(stubborn, folder / "log", os.environ, folder):
    time.sleep(60)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="compat runs only on Linux")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_no_process_outlives_its_owner(tmp_path, number):
    owner = subprocess.Popen([sys.executable, "-c", OWNER, tmp_path], stderr=subprocess.DEVNULL)
    wait_for(lambda: len(processes_in(tmp_path)) >= 3)
    owner.send_signal(number)
    assert owner.wait(30) != 0
    wait_for(lambda: not processes_in(tmp_path))
