"""The stand-in's words as a Tekken tokenizer, which Mistral's reasoning parser requires to 0.26."""

import base64
import json
import sys
from collections.abc import Sequence
from pathlib import Path

from toolgraft.catalog import OwnTokenizer

_CONTROL_TOKENS = (
    *("<unk>", "<s>", "</s>", "[INST]", "[/INST]", "[AVAILABLE_TOOLS]", "[/AVAILABLE_TOOLS]"),
    *("[TOOL_RESULTS]", "[/TOOL_RESULTS]", "[TOOL_CALLS]", "[IMG]", "<pad>", "[IMG_BREAK]"),
    *("[IMG_END]", "[PREFIX]", "[MIDDLE]", "[SUFFIX]", "[SYSTEM_PROMPT]", "[/SYSTEM_PROMPT]"),
    *("[TOOL_CONTENT]", "[ARGS]", "[CALL_ID]", "[THINK]", "[/THINK]"),
)
_ANY_OUTPUT = f"start: (TEXT | <[3-{len(_CONTROL_TOKENS) - 1}]>)*\nTEXT: /(?s:.)/"


def _write(folder: Path, words: Sequence[bytes]) -> None:
    content = {
        "config": {
            "version": "v13",  # the first with tokens for thinking
            "pattern": r"\S+|\s",
            "num_vocab_tokens": len(words),
            "default_vocab_size": len(_CONTROL_TOKENS) + len(words),
            "default_num_special_tokens": len(_CONTROL_TOKENS),
        },
        "special_tokens": [
            {"rank": rank, "token_str": token, "is_control": True}
            for rank, token in enumerate(_CONTROL_TOKENS)
        ],
        "vocab": [
            {"rank": rank, "token_bytes": base64.b64encode(word).decode(), "token_str": None}
            for rank, word in enumerate(words)
        ],
    }
    (folder / "tekken.json").write_text(json.dumps(content))


def allow_any_output() -> None:
    """For a server on this tokenizer. From 0.20, its tool grammar has no switch."""
    if module := sys.modules.get("mistral_common.guidance.grammar_factory"):
        module.GrammarFactory.get_lark_from_jinja = lambda *_, **__: _ANY_OUTPUT


TEKKEN = OwnTokenizer(
    control_tokens=_CONTROL_TOKENS,
    end="</s>",
    write=_write,
    arguments=("--tokenizer-mode", "mistral"),
)
