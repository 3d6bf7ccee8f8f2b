"""Launch files and Python environments for the doctor to read."""

import json
import os
from textwrap import dedent

import pytest

from patch_support import run_in_process

KIMI = "moonshotai/Kimi-K2.5"
TOOL, REASONING, SWITCH = "--tool-call-parser", "--reasoning-parser", "--enable-auto-tool-choice"
GROUPS = ("vllm.general_plugins", "sglang.srt.plugins")


def write(path, text, mode=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(dedent(text).lstrip("\n").encode())
    if mode:
        path.chmod(mode)
    return path


def install(site, name, version, entry_points=""):
    write(site / name / "__init__.py", "")
    write(site / f"{name}-{version}.dist-info/METADATA", f"Name: {name}\nVersion: {version}\n")
    write(site / f"{name}-{version}.dist-info/entry_points.txt", entry_points)


def install_toolgraft(site):
    groups = "".join(f"[{group}]\ntoolgraft = inject:inject\n" for group in GROUPS)
    install(site, "toolgraft", "0.1.0", f"{groups}[toolgraft]\nformats = toolgraft_formats\n")


def venv(folder, release, with_toolgraft=False):
    """The files of a virtual environment. Running its Python would leave a file `ran` in it."""
    name, _, version = release.partition("==")
    site = folder / "lib/python3.12/site-packages"
    write(folder / "pyvenv.cfg", "home = /usr/bin\nversion = 3.12.3\n")
    write(folder / "bin/python", f"#!/bin/sh\ntouch {folder}/ran\n", 0o755)
    write(folder / "bin" / name, f"#!{folder}/bin/python\n", 0o755)
    install(site, name, version)
    if with_toolgraft:
        install_toolgraft(site)
    return folder


@pytest.fixture
def doctor(capsys, monkeypatch, tmp_path):
    """Runs the command in an empty folder, with a bare environment."""
    monkeypatch.chdir(tmp_path)
    for name in set(os.environ) - {"PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))

    def run(*arguments, as_json=True):
        result = run_in_process(capsys, monkeypatch, "doctor", *arguments, *["--json"] * as_json)
        if as_json and result.stdout:
            result.report = json.loads(result.stdout)
            result.servers = result.report["servers"]
            result.server = next(iter(result.servers), None)
            result.findings = [each for server in result.servers for each in server["findings"]]
            result.errors = [f["code"] for f in result.findings if f["severity"] == "error"]
            result.fixes = [f["fix"] for f in result.findings if f["severity"] == "error"]
            result.codes = [each["code"] for each in result.findings]
        return result

    return run
