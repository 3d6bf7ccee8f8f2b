"""vLLM with a scripted worker. Scheduler, stop checks, detokenizer and HTTP are vLLM's own."""

import os
from pathlib import Path

from packaging.version import Version

from toolgraft.catalog import ParserNames, ScriptedServer, TokenizerRun

_REAL_TOKENIZER = "TOOLGRAFT_SCRIPTED_REAL_TOKENIZER"


def has_real_tokenizer() -> bool:
    """Whether `compat --model` started this server. Only then can it import `toolgraft_tools`."""
    return _REAL_TOKENIZER in os.environ


def _arguments(model: Path, port: int, parsers: ParserNames) -> list[str]:
    return [
        *("-m", "vllm.entrypoints.cli.main", "serve", str(model)),
        *("--host", "127.0.0.1", "--port", str(port)),
        *("--enforce-eager", "--no-enable-prefix-caching", "--disable-uvicorn-access-log"),
        # The worker returns tokens at every step, so a prompt must fit in one.
        *("--no-enable-chunked-prefill", "--max-num-batched-tokens", str(2**17)),
        *("--middleware", f"{__name__}.reconfigure.Reconfigure"),
        *(
            ["--enable-auto-tool-choice", "--tool-call-parser", parsers.tool]
            if parsers.tool
            else []
        ),
        *(["--reasoning-parser", parsers.reasoning] if parsers.reasoning else []),
    ]


def _tokenizer_arguments(folder: Path) -> list[str]:
    # Newer releases find Mistral's own tokenizer by the names of the weights, which are not here.
    is_mistral = any(any(folder.glob(name)) for name in ("tekken.json", "tokenizer.model.v*"))
    return ["--tokenizer", str(folder), *(["--tokenizer-mode", "mistral"] if is_mistral else [])]


def _unjudged(format: str, version: Version) -> str | None:
    by_ids = format in ("gpt_oss", "hunyuan_a13b")
    return "vLLM reads it by the token ids of the model's own tokenizer." if by_ids else None


_STAY_LOCAL = {
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "VLLM_LOOPBACK_IP": "127.0.0.1",
    # For gpt-oss, vLLM would otherwise download Harmony's vocabulary.
    "TIKTOKEN_ENCODINGS_BASE": "no-such-folder",
}

SERVER = ScriptedServer(
    arguments=_arguments,
    oldest="0.13.0",
    script_field="vllm_xargs",
    # A script cannot follow a tool grammar, and vLLM would abort it before any parser ran.
    environment={**_STAY_LOCAL, "VLLM_ENFORCE_STRICT_TOOL_CALLING": "0"},
    on_tokenizer=TokenizerRun(
        arguments=_tokenizer_arguments,
        trust_argument="--trust-remote-code",
        environment={**_STAY_LOCAL, _REAL_TOKENIZER: "1"},
    ),
    entry_points={"vllm.platform_plugins": f"{__name__}:platform_class"},
    leave_out=(
        *("torch*", "flash*", "nvidia-*", "nvtx", "pynv*", "cuda-*", "xformers", "*-kernels"),
        *("tilelang", "tokenspeed-*", "apache-tvm-ffi", "fastsafetensors", "instanttensor"),
        *("numba", "ray"),
    ),
    block=("triton",),
    prompt_tokens=("<|turn>", "<|tool_response>", "<|assistant|>"),
    unjudged=_unjudged,
    # The second is a token that Olmo 3's parser needs and the stand-in lacks.
    stand_in_errors=("must be an instance of MistralTokenizer", "'Ġ</'"),
)


def platform_class() -> str:
    return f"{__name__}.platform.ScriptedPlatform"
