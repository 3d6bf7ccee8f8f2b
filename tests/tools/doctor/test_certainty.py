"""An error needs proof. What is only likely is a warning, which `--fix` does not act on."""

import json
import re

import pytest
import yaml

from launch_support import KIMI, REASONING, SWITCH, TOOL, install_toolgraft, venv, write

CODER = "Qwen/Qwen3-Coder-30B-A3B-Instruct"
GRAFTS = f"{SWITCH} {TOOL} graft_kimi_k2 {REASONING} graft_kimi_k2"
HERMES_TEMPLATE = """
    {{ tools | tojson }}
    {% for message in messages %}{{ message.role }}: {{ message.content or "" }}
    {%- for call in message.tool_calls or [] %}<tool_call>
    {"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}
    </tool_call>{% endfor %}
    {% endfor %}{% if add_generation_prompt %}assistant: {% endif %}"""


@pytest.mark.parametrize(
    "arguments",
    [
        f"stepfun-ai/Step3-VL-10B {TOOL} hermes",
        f"acme/Kimi-K2.5-distilled {TOOL} hermes",
        f"/runs/Kimi-K2.5/checkpoint-900 {TOOL} hermes",
        f"/weights --served-model-name kimi-k2.5 {TOOL} hermes",
        f"{CODER} {TOOL} hermes --chat-template /in/the/image.jinja",
        f"{CODER} {TOOL} hermes --tool-parser-plugin own.py",
        f"deepseek-ai/DeepSeek-V3.2-Exp {TOOL} deepseek_v32 --tokenizer-mode deepseek_v32 "
        f"{REASONING} deepseek_v3",
        f"{CODER} {TOOL} qwen3_coder {REASONING} qwen3 --chat-template thinks.jinja",
    ],
)
def test_what_may_be_deliberate_is_a_warning_and_stays(doctor, arguments):
    result = doctor("--command", f"vllm serve {arguments} {SWITCH}", "--fix")
    assert {"wrong-parser", "needless-parser"} & set(result.codes)
    assert (result.returncode, result.errors, result.report["edited"]) == (0, [], [])
    assert re.search("guessed|chat template|parser plugin", result.server["notes"][0])


@pytest.mark.parametrize(
    "arguments",
    [[f"vllm serve /models/{CODER}"], ["vllm serve acme/Qwen3-Coder-tuned", "--model", CODER]],
)
def test_a_copy_of_a_known_model_is_not_a_guess(doctor, arguments):
    command, *options = arguments
    assert doctor("--command", f"{command} {SWITCH} {TOOL} hermes", *options).errors == [
        "wrong-parser"
    ]


def test_a_server_that_cannot_start_is_an_error_whatever_the_model(doctor):
    result = doctor("--command", f"sglang serve acme/Qwen3-Coder-tuned {TOOL} qwen3_xml", "--fix")
    assert (result.errors, result.report["edited"]) == (["other-engine-parser"], [])


def test_a_readable_template_decides(doctor, tmp_path):
    write(tmp_path / "own.jinja", HERMES_TEMPLATE)
    command = f"vllm serve {CODER} --chat-template own.jinja {SWITCH} {TOOL}"
    assert doctor("--command", f"{command} hermes").codes == []
    assert doctor("--command", f"{command} qwen3_coder").fixes == [f"Use `{TOOL} hermes`."]


@pytest.mark.parametrize(
    "command",
    [
        f"sglang serve {KIMI} --nnodes 2 --node-rank 1",
        f"sglang serve {KIMI} --node-rank $RANK",
        f"sglang serve {KIMI} --disaggregation-mode prefill",
        "vllm serve Qwen/Qwen3-8B --runner pooling",
        "vllm serve meta-llama/Llama-3.2-1B-Instruct --tokens-only --port 8200",
        f"vllm serve {KIMI} --skip-tokenizer-init",
        f"vllm serve {KIMI} --mm-encoder-only",
        f"vllm serve {KIMI} --kv-transfer-config.kv_role kv_producer",
        f"vllm serve {KIMI} --ec-transfer-config.ec_role=ec_producer",
        f"sglang serve {CODER} {TOOL} qwen3_coder {TOOL}-config a.json",
        f"python -m dynamo.vllm --model {KIMI} --dyn-tool-call-parser kimi_k2",
        f"vllm serve JetBrains/Mellum2-12B-A2.5B-Instruct {SWITCH} {TOOL} hermes",
        f"vllm serve baidu/ERNIE-5.5-Flash-Preview {SWITCH} {TOOL} ernie5 {REASONING} ernie5",
        f"VLLM_USE_RUST_FRONTEND=1 vllm serve {CODER} {SWITCH} {TOOL} only_in_rust",
        f"vllm serve ibm-granite/granite-3.1-8b-instruct {SWITCH} {TOOL} granite",
        f"sglang serve MiniMaxAI/MiniMax-M2 {TOOL} minimax-m2 {REASONING} minimax-append-think",
        f"source /absent; sglang serve {KIMI} $OPTIONS",
        f'if [ "$1" = k ]; then M={KIMI}; else M={CODER}; fi\n'
        f'if [ "$1" = k ]; then P="kimi_k2 {REASONING} kimi_k2"; else P=qwen3_coder; fi\n'
        f"sglang serve $M {TOOL} $P",
    ],
)
def test_working_launches_have_no_error(doctor, command):
    result = doctor("--command", command)
    assert (result.stderr, result.errors) == ("", [])


