"""SGLang with a scripted scheduler. Command line, detokenizer and HTTP are SGLang's own."""

from pathlib import Path

from packaging.version import Version

from toolgraft.catalog import ParserNames, ScriptedServer


def _arguments(model: Path, port: int, parsers: ParserNames) -> list[str]:
    return [
        *("-m", f"{__name__}.launch", "--model-path", str(model)),
        *("--host", "127.0.0.1", "--port", str(port)),
        *("--device", "cpu", "--attention-backend", "torch_native"),
        *("--skip-server-warmup", "--log-level-http", "warning"),
        *(["--tool-call-parser", parsers.tool] if parsers.tool else []),
        *(["--reasoning-parser", parsers.reasoning] if parsers.reasoning else []),
    ]


def _unjudged(format: str, version: Version) -> str | None:
    by_ids = format in ("deepseek_v4", "deepseek_v41") and version >= Version("0.5.23")
    return "SGLang reads it by the token ids of DeepSeek's own tokenizer." if by_ids else None


SERVER = ScriptedServer(
    arguments=_arguments,
    oldest="0.5.6",
    script_field="custom_params",
    # Harmony would otherwise download its vocabulary when a gpt-oss stand-in is served.
    environment={"SGLANG_HOST_IP": "127.0.0.1", "TIKTOKEN_ENCODINGS_BASE": "."},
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
    unjudged=_unjudged,
)
