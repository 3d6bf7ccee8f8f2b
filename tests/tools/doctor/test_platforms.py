# ruff: noqa: E501 (the samples are launches as people write them)
"""The same server on many platforms. Each sample is correct once PARSER is `qwen3_coder`."""

import codecs
from textwrap import dedent

import pytest

from launch_support import KIMI, REASONING, SWITCH, TOOL, write
from support import assert_refused

CODER = "Qwen/Qwen3-Coder-30B-A3B-Instruct"
SAMPLES = {
    "ray.yaml": """
        applications:
          - import_path: ray.serve.llm:build_openai_app
            args:
              llm_configs:
                - model_loading_config: {model_id: coder, model_source: CODER}
                  deployment_config: {autoscaling_config: {min_replicas: 1}}
                  engine_kwargs:
                    speculative_config: {model: Qwen/Qwen3-0.6B, max_model_len: 2048}
                    enable_auto_tool_choice: true
                    tool_call_parser: PARSER
        """,
    "lws-in-a-shell.yaml": """
        kind: LeaderWorkerSet
        spec:
          leaderTemplate:
            containers:
              - command: [sh, -c]
                args:
                  - sglang serve CODER --dist-init-addr $(LWS_LEADER_ADDRESS):5000
                    --nnodes $(LWS_GROUP_SIZE) --tool-call-parser PARSER
        """,
    "nomad-variables.json": """
        {"Tasks": [{"Name": "\\ud83d\\ude80", "Env": {"WEIGHTS": "CODER", "TOOLS": "PARSER"}, "Config": {"image": "vllm/vllm-openai",
          "args": ["${WEIGHTS}", "--port", "${NOMAD_PORT_http}", "--enable-auto-tool-choice", "--tool-call-parser=${TOOLS}"]}}]}
        """,
    "ecs-variables.json": """
        {"containerDefinitions": [{"environment": [{"name": "WEIGHTS", "value": "CODER"}],
          "entryPoint": ["sh", "-c"], "command": ["sglang serve $WEIGHTS --tool-call-parser PARSER"]}]}
        """,
    "rayservice.yaml": """
        kind: RayService
        metadata: {name: coder}
        spec:
          serveConfigV2: |
            applications:
              - import_path: ray.serve.llm:build_openai_app
                args:
                  llm_configs:
                    - model_loading_config: {model_id: CODER}
                      engine_kwargs: {enable_auto_tool_choice: true, tool_call_parser: PARSER}
          rayClusterConfig:
            headGroupSpec: {template: {spec: {containers: [{name: head, image: rayproject/ray-llm}]}}}
        """,
    "skypilot.yaml": """
        # Zürich ✓
        envs: {HF_TOKEN: null, WEIGHTS: CODER}
        setup: pip install vllm && vllm serve --help
        run: |
          echo "it's starting"
          vllm serve $WEIGHTS --enable-auto-tool-choice \\
            --tool-call-parser PARSER 2>&1 | tee log
        """,
    "dstack.yml": """
        type: service
        env: [HF_TOKEN, WEIGHTS=CODER]
        commands:
          - pip install sglang
          - python3 -m sglang.launch_server --model-path $WEIGHTS
            --tool-call-parser PARSER
        """,
    "kserve.yaml": """
        kind: InferenceService
        spec:
          predictor:
            model:
              modelFormat: {name: huggingface}
              storageUri: hf://CODER:main
              args: [--model_name=coder, --enable-auto-tool-choice, --tool-call-parser=PARSER]
        """,
    "kserve-llm.yaml": """
        kind: LLMInferenceService
        spec:
          model: {name: coder, uri: "hf://CODER"}
          router: {scheduler: {template: {containers: [{name: main, args: [--pool-name, coder]}]}}}
          template:
            containers:
              - name: main
                env:
                  - name: VLLM_ADDITIONAL_ARGS
                    value: --enable-auto-tool-choice --tool-call-parser PARSER
        """,
    "kserve-command.yaml": """
        kind: LLMInferenceService
        spec:
          model: {uri: "pvc://weights/CODER"}
          template:
            containers:
              - command: [vllm, serve, /mnt/models]
                args: ["--served-model-name={{ .Spec.Model.Name }}", --enable-auto-tool-choice, --tool-call-parser, PARSER]
        """,
    "kubeai.yaml": """
        apiVersion: kubeai.org/v1
        kind: Model
        spec: {url: "hf://CODER", engine: VLLM, args: [--enable-auto-tool-choice, --tool-call-parser=PARSER]}
        """,
    "production-stack.yaml": """
        servingEngineSpec:
          modelSpec:
            - {name: old, enabled: false, modelURL: Qwen/Qwen3-8B}
            - name: coder
              repository: vllm/vllm-openai
              tag: v0.35.0
              modelURL: CODER
              enableTool: true
              vllmConfig: {maxModelLen: 8192, extraArgs: [--tool-call-parser, PARSER]}
        routerSpec: {repository: lmcache/lmstack-router, extraArgs: [--log-stats]}
        """,
    "llm-d.yaml": """
        modelArtifacts: {uri: "hf://CODER", size: 80Gi}
        routing: {modelName: coder, proxy: {image: llm-d-routing-sidecar}}
        decode:
          containers:
            - {name: vllm, image: llm-d-cuda, modelCommand: vllmServe, args: [--enable-auto-tool-choice, --tool-call-parser, PARSER]}
        prefill: {create: false, containers: [{name: vllm, args: [--enforce-eager]}]}
        """,
    "chart-with-keys.yaml": """
        image: {repository: acme/sglang, tag: "7"}
        model: {name: CODER}
        server: {toolCallParser: PARSER, reasoningParser: ""}
        """,
    "chart-with-command.yaml": """
        image:
          repository: vllm/vllm-openai
          command: [vllm, serve, CODER]
          extraArgs: [--enable-auto-tool-choice, --tool-call-parser, PARSER]
        """,
    "chart-in-lower-case.yaml": """
        model: CODER
        vllm:
          extra_args: --enable-auto-tool-choice --tool-call-parser PARSER
        """,
    "dynamo.yaml": """
        kind: DynamoGraphDeployment
        spec:
          services:
            Frontend: {extraPodSpec: {mainContainer: {image: "nvcr.io/nvidia/ai-dynamo/sglang-runtime:1.0.1"}}}
            Worker:
              extraPodSpec:
                mainContainer:
                  image: nvcr.io/nvidia/ai-dynamo/sglang-runtime:1.0.1
                  args: ["python3 -m dynamo.sglang --model-path CODER --dyn-tool-call-parser PARSER"]
        """,
    "leader-worker.yaml": """
        kind: LeaderWorkerSet
        spec:
          leaderWorkerTemplate:
            leaderTemplate: {spec: {containers: [{command: [sglang, serve, --model-path, CODER, --node-rank, $(LWS_WORKER_INDEX), --tool-call-parser, PARSER]}]}}
            workerTemplate: {spec: {containers: [{command: [sglang, serve, --model-path, CODER, --node-rank, $(LWS_WORKER_INDEX)]}]}}
        """,
    "ecs.json": """
        {"containerDefinitions": [{
        \t"image": "vllm\\/vllm-openai:v0.35.0",
        \t"environment": [{"name": "HF_HOME", "value": "/data"}],
        \t"command": ["CODER", "--enable-auto-tool-choice", "--tool-call-parser", "PARSER"]}]}
        """,
    "nomad.json": """
        {"Job": {"TaskGroups": [{"Tasks": [{"Config": {"command": "vllm",
          "args": ["serve", "CODER", "--enable-auto-tool-choice", "--tool-call-parser", "PARSER"]}}]}]}}
        """,
    "sagemaker.json": """
        {"ModelName": "prod", "PrimaryContainer": {"Image": "ecr/vllm:0.15-gpu", "Environment": {
          "SM_VLLM_MODEL": "CODER", "SM_VLLM_ENABLE_AUTO_TOOL_CHOICE": "true", "SM_VLLM_TOOL_CALL_PARSER": "PARSER"}}}
        """,
    "truss.yaml": """
        model_name: coder
        base_image: {image: "lmsysorg/sglang:v0.5.20"}
        docker_server: {start_command: sh -c "sglang serve --model-path CODER --tool-call-parser PARSER"}
        """,
    "ansible.yml": """
        - hosts: gpu
          tasks:
            - community.docker.docker_container:
                image: "vllm/vllm-openai:{{ tag }}"
                command: --model CODER --port {{ port }} --enable-auto-tool-choice --tool-call-parser PARSER
        """,
    "compose.yaml": """
        services:
          ui: {image: acme/ui, environment: {MODEL: CODER, MAX_MODEL_LEN: 8192, URL: "http://vllm"}}
          llm:
            image: runpod/worker-v1-vllm
            environment: [MODEL_NAME=CODER, ENABLE_AUTO_TOOL_CHOICE=true, TOOL_CALL_PARSER=PARSER]
        """,
    "Dockerfile": """
        # syntax=docker/dockerfile:1
        ARG TAG=v0.35.0
        FROM --platform=linux/amd64 vllm/vllm-openai:${TAG} AS base
        RUN <<EOF
        CMD isn't an instruction here
        EOF
        ENV MODEL="CODER" \\
            # a comment
            PORT=8000
        FROM python AS unused
        CMD ["sglang", "serve", "Qwen/Qwen3-8B"]
        FROM base
        ENTRYPOINT vllm serve $MODEL \\
            --enable-auto-tool-choice --tool-call-parser PARSER
        """,
    "llm.containerfile": """
        from lmsysorg/sglang:v0.5.20
        entrypoint ["python3", "-m", "sglang.launch_server"]
        cmd ["--model-path", "CODER", \\
             "--tool-call-parser", "PARSER"]
        """,
}


