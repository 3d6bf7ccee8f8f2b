"""Real fixes on real releases, from the mirror."""

import json
from pathlib import Path

import pytest

import real_fixes
from patch_support import git, run_in_process
from toolgraft._patches.patch import load_patch
from toolgraft._registry import installed
from toolgraft_tools.releases import Mirror

pytestmark = pytest.mark.engine


@pytest.fixture
def backport(tmp_path, capsys, monkeypatch):
    def backport(fix, target, *options):
        source = tmp_path / "fix.diff"
        source.write_text(fix.diff(Mirror(lambda _: None)))
        arguments = source, "--to", target, "--out", tmp_path / "out", "--json", *options
        result = run_in_process(capsys, monkeypatch, "backport", *arguments)
        assert result.returncode < 2, result.stderr
        (report,) = json.loads(result.stdout)["targets"]
        return report

    return backport


@pytest.fixture
def patched(tmp_path):
    """The files of a backported fix, as git and not toolgraft applies it."""

    def patched(report):
        assert (report["status"], report["statically_checked"]) == ("carried", "passed")
        release = installed().release(f"{report['engine']}=={report['version']}")
        paths = load_patch(Path(report["patch"])).paths
        Mirror(print).open(release).export(tmp_path, paths)
        git(tmp_path, "init", "-q")
        git(tmp_path, "apply", report["patch"])
        return {Path(path).name: (tmp_path / path).read_text() for path in paths}

    return patched


def test_a_new_parser_with_its_imports_and_its_entry(backport, patched):
    files = patched(backport(real_fixes.KIMI_REASONER, "vllm==0.13.0"))
    assert '"kimi_k2": (\n        "kimi_k2_reasoning_parser",' in files["__init__.py"]
    imported = "from vllm.entrypoints.openai.protocol import DeltaMessage"
    assert imported in files["kimi_k2_reasoning_parser.py"]


def test_code_from_before_it_had_its_own_method(backport, patched):
    files = patched(backport(real_fixes.BILLING_HEADER, "vllm==0.13.0"))
    guarded = f'billing-header"):\n{" " * 28}continue\n{" " * 24}system_prompt += block.text\n'
    assert guarded in files["serving_messages.py"]


def test_a_flag_that_nothing_reads(backport):
    (warning,) = backport(real_fixes.GLM_FLAG, "vllm==0.19.1")["warnings"]
    assert "reads Glm47MoeModelToolParser.supports_required_and_named" in warning


def test_a_fix_that_would_raise_name_error(backport):
    report = backport(real_fixes.OVERCUT_DETECTOR, "sglang==0.5.9")
    assert (report["applies"], report["status"], report["patch"]) == (True, "refused", None)
    assert {each["name"]: each["since"] for each in report["missing"]} == {
        "MistralDetector": "sglang==0.5.10",
        "Nemotron3Detector": "sglang==0.5.10",
    }


@pytest.mark.slow
def test_native_ids_through_split_files_on_the_real_server(backport, patched):
    report = backport(real_fixes.NATIVE_IDS, "vllm==0.13.0", "--test", "kimi_k2/second-turn")
    assert set(patched(report)) == {"protocol.py", "serving_chat.py", "serving_engine.py"}
    assert report["tested"] == "passed"
    assert "unstreamed" in report["cases"]["mended"]["second-turn"]
