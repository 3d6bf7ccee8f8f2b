# ruff: noqa: E501 (the samples are launches as people write them)
"""`--fix` writes nothing where other servers or programs may depend on the text."""

import errno
import os
import re

import pytest

from launch_support import KIMI, REASONING, SWITCH, TOOL, write
from support import assert_refused

FLAGS = f"{REASONING} kimi_k2 {TOOL} hermes"
QWEN = "Qwen/Qwen2.5-7B-Instruct"
SHARED = {
    "branch that is not taken here": {
        "run.sh": f'if [ "${{Q:-0}}" = 1 ]; then M={QWEN}; else M={KIMI}; fi\nsglang serve $M {FLAGS}'
    },
    "model with a default": {"run.sh": f"N=${{M:-{KIMI}}}\nsglang serve $N {FLAGS}"},
    "model as an argument": {"run.sh": f"f() {{ sglang serve $1 {FLAGS}; }}\nf {KIMI}"},
    "model with an option": {
        "run.sh": f"M={KIMI}\ncase $1 in -m) M=$2 ;; esac\nsglang serve $M {FLAGS}"
    },
    "loop over models": {"run.sh": f"for m in {KIMI} {QWEN}; do sglang serve $m {FLAGS} & done"},
    "array with another use": {
        "run.sh": f'A=({FLAGS})\nsglang serve {KIMI} "${{A[@]}}"\nbench "${{A[@]}}"'
    },
    "anchor": {
        "compose.yaml": f"x-a: &a {{command: sglang serve {KIMI} {FLAGS}}}\nservices: {{a: *a}}"
    },
    "base of a service": {
        "compose.yaml": "services: {a: {extends: {file: base.yaml, service: b}}}",
        "base.yaml": f"services: {{b: {{command: sglang serve {KIMI} {FLAGS}}}}}",
    },
    "config file without the model": {
        "run.sh": f"sglang serve {KIMI} --config all.yaml",
        "all.yaml": "reasoning-parser: kimi_k2\ntool-call-parser: hermes\n",
    },
    "script that units give a model": {
        "a.service": f"[Service]\nEnvironment=M={KIMI}\nExecStart=/bin/sh HERE/start.sh",
        "start.sh": f"sglang serve $M {FLAGS}",
    },
    "template unit": {
        "llm@.service": f"[Service]\nEnvironmentFile=HERE/a.env\nExecStart=/bin/sglang serve $M {FLAGS}",
        "a.env": f"M={KIMI}",
    },
}


def contents(folder):
    return {each.name: each.read_text() for each in folder.iterdir()}


@pytest.mark.parametrize("sample", SHARED)
def test_shared_text_is_left_for_a_person(doctor, tmp_path, sample):
    for name, text in SHARED[sample].items():
        write(tmp_path / name, text.replace("HERE", str(tmp_path)))
    before, result = contents(tmp_path), doctor(next(iter(SHARED[sample])), "--fix")
    assert result.returncode == 2
    assert re.search(f"not fixed, because .*; by hand, set `{TOOL} kimi_k2`", result.stderr)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    "start", ["P=hermes; mkdir $P", "export P=hermes", "Q=hermes; P=$Q; mkdir $Q", ". ./all.env"]
)
def test_only_the_one_use_of_a_shared_variable_changes(doctor, tmp_path, start):
    write(tmp_path / "all.env", "P=hermes")
    text = f"{start}\nsglang serve {KIMI} {REASONING} kimi_k2 {TOOL} "
    assert doctor(write(tmp_path / "run.sh", f"{text}$P"), "--fix").returncode == 0
    assert contents(tmp_path) == {
        "all.env": "P=hermes",
        "run.sh": f"{text}kimi_k2",
        "run.sh.bak": f"{text}$P",
    }


def test_a_misspelt_plugin_flag_is_not_taken_for_the_parser(doctor):
    result = doctor("--command", f"vllm serve {QWEN} {SWITCH} {TOOL}-plugin a.py {TOOL} a", "--fix")
    assert (result.fixes, result.report["edited"]) == (["Write --tool-parser-plugin."], [])


@pytest.mark.parametrize("failing", range(4))
def test_a_full_disk_changes_nothing(doctor, tmp_path, monkeypatch, failing):
    """It fills up at one of the two backups, or at one of the two files."""
    write(tmp_path / "run.sh", f"sglang serve --config a.yaml {TOOL} hermes")
    write(tmp_path / "a.yaml", f"model-path: {KIMI}\nreasoning-parser: kimi\n")
    before, calls = contents(tmp_path), []

    def sync(_):
        calls.append(_)
        if len(calls) == failing + 1:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", sync)
    assert_refused(doctor("run.sh", "--fix"), "No space left", "No file was changed")
    assert contents(tmp_path) == before


@pytest.mark.parametrize("other", ['./other "${A[@]}"', 'vllm serve Kimi-K2-Instruct "${A[@]}"'])
def test_a_flag_that_another_command_uses_is_not_removed(doctor, tmp_path, other):
    text = f'A=({SWITCH} {TOOL} kimi_k2)\nsglang serve Kimi-K2-Instruct "${{A[@]}}"\n{other}\n'
    result = doctor(write(tmp_path / "run.sh", text), "--fix")
    assert f"has other uses; by hand, remove `{SWITCH}`" in result.stderr
    assert (tmp_path / "run.sh").read_text() == text


def test_a_flag_that_an_old_release_still_needs_is_not_removed(doctor):
    command = f"vllm serve {KIMI} --enable-reasoning"
    assert "unknown-flag" not in doctor("--command", command, "--engine", "vllm==0.8.5").codes
    assert "unknown-flag" in doctor("--command", command, "--engine", "vllm==0.13.0").codes