def filled(sample, parser):
    text = dedent(SAMPLES[sample]).lstrip("\n").replace("CODER", CODER)
    return parser.join(text.replace("_PARSER", "\0").split("PARSER")).replace("\0", "_PARSER")


@pytest.mark.parametrize("sample", SAMPLES)
def test_a_wrong_parser_is_found_and_fixed_in_place(doctor, tmp_path, sample):
    def saved(parser):
        return codecs.BOM_UTF8 + filled(sample, parser).replace("\n", "\r\n").encode()

    right = doctor(write(tmp_path / sample, filled(sample, "qwen3_coder")))
    assert (right.stderr, right.errors) == ("", [])
    assert {server["format"] for server in right.servers} == {"qwen3_xml"}
    assert not {"missing-parser", "missing-switch"} & set(right.codes)
    assert "No server that was read" not in right.stdout

    (tmp_path / sample).write_bytes(saved("hermes"))
    wrong = doctor(sample)
    assert (wrong.returncode, wrong.errors) == (1, ["wrong-parser"])
    doctor(sample, "--fix")
    expected = ["hermes"] if sample == "dynamo.yaml" else ["qwen3_coder", "qwen3_xml"]
    assert (tmp_path / sample).read_bytes() in map(saved, expected)


@pytest.mark.parametrize(
    ("text", "errors"),
    [
        (f"servingEngineSpec: {{modelSpec: [{{modelURL: {CODER}}}]}}", 2),
        (f"kind: LLMInferenceService\nspec: {{model: {{uri: 'hf://{CODER}'}}}}", 2),
        (f"kind: LLMInferenceService\nspec: {{baseRefs: [a], model: {{uri: 'hf://{CODER}'}}}}", 0),
        (
            f"kind: InferenceService\nspec: {{model: {{runtime: vllm, storageUri: 'hf://{CODER}'}}}}",
            0,
        ),
    ],
)
def test_missing_flags_are_errors_only_if_the_platform_adds_none(doctor, tmp_path, text, errors):
    result = doctor(write(tmp_path / "a.yaml", text), "--fix")
    assert (result.codes, len(result.errors)) == (["missing-parser", "missing-switch"], errors)
    assert (tmp_path / "a.yaml").read_text() == text


