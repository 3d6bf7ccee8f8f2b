# ruff: noqa: E501 (the samples are launches as people write them)
"""Each sample marks what `--fix` takes out as «this», and what it puts in as ⟦this⟧."""

import codecs
import re
from textwrap import dedent

import pytest

from launch_support import write

SAMPLES = {
    "unit with continuations and comments": {
        "llm.service": r"""
            [Unit]
            Description=100%% Kimi
            [Service]
            Environment="NOTE=two words" PORT=30000
            ExecStartPre=/bin/echo python -m sglang.launch_server
            ExecStart=-/opt/venv/bin/python -u -m sglang.launch_server \
                --model-path '/models/Kimi-K2.5' \
            # --tool-call-parser kimi_k2 \
                ; eight cards
                --port ${PORT}⟦ \
                --tool-call-parser kimi_k2 \
                --reasoning-parser kimi_k2⟧
            Restart=always
            """
    },
    "unit with a file of variables": {
        "llm.service": """
            [Service]
            Environment=PARSER=kimi_k2
            EnvironmentFile=-/absent
            EnvironmentFile=HERE/llm.env
            ExecStart=/opt/bin/vllm serve ${MODEL} $FLAGS --reasoning-parser=${PARSER} $UNSET
            """,
        "llm.env": """
            # MODEL=Qwen/Qwen3-8B
            MODEL="moonshotai/Kimi-K2.6"
            PARSER=«kimi»⟦kimi_k2⟧
            FLAGS='--enable-auto-tool-choice --tool-call-parser «hermes»⟦kimi_k2⟧'
            """,
    },
    "drop-ins in order": {
        "llm.service": "[Service]\nExecStart=/opt/bin/vllm serve Qwen/Qwen3-8B\n",
        "llm.service.d/20-model.conf": """
            [Service]
            ExecStart=
            ExecStart=/opt/bin/sglang serve --model-path=Kimi-K2.6 --reasoning-parser=«kimi»⟦kimi_k2 --tool-call-parser=kimi_k2⟧
            """,
        "llm.service.d/10-old.conf": "[Service]\nExecStart=\nExecStart=/opt/bin/vllm serve old\n",
    },
    "unit that runs bash -c": {
        "llm.service": """
            [Service]
            ExecStart=/bin/bash -lc 'source /opt/venv/bin/activate && exec sglang serve --model-path Kimi-K2.5 --port $$PORT⟦ --tool-call-parser kimi_k2 --reasoning-parser kimi_k2⟧ >> /var/log/llm 2>&1'
            """
    },
    "unit that runs a script": {
        "llm.service": "[Service]\nEnvironment=PORT=80\nExecStart=HERE/start.sh\n",
        "start.sh": """
            #!/bin/sh
            exec sglang serve --model-path Kimi-K2.5 --port "$PORT"⟦ --tool-call-parser kimi_k2 --reasoning-parser kimi_k2⟧ "$@"
            """,
    },
    "script with defaults and redirections": {
        "run.sh": r"""
            #!/usr/bin/env bash
            set -euo pipefail
            MODEL="moonshotai/Kimi-K2.6"  # it's the new one
            : "${PARSER:=«kimi»⟦kimi_k2⟧}"
            [ -z "$HF_TOKEN" ] && { echo "set HF_TOKEN" >&2; exit 1; }
            cat <<-EOF
            vllm serve "unbalanced
            EOF
            echo vllm serve other
            CUDA_VISIBLE_DEVICES=0,1 nohup numactl -N 0 vllm serve "$MODEL" \
              --reasoning_parser "$PARSER" \
              --tensor-parallel-size $((2 * 4)) `# eight cards` \
              --port "$(cat port)"⟦ \
              --enable-auto-tool-choice \
              --tool-call-parser kimi_k2⟧ \
              > "log-$(date +%s)" 2>&1 &
            """
    },
    "script with an array": {
        "run.sh": """
            ARGS=(
              --model-path moonshotai/Kimi-K2.5
              --tp 8  # cards
              --tool-call-parser «hermes»⟦kimi_k2⟧
            )
            main() { exec python3 -m sglang.launch_server "${ARGS[@]}"⟦ --reasoning-parser kimi_k2⟧ "$@"; }
            main "$@"
            """
    },
    "variable with another use": {
        "run.sh": """
            NAME=kimi
            sglang serve Kimi-K2.6 --served-model-name $NAME --tool-call-parser kimi_k2 --reasoning-parser «"$NAME"»⟦kimi_k2⟧
            """
    },
    "variable that also names the log": {
        "run.sh": """
            NAME=kimi
            sglang serve Kimi-K2.6 --tool-call-parser kimi_k2 --reasoning-parser=«${NAME}»⟦kimi_k2⟧ > $NAME.log
            """
    },
    "arms of a case": {
        "run.sh": """
            case "$1" in
              kimi|k2) M=Kimi-K2.6; T=kimi_k2; R=«kimi»⟦kimi_k2⟧ ;;
              qwen) M=Qwen/Qwen3-8B; T=«mistral»⟦qwen⟧; R=qwen3 ;;
              *) echo usage; exit 1 ;;
            esac
            sglang serve --model-path $M --tool-call-parser $T --reasoning-parser $R
            """
    },
    "script with options of its own": {
        "run.sh": """
            MODEL=moonshotai/Kimi-K2.5
            while [[ $# -gt 0 ]]; do
              case $1 in -p|--port) PORT=$2; shift 2 ;; *) EXTRA+=("$1"); shift ;; esac
            done
            args=(--port 80)
            if [ -z "$FAST" ]; then args+=(--disable-cuda-graph); fi
            sglang serve "$MODEL"⟦ --tool-call-parser kimi_k2 --reasoning-parser kimi_k2⟧ "${args[@]}" ${KEY:+--api-key "$KEY"} "${EXTRA[@]}"
            """
    },
    "flags to remove": {
        "run.sh": r"""
            sglang serve Qwen/Qwen3-Coder-30B-A3B-Instruct \
              «--enable-auto-tool-choice \
              »--tool-call-parser qwen3_coder« \
              --reasoning-parser "qwen3"»
            wait
            """
    },
    "a removed flag before the model": {
        "run.sh": """
            set -e
            vllm serve« --enable-reasoning» Kimi-K2-Instruct --enable-auto-tool-choice --tool-call-parser kimi_k2
            """
    },
    "flags to remove from an array": {
        "run.sh": """
            ARGS=(
              «--reasoning-parser kimi_k2
              »--tool-call-parser qwen3_coder« --enable-auto-tool-choice»
            )
            sglang serve Qwen/Qwen3-Coder-30B-A3B-Instruct "${ARGS[@]}"
            """
    },
    "flags to remove from YAML": {
        "compose.yaml": """
            services:
              a:
                command: [sglang, serve, Kimi-K2-Instruct«, "--enable-auto-tool-choice"», --tool-call-parser, kimi_k2]
              b:
                command:
                  - sglang
                  - serve
                  - Qwen/Qwen3-Coder-30B-A3B-Instruct
                  «- --reasoning-parser
                  - qwen3
                  »- --tool-call-parser=qwen3_coder
            """
    },
    "a key to remove from a config": {
        "llm.yaml": """
            model-path: Qwen/Qwen3-Coder-30B-A3B-Instruct
            «reasoning-parser: qwen3
            »tool-call-parser: qwen3_coder
            tp-size: 8
            """
    },
    "command in a string": {
        "run.sh": """
            CMD="sglang serve --model-path Kimi-K2.5 «--tool_call_parser»⟦--tool-call-parser⟧ kimi_k2 --reasoning-parser kimi_k2"
            tmux new -d -s llm "$CMD"
            """
    },
    "last word from a variable": {
        "run.sh": """
            export $(grep -v '^#' .env | xargs)
            sglang serve Kimi-K2.5 --port $PORT⟦ --tool-call-parser kimi_k2 --reasoning-parser kimi_k2⟧
            ID=$(bash -c "sglang serve $MODEL --port $PORT⟦ --tool-call-parser qwen --reasoning-parser qwen3⟧")
            """,
        ".env": 'PORT="8000"\nMODEL=Qwen/Qwen3-8B\n',
    },
    "Compose that ends in a default": {
        "compose.yaml": """
            services:
              llm:
                image: vllm/vllm-openai
                command: vllm serve Kimi-K2-Instruct --port ${PORT:-8000}⟦ --enable-auto-tool-choice --tool-call-parser kimi_k2⟧
            """
    },
    "docker run": {
        "run.sh": r"""
            sudo docker run -d --rm --gpus all -e HF_TOKEN -p 8000:8000 --ipc=host \
                vllm/vllm-openai:v0.35.0 \
                --model moonshotai/Kimi-K2.5 --tool-call-parser kimi_k2 «--no-enable-auto-tool-choice»⟦--enable-auto-tool-choice --reasoning-parser kimi_k2⟧
            """
    },
    "Compose with a folded command": {
        "compose.yaml": """
            x-common: &common
              image: vllm/vllm-openai:${TAG:-v0.35.0}
            services:
              db: {image: postgres, command: postgres -c fsync=off}
              llm:
                <<: *common
                command: >-  # the entrypoint is the server
                  --model ${MODEL}
                  --tool-call-parser «hermes»⟦kimi_k2
                  --enable-auto-tool-choice
                  --reasoning-parser kimi_k2⟧
                ports: ["8000:8000"]
            """,
        ".env": "MODEL=moonshotai/Kimi-K2.5 # the big one\n",
    },
    "Compose with a flow list": {
        "compose.yaml": """
            services:
              llm:
                image: lmsysorg/sglang:v0.5.20-cu129
                entrypoint: python3 -m sglang.launch_server
                command: ["--model-path", "Kimi-K2.5", "--tp", "8"⟦, "--tool-call-parser", "kimi_k2", "--reasoning-parser", "kimi_k2"⟧]
            """
    },
    "Compose with escaped quotes": {
        "compose.yaml": r"""
            services:
              llm:
                image: acme/llm
                command: "sh -c \"sglang serve --model-path Kimi-K2.6 --reasoning-parser '«kimi»⟦kimi_k2⟧' --port $$PORT⟦ --tool-call-parser kimi_k2⟧\""
            """
    },
    "Kubernetes with a block list": {
        "llm.yaml": """
            kind: Service
            metadata: {name: llm}
            ---
            kind: Deployment
            metadata: {name: llm}
            spec:
              template:
                spec:
                  containers:
                  - name: server
                    image: vllm/vllm-openai:v0.35.0
                    env:
                    - {name: MODEL, value: moonshotai/Kimi-K2.5}
                    args:
                    - $(MODEL)
                    - "--tool-call-parser« »⟦=⟧kimi_k2"
                    - "--port"
                    - "8000"  # as in the Service⟦
                    - "--enable-auto-tool-choice"
                    - "--reasoning-parser"
                    - "kimi_k2"⟧
                    ports: []
            """
    },
    "Kubernetes with a script": {
        "llm.yaml": r"""
            kind: Pod
            metadata: {name: llm}
            spec:
              containers:
                - name: server
                  image: lmsysorg/sglang:v0.5.20
                  command: [/bin/bash, -c]
                  args:
                    - |
                      ulimit -l unlimited
                      python3 -m sglang.launch_server \
                        --model-path /models/Kimi-K2.5 \
                        --host $(hostname -i)⟦ \
                        --tool-call-parser kimi_k2 \
                        --reasoning-parser kimi_k2⟧
            """
    },
    "Kubernetes with a ConfigMap": {
        "llm.yaml": """
            kind: ConfigMap
            metadata: {name: flags}
            data:
              llm.yaml: |
                model: moonshotai/Kimi-K2.6
                reasoning-parser: «kimi»⟦kimi_k2
                enable-auto-tool-choice: true
                tool-call-parser: kimi_k2⟧
            ---
            kind: Pod
            metadata: {name: llm}
            spec:
              volumes: [{name: v, configMap: {name: flags}}]
              containers:
                - name: server
                  command: [vllm, serve, --config, /etc/llm/llm.yaml]
                  volumeMounts: [{name: v, mountPath: /etc/llm}]
            """
    },
    "config under the command line": {
        "run.sh": "#!/bin/sh\nvllm serve --reasoning-parser «kimi»⟦kimi_k2⟧ --config llm.yaml\n",
        "llm.yaml": """
            model: moonshotai/Kimi-K2.6
            reasoning_parser: outranked
            tool_call_parser: '«hermes»⟦kimi_k2⟧'  # for now
            enable_auto_tool_choice: «false»⟦true⟧
            """,
    },
    "config on its own": {
        "llm.yaml": """
            model-path: moonshotai/Kimi-K2.5
            tp-size: 8  # cards⟦
            tool-call-parser: kimi_k2
            reasoning-parser: kimi_k2⟧
            """
    },
}
SAVED = {
    "as it is": lambda text: text.encode(),
    "on Windows": lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").rstrip().encode(),
}


def sides(text, folder):
    text = dedent(text).lstrip("\n").replace("HERE", str(folder))
    return re.sub("⟦[^⟧]*⟧|[«»]", "", text), re.sub("«[^»]*»|[⟦⟧]", "", text)


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("sample", SAMPLES)
def test_only_the_flags_change_and_only_once(doctor, tmp_path, sample, saved):
    files = {
        tmp_path / name: [SAVED[saved](side) for side in sides(text, tmp_path)]
        for name, text in SAMPLES[sample].items()
    }
    for path, (old, _) in files.items():
        write(path, "").write_bytes(old)
    launch = next(iter(files))
    first, second = doctor(launch, "--fix"), doctor(launch, "--fix")
    left = (
        {"crlf-script"}
        if saved == "on Windows" and any(p.suffix == ".sh" for p in files)
        else set()
    )
    assert (first.stderr, first.returncode, set(first.errors)) == ("", len(left), left)
    assert (second.returncode, second.report["edited"]) == (len(left), [])
    for path, (old, new) in files.items():
        assert path.read_bytes().decode() == new.decode()
        backups = [each.read_bytes() for each in path.parent.glob(f"{path.name}.bak*")]
        assert backups == [old] * (old != new)
