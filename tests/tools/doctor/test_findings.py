import json
import shlex

import pytest

from launch_support import KIMI, REASONING, SWITCH, TOOL, venv, write
from toolgraft._registry import installed
from toolgraft_tools.doctor.launch.target import Target
from toolgraft_tools.doctor.launch_report import check_launches
from toolgraft_tools.identify import of_catalogue
from toolgraft_tools.matrix.verdicts import verdict

VLLM = f"vllm serve {KIMI} {SWITCH}"
NEMO = "mistralai/Mistral-Nemo-Instruct-2407"
GRAFTS = f"{TOOL} graft_kimi_k2 {REASONING} graft_kimi_k2"


def test_kimi_k2_5_under_systemd_with_no_parser_flags(doctor, tmp_path):
    python = venv(tmp_path / "env", "sglang==0.5.9") / "bin/python"
    config = {"model_type": "kimi_k25", "architectures": ["KimiK25ForConditionalGeneration"]}
    write(tmp_path / "weights/config.json", json.dumps(config))
    unit = write(
        tmp_path / "kimi.service",
        f"[Service]\nExecStart={python} -m sglang.launch_server --model-path {tmp_path}/weights\n",
    )
    result = doctor(unit)
    assert (result.returncode, result.server["version"]) == (1, "0.5.9")
    assert result.fixes == [f"Add `{TOOL} kimi_k2`.", f"Add `{REASONING} kimi_k2`."]
    assert "raw markers in content" in result.findings[0]["effect"]
    assert "</think>" in result.findings[1]["effect"]
    assert doctor(unit, "--fix").returncode == 0
    assert doctor(unit).errors == []


@pytest.mark.parametrize(
    ("launch", "release", "code", "reason"),
    [
        ("sglang serve", "sglang==0.5.9", "wrong-parser", "parses the format kimi, but"),
        (f"vllm serve {SWITCH}", "vllm==0.35.0", "other-engine-parser", "it belongs to sglang"),
    ],
)
def test_kimi_or_kimi_k2_for_k2_6(doctor, launch, release, code, reason):
    command = f"{launch} --model moonshotai/Kimi-K2.6 {TOOL} kimi_k2 {REASONING} kimi"
    wrong = doctor("--command", command, "--engine", release)
    assert (wrong.errors, wrong.fixes) == ([code], [f"Use `{REASONING} kimi_k2`."])
    assert reason in wrong.findings[0]["problem"]
    assert doctor("--command", f"{command}_k2", "--engine", release).errors == []


@pytest.mark.parametrize(
    ("command", "version", "errors"),
    [
        (f"vllm serve {KIMI} {TOOL} kimi_k2 {REASONING} kimi_k2", "0.35.0", ["missing-switch"]),
        (f"{VLLM} {REASONING} kimi_k2", "0.35.0", ["missing-parser"]),
        (f"{VLLM} {TOOL} hermes {REASONING} kimi_k2", "0.35.0", ["wrong-parser"]),
        (f"{VLLM} {TOOL} hermes {TOOL}=kimi_k2 {REASONING} kimi_k2", "0.35.0", []),
        (f"{VLLM} {TOOL} kimi2 {REASONING} graft_kimi2", "0.35.0", ["unknown-parser"] * 2),
        (f"{VLLM} {TOOL} graft_hermes {REASONING} graft_kimi_k2", "0.35.0", ["wrong-parser"]),
        (f"{VLLM} --tool-parser-plugin a.py {TOOL} own {REASONING} kimi_k2", "0.35.0", []),
        (
            f"vllm serve {KIMI} --enable_auto --tool-call kimi_k2 --reasoning_parser=kimi_k2",
            "0.35.0",
            [],
        ),
        (f"{VLLM} {TOOL} kimi_k2 --reasoning kimi_k2", "0.35.0", ["misspelt-flag"]),
        (f"{VLLM} --tool-parser kimi_k2 {REASONING} kimi_k2", "0.35.0", ["misspelt-flag"]),
        (f"{VLLM} {GRAFTS} --enable-reasoning", "0.35.0", ["unknown-flag"]),
        (f"{VLLM} {GRAFTS}", "0.13.0", ["architecture-not-listed"]),
        (f"TOOLGRAFT_OVERRIDE=kimi2 {VLLM} {GRAFTS}", "0.35.0", ["unknown-override"]),
        (f"vllm serve {KIMI} --headless", "0.35.0", []),
        (f"vllm serve Qwen/Qwen3-Coder-30B-A3B-Instruct {SWITCH} {TOOL} qwen3_xml", "0.35.0", []),
        (f"vllm serve openai/gpt-oss-20b {SWITCH} {TOOL} openai", "0.35.0", []),
        (f"vllm serve openai/gpt-oss-20b {SWITCH} {TOOL} graft_gpt_oss", "0.35.0", ["not-served"]),
        (f"sglang serve --model-p {KIMI} --tool-call kimi_k2 --reasoning kimi_k2", "0.5.9", []),
        (f"sglang serve {KIMI} {TOOL} auto {REASONING} auto", "0.5.20", []),
        (
            f"sglang serve {KIMI} {TOOL} auto {REASONING} kimi_k2",
            "0.5.9",
            ["parser-not-in-release"],
        ),
        (f"sglang serve {KIMI} {GRAFTS} {SWITCH}", "0.5.20", ["unknown-flag"]),
        (f"sglang serve {KIMI} {GRAFTS} --grpc-mode", "0.5.20", ["passed-by"]),
    ],
)
def test_errors_in_flags(doctor, command, version, errors):
    engine = "vllm" if "vllm" in command else "sglang"
    assert doctor("--command", command, "--engine", f"{engine}=={version}").errors == errors