def test_what_was_not_read_is_named(doctor, tmp_path):
    other = f"b: {{command: [trtllm-serve, {KIMI}, {TOOL}, a]}}\n"
    assert_refused(doctor(write(tmp_path / "a.yaml", other)), "a.yaml:1 has a parser flag")
    result = doctor(write(tmp_path / "a.yaml", f"a: {{run: vllm serve {KIMI}}}\n{other}"))
    assert result.server["notes"][-1].endswith(f"uses the parser at {tmp_path}/a.yaml:2.")


def test_an_engine_that_the_file_does_not_name_is_asked_for(doctor, tmp_path):
    write(tmp_path / "a.yaml", f"llm: {{modelPath: {CODER}, toolCallParser: hermes}}")
    assert_refused(doctor("a.yaml"), "--engine")
    assert doctor("a.yaml", "--engine", "sglang").errors == ["wrong-parser"]


def test_braces_in_a_pod_are_a_mistake_only_for_its_own_variables(doctor, tmp_path):
    pod = f"kind: Pod\ncontainers:\n- command: [sglang, serve, {CODER}, {TOOL}, '${{P}}']\n"
    assert_refused(doctor(write(tmp_path / "a.yaml", pod)), "comes from $P")
    write(tmp_path / "a.yaml", f"{pod}  env: [{{name: P, value: qwen3_coder}}]")
    assert doctor("a.yaml").errors == ["unknown-parser"]


