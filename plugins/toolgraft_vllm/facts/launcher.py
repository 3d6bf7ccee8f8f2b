"""How vLLM's server is launched."""

from toolgraft.catalog import Bypass, Launcher, ParserNames, PluginLoader
from toolgraft_vllm.scripted import parser_flags


def _command(model: str, parsers: ParserNames) -> list[str]:
    return ["vllm", "serve", model, *parser_flags(parsers)]


LAUNCHER = Launcher(
    command=_command,
    programs=("vllm serve",),
    modules=(
        "vllm.entrypoints.openai.api_server",
        "vllm.entrypoints.launchers.api_server.entry",
        "vllm.entrypoints.cli.main serve",
    ),
    images={r"vllm/vllm-openai(-\w+)?": "vllm serve"},
    tool_switch="--enable-auto-tool-choice",
    config_flag="--config",
    own_parser_flags=("--tool-parser-plugin", "--reasoning-parser-plugin"),
    worker_flags=(
        *("--headless", "--is-prefill-worker", "--mm-encoder-only"),
        *("--tokens-only", "--skip-tokenizer-init"),
    ),
    worker_values={
        "--runner": "pooling",
        "--convert": "embed|classify",
        "--disaggregation-mode": "prefill|encode",  # under Dynamo
        # A MultiConnector has a role for each connector, and a decode stage may also fill a store.
        "--kv-transfer-config": r"(?s)(?!.*\bkv_consumer\b).*\bkv_producer\b.*",
        "--kv-transfer-config.kv-role": "kv_producer",
        "--ec-transfer-config": r"(?s).*\bec_producer\b.*",
        "--ec-transfer-config.ec-role": "ec_producer",
    },
    removed_flags=("--enable-reasoning",),
    telltale_flags=(
        *("--max-model-len", "--gpu-memory-utilization", "--max-num-seqs", "--enforce-eager"),
        *("--max-num-batched-tokens", "--enable-prefix-caching", "--uvicorn-log-level"),
    ),
    synonyms={"--structured-outputs-config.reasoning-parser": "--reasoning-parser"},
    # Every prefix of --reasoning-parser is also a prefix of --reasoning-parser-plugin.
    abbreviations={"--tool-call-parser": "--tool-c", "--enable-auto-tool-choice": "--enable-au"},
    takes_underscores=True,
    automatic_names={"hf": "0.32.0"},
    platforms=(
        r"ray\.serve\.llm",
        r"LLMInferenceService\b",  # KServe
        "servingEngineSpec",  # the production stack's chart
        "modelArtifacts",  # llm-d
        "engine: VLLM",  # KubeAI
    ),
    platform_keys={"enabletool": "--enable-auto-tool-choice"},
    dynamo_formats={"glm47": ("glm45", "glm47"), "harmony": ("gpt_oss",)},
    plugins=PluginLoader(group="vllm.general_plugins", variable="VLLM_PLUGINS"),
    bypasses=(
        Bypass(name="vLLM's Rust frontend", variable="VLLM_USE_RUST_FRONTEND", since="0.22.0"),
        Bypass(name="vLLM's gRPC server", flag="--grpc", since="0.18.0"),
    ),
    native_types=("gpt_oss",),
    native_tokenizers=("mistral",),
)
