"""SGLang with a scripted scheduler. Command line, detokenizer and HTTP are SGLang's own."""

import os
from pathlib import Path

from packaging.version import Version

from toolgraft.catalog import ParserNames, RealTokens, ScriptedServer, TokenizerRun

_REAL_TOKENIZER = "TOOLGRAFT_SCRIPTED_REAL_TOKENIZER"


def has_real_tokenizer() -> bool:
    """Whether `compat --model` started this server. Only then can it import `toolgraft_tools`."""
    return _REAL_TOKENIZER in os.environ


def _arguments(model: Path, port: int, parsers: ParserNames) -> list[str]:
    return [
        *("-m", f"{__name__}.launch", "--model-path", str(model)),
        *("--host", "127.0.0.1", "--port", str(port)),
        *("--device", "cpu", "--attention-backend", "torch_native"),
        *("--skip-server-warmup", "--enable-metrics", "--log-level-http", "warning"),
        *(["--tool-call-parser", parsers.tool] if parsers.tool else []),
        *(["--reasoning-parser", parsers.reasoning] if parsers.reasoning else []),
    ]


def _tokenizer_arguments(folder: Path) -> list[str]:
    return [
        *("--tokenizer-path", str(folder), "--load-format", "dummy"),
        *("--max-total-tokens", str(2**15), "--chunked-prefill-size", "-1"),
        *("--mem-fraction-static", "0.9", "--max-running-requests", "4"),
        *("--disable-overlap-schedule", "--disable-radix-cache", "--sleep-on-idle"),
    ]


def _as_decoded(format: str, text: str, version: Version) -> str:
    if format == "internlm":
        return text.replace("<|action_start|><|plugin|>", "<|action_start|> <|plugin|>")
    # SGLang keeps the stop token after a call of gpt-oss, which it knows by its real id.
    ends_in_call = "to=" in text.rpartition("<|start|>")[2] and text.rstrip().endswith("}")
    return text + "<|call|>" if format == "gpt_oss" and ends_in_call else text


# Harmony would otherwise download its vocabulary when gpt-oss is served.
_STAY_LOCAL = {"SGLANG_HOST_IP": "127.0.0.1", "TIKTOKEN_ENCODINGS_BASE": "."}

SERVER = ScriptedServer(
    arguments=_arguments,
    oldest="0.5.6",
    script_field="custom_params",
    environment=_STAY_LOCAL,
    on_tokenizer=TokenizerRun(
        arguments=_tokenizer_arguments,
        trust_argument="--trust-remote-code",
        environment={
            **_STAY_LOCAL,
            "SGLANG_USE_CPU_ENGINE": "1",
            "TORCHDYNAMO_DISABLE": "1",
            _REAL_TOKENIZER: "1",
        },
    ),
    prompt_tokens=(
        *("<｜begin▁of▁sentence｜>", "<｜end▁of▁sentence｜>", "<｜latest_reminder｜>", "｜DSML｜"),
        *("<｜System｜>", "<｜User｜>", "<｜Assistant｜>", "<｜deepseek_image｜>"),
        *(f"<｜{end}{name}｜>" for name in ("box", "point", "polygon", "ref") for end in ("", "/")),
    ),
    leave_out=(
        *("torch*", "flash*", "nvidia-*", "nvshmem*", "cuda-*", "sgl-*", "*kernel*", "tilelang"),
        *("apache-tvm-ffi", "numba", "timm", "datasets", "modelscope", "tml-renderers"),
        *("decord*", "outlines", "py-spy"),
    ),
    # DeepSeek's own build of its prompt encoder stands in for `sgl-deepseek-recipe`.
    add=("deepseek-recipe==0.2.0", "dill", "httpx", "jsonschema", "triton"),
    real_tokens=dict.fromkeys(("deepseek_v4", "deepseek_v41"), RealTokens(ids={"｜DSML｜": None})),
    as_decoded=_as_decoded,
)
