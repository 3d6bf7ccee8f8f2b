"""What `--fix` keeps of a file, what it prints and proposes, and when it refuses."""

import os

import pytest

from launch_support import KIMI, REASONING, SWITCH, TOOL, venv, write


@pytest.mark.parametrize("encoding", ["utf-16", "latin-1"])
def test_the_encoding_stays(doctor, tmp_path, encoding):
    text = f"# Zürich\nsglang serve {KIMI}\t{TOOL}\tkimi_k2\t{REASONING} kimi"
    (tmp_path / "run.sh").write_bytes(text.encode(encoding))
    doctor("run.sh", "--fix")
    assert (tmp_path / "run.sh").read_bytes() == f"{text}_k2".encode(encoding)


def test_links_permissions_and_earlier_backups_stay(doctor, tmp_path):
    script = write(tmp_path / "real/run.sh", f"sglang serve {KIMI}\n", 0o750)
    earlier = write(tmp_path / "real/run.sh.bak", "earlier")
    (tmp_path / "link.sh").symlink_to(script)
    if os.geteuid() == 0:
        os.chown(script, 1234, 5678)
    before = script.stat()
    (edited,) = doctor("link.sh", "--fix").report["edited"]
    assert (tmp_path / "link.sh").is_symlink()
    assert TOOL in script.read_text()
    assert (earlier.read_text(), edited["backup"]) == ("earlier", f"{earlier}.1")
    for after in (script.stat(), (tmp_path / "real/run.sh.bak.1").stat()):
        assert (after.st_mode, after.st_uid, after.st_gid) == (
            before.st_mode,
            before.st_uid,
            before.st_gid,
        )


def test_a_hard_link_stays_one(doctor, tmp_path):
    (tmp_path / "other").hardlink_to(write(tmp_path / "run.sh", f"sglang serve {KIMI}\n"))
    doctor("run.sh", "--fix")
    assert TOOL in (tmp_path / "other").read_text()


def test_it_shows_the_diff_and_how_to_restart(doctor, tmp_path):
    line = f"ExecStart=/opt/bin/sglang serve {KIMI} {TOOL} kimi_k2"
    write(tmp_path / "llm.service", f"[Service]\n{line}\n")
    lines = doctor("llm.service", "--fix", as_json=False).stdout.splitlines()
    assert {f"-{line}", f"+{line} {REASONING} kimi_k2"} < set(lines)
    assert lines[-1] == "  sudo systemctl daemon-reload && sudo systemctl restart llm.service"


def test_a_fixed_command_is_printed(doctor):
    result = doctor("--command", f"vllm serve {KIMI} {REASONING}", "--fix")
    assert (
        result.report["command"] == f"vllm serve {KIMI} {REASONING} kimi_k2 {SWITCH} {TOOL} kimi_k2"
    )


@pytest.mark.parametrize(
    ("release", "variables", "name"),
    [
        ("vllm==0.35.0", "", "graft_kimi_k2"),
        ("vllm==0.35.0", "VLLM_PLUGINS=lora,toolgraft", "graft_kimi_k2"),
        ("vllm==0.35.0", "VLLM_PLUGINS=", "kimi_k2"),
        ("vllm==0.35.0", "VLLM_PLUGINS=$(cat plugins)", "kimi_k2"),
        ("vllm==0.35.0", "VLLM_USE_RUST_FRONTEND=1", "kimi_k2"),
        ("vllm==0.19.1", "VLLM_USE_RUST_FRONTEND=1", "graft_kimi_k2"),
        ("vllm==0.12.0", "", "kimi_k2"),
        ("sglang==0.5.20", "SGLANG_PLUGINS=", "graft_kimi_k2"),
        ("sglang==0.5.20", "SGLANG_PLUGINS=other", "kimi_k2"),
        ("sglang==0.5.9", "", "kimi_k2"),
    ],
)
def test_grafts_are_proposed_only_where_they_load(doctor, tmp_path, release, variables, name):
    program = venv(tmp_path / "env", release, with_toolgraft=True) / "bin" / release.split("=")[0]
    result = doctor("--command", f"{variables} {program} serve {KIMI}", "--fix")
    assert f"{TOOL} {name}" in result.report["command"]
