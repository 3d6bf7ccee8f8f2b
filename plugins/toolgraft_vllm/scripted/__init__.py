"""vLLM with a scripted worker. Scheduler, stop checks, detokenizer and HTTP are vLLM's own."""

import os
import re
from pathlib import Path

from packaging.version import Version

from toolgraft.catalog import (
    ParserNames,
    RealTokens,
    ReleasedConstant,
    ScriptedServer,
    TokenizerRun,
)
from toolgraft_vllm.scripted.tekken import TEKKEN

_REAL_TOKENIZER = "TOOLGRAFT_SCRIPTED_REAL_TOKENIZER"
_HARMONY_VARIABLE = "TIKTOKEN_ENCODINGS_BASE"
_HARMONY_FOLDER = Path(os.environ.get(_HARMONY_VARIABLE, "no-such-folder")).absolute()

# Within a message, the model spells a marker in plain tokens, and it stops at `<|call|>`.
_MARKER_IN_MESSAGE = re.compile(r"<\|message\|>(?:(?!<\|).)*<\|(?!end\|><\|start\|>)", re.DOTALL)


def has_real_tokenizer() -> bool:
    """Whether `compat --model` started this server. Only then can it import `toolgraft_tools`."""
    return _REAL_TOKENIZER in os.environ


def parser_flags(parsers: ParserNames) -> list[str]:
    tool = ["--enable-auto-tool-choice", "--tool-call-parser", parsers.tool] if parsers.tool else []
    return [*tool, *(["--reasoning-parser", parsers.reasoning] if parsers.reasoning else [])]


def _arguments(model: Path, port: int, parsers: ParserNames) -> list[str]:
    return [
        *("-m", "vllm.entrypoints.cli.main", "serve", str(model)),
        *("--host", "127.0.0.1", "--port", str(port)),
        *("--enforce-eager", "--no-enable-prefix-caching", "--disable-uvicorn-access-log"),
        # The worker returns tokens at every step, so a prompt must fit in one.
        *("--no-enable-chunked-prefill", "--max-num-batched-tokens", str(2**17)),
        *("--middleware", f"{__name__}.reconfigure.Reconfigure"),
        *parser_flags(parsers),
    ]


def rust_arguments(model: Path, port: int, control_port: int) -> list[str]:
    _, _, *command = _arguments(model, port, ParserNames())
    del command[command.index("--middleware") : command.index("--middleware") + 2]
    return ["-m", f"{__name__}.rust_frontend", str(control_port), *command]


def _tokenizer_arguments(folder: Path) -> list[str]:
    # Newer releases find Mistral's own tokenizer by the names of the weights, which are not here.
    is_mistral = any(any(folder.glob(name)) for name in ("tekken.json", "tokenizer.model.v*"))
    return ["--tokenizer", str(folder), *(["--tokenizer-mode", "mistral"] if is_mistral else [])]


def _unjudged(format: str, version: Version) -> str | None:
    if format == "gpt_oss" and not (_HARMONY_FOLDER / "o200k_base.tiktoken").is_file():
        return f"Harmony needs o200k_base.tiktoken, in the folder that {_HARMONY_VARIABLE} names."
    return None


def _as_decoded(format: str, text: str, version: Version) -> str | None:
    if format == "gpt_oss":
        text = text.removesuffix("<|end|>")  # the stop token closes the last message
        return None if _MARKER_IN_MESSAGE.search(text) else text
    if format == "internlm":
        return text.replace("<|action_start|> <|plugin|>", "<|action_start|><|plugin|>")
    if format == "granite" and version < Version("0.31"):  # it strips this special token
        return text.replace("<|tool_call|>", "")
    if format == "gigachat3" and version < Version("0.19"):  # and these, with their line breaks
        return re.sub(r"<\|message_sep\|>\n\n|<\|role_sep\|>\n", "", text)
    if format != "mistral" or "[TOOL_CALLS]" not in text:
        return text
    # The tokenizer decides which syntax vLLM expects. Before 0.20, it takes ours for an old one.
    is_old_syntax = re.search(r"\[TOOL_CALLS\] ?\[", text) is not None
    return text if is_old_syntax == (version < Version("0.20")) else None


_STAY_LOCAL = {
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "VLLM_LOOPBACK_IP": "127.0.0.1",
    # For gpt-oss, vLLM would otherwise download Harmony's vocabulary.
    _HARMONY_VARIABLE: str(_HARMONY_FOLDER),
}
_HARMONY = {
    "return": 2,
    "constrain": 3,
    "channel": 5,
    "start": 6,
    "end": 7,
    "message": 8,
    "call": 12,
}
_HUNYUAN = {"<": 27, ">": 29, "\n": 198, ">\n": 397, "</": 524, "ink": 771, ">\n\n": 1363}
_REAL_TOKENS = {
    "gpt_oss": RealTokens(
        ids={f"<|{name}|>": 200_000 + number for name, number in _HARMONY.items()}, end="<|return|>"
    ),
    "hunyuan_a13b": RealTokens(ids={**_HUNYUAN, "answer": 9399, "<th": 14023, "think": 27963}),
}
# SGLang ships the checkpoint's own, which vLLM has only in its tests.
_BEAM_RULES = ReleasedConstant(
    release="sglang==1.0.1", path="python/sglang/srt/parser/beam.py", name="BEAM_RESPONSE_TEMPLATE"
)

SERVER = ScriptedServer(
    arguments=_arguments,
    oldest="0.13.0",
    script_field="vllm_xargs",
    # A script cannot follow a tool grammar, and vLLM would abort it before any parser ran.
    environment={
        **_STAY_LOCAL,
        "VLLM_ENFORCE_STRICT_TOOL_CALLING": "0",
        "VLLM_BEAM_ALWAYS_CONSTRAIN_OUTPUT": "0",
    },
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
    add=("cohere-melody",),  # Cohere's stock parsers import it
    block=("triton",),
    prompt_tokens=(
        "<|turn>",
        "<|tool_response>",
        "<|assistant|>",
        "<assistant>",
        "<|end_of_msg|>",
        "Ġ</",
    ),
    split_markers={"olmo3": ("</think>",)},
    real_tokens=_REAL_TOKENS,
    unjudged=_unjudged,
    as_decoded=_as_decoded,
    stand_in_errors=("must be an instance of MistralTokenizer", "requires `response_template`"),
    own_tokenizers={"mistral": TEKKEN},
    tokenizer_configs={"beam": {"response_template": _BEAM_RULES}},
)


def platform_class() -> str:
    return f"{__name__}.platform.ScriptedPlatform"