def test_a_rendered_chart_of_600_kb(doctor, tmp_path):
    variables = "".join(f"  - name: SETTING_{n}\n    value: a value\n" for n in range(20))
    other = f"---\nkind: Pod\ncontainers:\n- args: [--config, /etc/app]\n  env:\n{variables}"
    chart = other * (600_000 // len(other)) + f"---\n{filled('rayservice.yaml', 'hermes')}"
    assert doctor(write(tmp_path / "chart.yaml", chart)).errors == ["wrong-parser"]


@pytest.mark.parametrize(
    "lines",
    [
        'WORKDIR /app\nCOPY start.sh .\nCMD ["./start.sh"]',
        'COPY --chmod=755 start.sh /usr/local/bin/\nENTRYPOINT ["start.sh"]',
        "COPY start.sh /usr/bin\nCMD start.sh",
    ],
)
def test_a_dockerfile_that_copies_its_script(doctor, tmp_path, lines):
    write(tmp_path / "start.sh", f'#!/bin/sh\nexec sglang serve "$MODEL" {TOOL} hermes\n')
    text = f"FROM acme\nENV MODEL {CODER}\n{lines}\n"
    assert doctor(write(tmp_path / "Dockerfile", text)).errors == ["wrong-parser"]


@pytest.mark.parametrize("base", ["compose.yaml", "docker-compose.yml"])
@pytest.mark.parametrize("override", ["compose.override.yml", "docker-compose.override.yaml"])
def test_compose_merges_an_override_with_any_suffix(doctor, tmp_path, base, override):
    command = f"{KIMI} {SWITCH} {REASONING} kimi_k2 {TOOL}"
    service = f"image: vllm/vllm-openai, environment: [VLLM_PLUGINS=], command: {command} kimi_k2"
    write(tmp_path / base, f"services: {{llm: {{{service}}}}}")
    write(tmp_path / override, f"services: {{llm: {{command: {command} hermes}}}}")
    for given in (base, override):
        assert (doctor(given).errors, "left-out" in doctor(given).codes) == (["wrong-parser"], True)
    write(tmp_path / override, "services: {llm: {environment: !reset []}}")
    assert (doctor(base).errors, "left-out" in doctor(base).codes) == ([], False)