@pytest.mark.parametrize(
    ("model", "release", "is_listed"),
    [
        ("Qwen/Qwen4-35B-A3B", "sglang==1.0.1", True),
        ("Qwen/Qwen4-35B-A3B", "vllm==0.35.0", False),
        ("meituan-longcat/LongCat-Flash-Lite", "sglang==0.5.9", False),
        ("meituan-longcat/LongCat-Flash-Lite", "sglang==0.5.10", True),
        ("meituan-longcat/LongCat-Flash-Lite", "sglang==1.0.1", True),
        ("tencent/Hy4-flash", "sglang==1.0.1", True),
        ("tencent/Hy4-flash", "vllm==0.34.0", False),
        ("tencent/Hy4-flash", "vllm==0.35.0", True),
    ],
)
def test_an_architecture_that_an_engine_renames(doctor, model, release, is_listed):
    result = doctor("--command", f"{release.partition('=')[0]} serve {model}", "--engine", release)
    assert ("architecture-not-listed" not in result.codes) is is_listed


@pytest.mark.parametrize(
    ("arguments", "may_accept", "may_refuse"),
    [
        (KIMI, False, True),
        ("openai/gpt-oss-20b", True, False),
        (f"openai/gpt-oss-20b {TOOL} openai", True, False),
        (f"{NEMO} --tokenizer-mode mistral", True, False),
        (f"{NEMO} --tokenizer_mode hf", False, True),
        (NEMO, True, True),
    ],
)
def test_what_requests_with_tools_get_without_the_switch(doctor, arguments, may_accept, may_refuse):
    result = doctor("--command", f"vllm serve {arguments}", "--engine", "vllm==0.35.0")
    effects = [each["effect"] for each in result.findings if "tool" in each["problem"]]
    said = {("are accepted" in effect, "HTTP 400" in effect) for effect in effects}
    assert said == {(may_accept, may_refuse)}


def test_a_name_that_comes_with_a_later_release(doctor):
    command = f"vllm serve zai-org/GLM-4.7 {SWITCH} {TOOL} glm47 {REASONING} glm45"
    (finding, *_) = doctor("--command", command, "--engine", "vllm==0.13.0").findings
    assert finding["code"] == "parser-not-in-release"
    assert "it was added in 0.14.0" in finding["problem"]
    assert f"{TOOL} graft_glm47" in finding["fix"]


@pytest.mark.parametrize(
    ("release", "is_installed", "variables", "code", "fix"),
    [
        ("vllm==0.35.0", False, "", "not-installed", "env/bin/python -m pip install"),
        ("vllm==0.35.0", True, "VLLM_PLUGINS=lora", "left-out", "to lora,toolgraft."),
        ("vllm==0.35.0", True, "VLLM_PLUGINS='a, toolgraft'", "left-out", "to a,toolgraft."),
        (
            "vllm==0.35.0",
            True,
            "VLLM_USE_RUST_FRONTEND=1",
            "passed-by",
            "toolgraft proxy --upstream",
        ),
        ("sglang==1.0.1", True, "SGLANG_PLUGINS=a", "left-out", "SGLANG_PLUGINS to a,toolgraft"),
        ("sglang==1.0.1", True, "SGLANG_RUST_SERVER=true", "passed-by", "Unset SGLANG_RUST"),
        ("sglang==0.5.9", True, "", "missing-patches", "toolgraft patch apply --python"),
    ],
)
def test_what_keeps_a_graft_out(doctor, tmp_path, release, is_installed, variables, code, fix):
    venv(tmp_path / "env", release, is_installed)
    launch = VLLM if "vllm" in release else f"sglang serve {KIMI}"
    result = doctor("--command", f"{variables} env/bin/{launch} {GRAFTS}")
    assert result.errors == [code]
    assert fix in result.fixes[0]


