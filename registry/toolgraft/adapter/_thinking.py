"""Tells whether a response starts inside reasoning, from the prompt or else from the model.

Tokenizers are the engine's own, and have the methods of those in `transformers`.
"""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from toolgraft._registry import installed
from toolgraft.adapter._tokenizer import control_tokens, decode_output
from toolgraft.catalog import ModelFamily
from toolgraft.catalog._models import find_family
from toolgraft.grammar import ReasoningDetector, Thinking

_TAIL = 32
"""How many tokens, or characters, are enough to hold a tag at the end of a prompt."""

Prompt = str | Sequence[int]


def thinking_from_prompt(
    detector: ReasoningDetector, tokenizer: Any, prompt: Prompt, continued: bool = False
) -> Thinking:
    """`continued` says that the prompt may end inside the assistant's message."""
    thinking = detector.thinking_after(_tail(tokenizer, prompt, _TAIL))
    if thinking != "auto" or not continued:
        return thinking
    message = _last_message(detector, tokenizer, prompt)
    tags = detector.any_tags
    opened, closed = (max(map(message.rfind, each)) for each in (tags.openers, tags.closers))
    return "auto" if opened == closed else "open" if opened > closed else "off"


def _tail(tokenizer: Any, prompt: Prompt, size: int) -> str:
    if isinstance(prompt, str):
        return prompt[-size:]
    if not getattr(tokenizer, "is_fast", True):
        return decode_output(tokenizer, prompt[-size:])
    return str(tokenizer.decode(list(prompt[-size:]), skip_special_tokens=False))


def _last_message(detector: ReasoningDetector, tokenizer: Any, prompt: Prompt) -> str:
    """The text after the last control token. Earlier tags are a user's or an earlier turn's."""
    size = _TAIL
    while True:
        *earlier, message = _control_tokens(detector, tokenizer).split(
            _tail(tokenizer, prompt, size)
        )
        if earlier or size >= len(prompt):
            return message
        size *= 8


@lru_cache(maxsize=16)
def _control_tokens(detector: ReasoningDetector, tokenizer: Any) -> re.Pattern[str]:
    in_tags = " ".join(detector.any_tags.markers)
    tokens = {*control_tokens(tokenizer), *getattr(tokenizer, "all_special_tokens", ())}
    tokens = {token for token in tokens if token not in in_tags}
    return re.compile("|".join(re.escape(token) for token in tokens if token.strip()) or "(?!)")


def thinking_from_model(
    detector: ReasoningDetector, tokenizer: Any, switches: Mapping[str, Any] | None
) -> Thinking:
    """For when the prompt is not known. `switches` is the request's `chat_template_kwargs`."""
    flags = sorted(item for item in (switches or {}).items() if isinstance(item[1], bool))
    return _probe(detector, tokenizer, tuple(flags))


@lru_cache(maxsize=16)
def may_think(detector: ReasoningDetector, tokenizer: Any) -> bool:
    """Whether the served model ever opens reasoning by itself."""
    family = _family(tokenizer)
    if family and family.thinking == "off" and family.thinking_switch is None:
        return False
    template = str(getattr(tokenizer, "chat_template", None))
    # A model whose prompt is rendered by code has no template, or a placeholder without Jinja.
    return "{" not in template or any(tag in template for tag in detector.any_tags.markers)


@lru_cache(maxsize=64)
def _probe(
    detector: ReasoningDetector, tokenizer: Any, flags: tuple[tuple[str, bool], ...]
) -> Thinking:
    """Render a sample prompt. This also works for a fine-tune whose id matches no family."""
    try:
        prompt = tokenizer.apply_chat_template(
            [{"role": "user", "content": "?"}],
            **{**dict(flags), "tokenize": False, "add_generation_prompt": True},
        )
        return detector.thinking_after(prompt)
    except Exception:  # there is no template, or it raised an error of its own choice
        family = _family(tokenizer)
        if family is None:
            return "auto"
        return "off" if (family.thinking_switch, False) in flags else family.thinking


def _family(tokenizer: Any) -> ModelFamily | None:
    return find_family(str(getattr(tokenizer, "name_or_path", "")), installed().models.values())
