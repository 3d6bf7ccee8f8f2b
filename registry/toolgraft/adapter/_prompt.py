"""How reasoning starts for a request, from its prompt or else from the served model.

Tokenizers are the engine's own, with the methods of those in `transformers`.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from toolgraft._registry import installed
from toolgraft.catalog import ModelFamily
from toolgraft.catalog._models import find_family
from toolgraft.grammar import ReasoningDetector, Thinking

_TAIL_TOKENS = 16

Prompt = str | Sequence[int]


def thinking_from_prompt(
    detector: ReasoningDetector, tokenizer: Any, prompt: Prompt, continued: bool = False
) -> Thinking:
    """`continued` says that the prompt ends inside the assistant's message."""
    if not isinstance(prompt, str):
        tail = prompt if continued else prompt[-_TAIL_TOKENS:]
        prompt = str(tokenizer.decode(list(tail), skip_special_tokens=False))
    if continued:
        return (
            "open"
            if prompt.rfind(detector.tags.open) > prompt.rfind(detector.tags.close)
            else "off"
        )
    return detector.thinking_after(prompt)


def thinking_from_model(
    detector: ReasoningDetector, tokenizer: Any, switches: Mapping[str, Any] | None
) -> Thinking:
    """For where the engine hides the prompt. `switches` is the request's `chat_template_kwargs`."""
    flags = sorted(item for item in (switches or {}).items() if isinstance(item[1], bool))
    return _probe(detector, tokenizer, tuple(flags))


@lru_cache(maxsize=16)
def may_think(detector: ReasoningDetector, tokenizer: Any) -> bool:
    """Whether the served model ever opens reasoning by itself."""
    if family := _family(tokenizer):
        return family.thinking != "off" or family.thinking_switch is not None
    template = getattr(tokenizer, "chat_template", None)
    return template is None or any(tag in str(template) for tag in detector.tags)


@lru_cache(maxsize=64)
def _probe(
    detector: ReasoningDetector, tokenizer: Any, flags: tuple[tuple[str, bool], ...]
) -> Thinking:
    """The chat template knows best, also for a fine-tune whose id says nothing."""
    try:
        prompt = tokenizer.apply_chat_template(
            [{"role": "user", "content": "?"}],
            **{**dict(flags), "tokenize": False, "add_generation_prompt": True},
        )
        return detector.thinking_after(prompt)
    except Exception:  # no template, or one that raises what it likes
        family = _family(tokenizer)
        if family is None:
            return "auto"
        return "off" if (family.thinking_switch, False) in flags else family.thinking


def _family(tokenizer: Any) -> ModelFamily | None:
    return find_family(str(getattr(tokenizer, "name_or_path", "")), installed().models.values())