def test_a_correct_launch_has_no_finding(doctor, tmp_path):
    venv(tmp_path / "env", "vllm==0.35.0", with_toolgraft=True)
    result = doctor("--command", f"env/bin/{VLLM} {GRAFTS}")
    assert (result.returncode, result.findings, result.server["notes"]) == (0, [], [])


def test_measured_bugs_are_fixed_by_a_graft_or_an_override(doctor, tmp_path):
    venv(tmp_path / "env", "vllm==0.15.1", with_toolgraft=True)
    launch = f"env/bin/vllm serve moonshotai/Kimi-K2-Thinking {SWITCH}"
    command = f"{launch} {TOOL} kimi_k2 {REASONING} kimi_k2"
    result = doctor("--command", command)
    assert (result.returncode, result.codes) == (1, ["measured-faults", "missing-patches"])
    assert "loses calls" in result.findings[0]["effect"]
    assert "native-call-ids" in result.findings[1]["problem"]
    assert doctor("--command", command, "--fix").report["command"] == f"{launch} {GRAFTS}"
    assert doctor("--command", f"TOOLGRAFT_OVERRIDE=all {command}").codes == ["missing-patches"]


def test_an_official_image_has_no_toolgraft_unless_the_launch_installs_it(doctor):
    run = "docker run --entrypoint sh vllm/vllm-openai:v0.35.0 -c"
    assert doctor("--command", f"{run} '{VLLM} {GRAFTS}'").errors == ["not-installed"]
    assert doctor("--command", f"{run} 'pip install /wheel && {VLLM} {GRAFTS}'").errors == []


def test_a_config_file_after_an_equals_sign_is_ignored_by_the_engine(doctor, tmp_path):
    write(tmp_path / "llm.yaml", "tool-call-parser: kimi_k2\nreasoning-parser: kimi_k2\n")
    assert doctor("--command", f"{VLLM} --config llm.yaml").errors == []
    assert doctor("--command", f"{VLLM} --config=llm.yaml").errors == ["config-ignored"]


def test_an_unknown_model_is_a_finding_until_it_is_named(doctor):
    command = f"sglang serve /data/checkpoint-900 {TOOL} kimi_k2 {REASONING} kimi_k2"
    assert doctor("--command", command).codes == ["unknown-model"]
    assert doctor("--command", command, "--model", KIMI).codes == []
    assert doctor("--command", f"{command} --served-model-name kimi-k2.5").codes == []


@pytest.mark.parametrize("name", ["vllm==0.35.0", "sglang==0.5.9"])
def test_the_launches_that_the_catalogue_gives_have_no_mistakes(doctor, name):
    release, checked = installed().release(name), 0
    for family in (each for each in installed().models.values() if each.models):
        judged = verdict(of_catalogue(family, family.models[0]), release)
        for side in filter(None, (judged.stock, judged.toolgraft)):
            words = release.engine.facts.launcher.command(family.models[0].id, side.parsers)
            (server,) = check_launches(
                Target(command=shlex.join(words)), release.version, None, False
            ).servers
            codes = {
                each.code
                for each in server.findings
                if each.fix.startswith(("Add", "Use", "Remove"))
            }
            assert (words, codes) == (words, set())
            checked += 1
    assert checked > 100


def test_a_recipe_that_has_no_reasoning_parser(doctor):
    command = f"vllm serve ByteDance-Seed/Seed-OSS-36B-Instruct {SWITCH} {TOOL} seed_oss"
    without = doctor("--command", command, "--engine", "vllm==0.19.1")
    assert without.errors == []
    assert without.findings[0]["fix"].startswith(
        "The engine's recipe for this model's tool calls has no"
    )
    added = doctor("--command", f"{command} {REASONING} seed_oss", "--engine", "vllm==0.19.1")
    assert "Its stock parsers were measured without a reasoning parser." in added.server["notes"]