def multi_connector(*roles):
    extra = {"connectors": [{"kv_role": role} for role in roles]}
    return {
        "kv_connector": "MultiConnector",
        "kv_role": "kv_both",
        "kv_connector_extra_config": extra,
    }


@pytest.mark.parametrize(
    ("flag", "value", "serves_chat"),
    [
        ("kv-transfer-config", {"kv_connector": "NixlConnector", "kv_role": "kv_producer"}, False),
        ("kv-transfer-config", {"kv_connector": "NixlConnector", "kv_role": "kv_consumer"}, True),
        ("kv-transfer-config", {"kv_connector": "NixlConnector", "kv_role": "kv_both"}, True),
        ("kv-transfer-config", multi_connector("kv_producer", "kv_both"), False),
        ("kv-transfer-config", multi_connector("kv_producer", "kv_consumer"), True),
        ("ec-transfer-config", {"ec_role": "ec_producer"}, False),
        ("ec-transfer-config", {"ec_role": "ec_consumer"}, True),
    ],
)
def test_a_stage_that_only_fills_a_cache(doctor, tmp_path, flag, value, serves_chat):
    config = write(tmp_path / "stage.yaml", yaml.safe_dump({flag: value}))
    for flags in f"--{flag} '{json.dumps(value, indent=1)}'", f"--config {config}":
        result = doctor("--command", f"vllm serve Qwen/Qwen3-0.6B {flags}")
        assert (result.stderr, "missing-parser" in result.errors) == ("", serves_chat)


@pytest.mark.parametrize(
    ("text", "errors"),
    [
        ("#!/bin/sh\r\n{}\n", ["crlf-script"]),
        ("{}\r\n", ["crlf-script"]),
        ("#!/bin/sh\n# pasted\r\n{}\n", []),
    ],
)
def test_windows_line_ends_in_a_script(doctor, tmp_path, text, errors):
    script = write(tmp_path / "run.sh", text.format(f"sglang serve {CODER} {TOOL} qwen3_coder"))
    unit = write(tmp_path / "a.service", f"[Service]\r\nExecStart=/bin/sh {script}\r\n")
    assert doctor(script).errors == doctor(unit).errors == errors


@pytest.mark.parametrize(
    ("options", "severity"),
    [
        ("-e PYTHONPATH=/opt/audit", "error"),
        ("-e PYTHONPATH=/opt/audit:$PYTHONPATH -v ./audit:/opt/audit", "error"),
        ("-v ./written:/opt/x:ro", "error"),
        ("-e PYTHONPATH=/opt/x -v audit:/opt/x", "warning"),
        ("-e PYTHONPATH=/opt/x -v /elsewhere/toolgraft:/opt/x:ro", None),
        ("-e PYTHONPATH=/opt/x:/app -v ./written:/opt/x:ro", None),
    ],
)
def test_a_graft_on_a_stock_image_needs_a_bundle(doctor, tmp_path, options, severity):
    write(tmp_path / "audit/sitecustomize.py", "")
    write(tmp_path / "written/toolgraft-bundle.json", "{}")
    result = doctor("--command", f"docker run {options} vllm/vllm-openai:v0.35.0 {KIMI} {GRAFTS}")
    found = [(f["code"], f["severity"], "toolgraft bundle" in f["fix"]) for f in result.findings]
    assert found == [("not-installed", severity, True)] * bool(severity)


@pytest.mark.parametrize(("path", "errors"), [("/opt/x", []), ("/opt/audit", ["not-installed"])])
def test_an_init_container_that_writes_the_bundle(doctor, tmp_path, path, errors):
    pod = f"""
        kind: Pod
        spec:
          volumes: [{{name: x, emptyDir: {{}}}}]
          initContainers: [{{command: [toolgraft, bundle, /x]}}]
          containers:
            - image: vllm/vllm-openai:v0.35.0
              args: [{KIMI}, {GRAFTS.replace(" ", ", ")}]
              env: [{{name: PYTHONPATH, value: {path}}}]
              volumeMounts: [{{name: x, mountPath: /opt/x}}]
        """
    assert doctor(write(tmp_path / "pod.yaml", pod)).codes == errors


def test_a_bundle_brings_its_patches(doctor, tmp_path):
    venv(tmp_path / "env", "sglang==0.5.9")
    install_toolgraft(tmp_path / "written")
    command = f"PYTHONPATH=written env/bin/sglang serve {KIMI} {GRAFTS.removeprefix(SWITCH)}"
    assert doctor("--command", command).errors == ["missing-patches"]
    write(tmp_path / "written/toolgraft-bundle.json", "{}")
    assert doctor("--command", command).codes == []


@pytest.mark.parametrize(
    ("model", "release", "tool", "reasoning"),
    [
        ("XiaomiMiMo/MiMo-V2-Flash", "vllm==0.19.1", "qwen3_xml", "qwen3"),
        ("Qwen/Qwen3-30B-A3B-Thinking-2507", "vllm==0.16.0", "hermes", "deepseek_r1"),
    ],
)
def test_the_parsers_that_an_earlier_release_needs(doctor, model, release, tool, reasoning):
    command = f"vllm serve {model} {SWITCH} {TOOL} {tool} {REASONING} {reasoning}"
    assert "wrong-parser" not in doctor("--command", command, "--engine", release).codes
