"""Makes vLLM decode a format's markers as the model wrote them."""

from functools import cache
from itertools import groupby
from typing import Any

from toolgraft.adapter import Graft, control_tokens, needs_joined_tokens, needs_special_tokens, wrap


def keep_markers(request: Any, graft: Graft, tokenizer: Any) -> None:
    """`request` may also be a SamplingParams."""
    # Mistral's tokenizer always keeps its markers, and breaks multi-byte text if told to keep all.
    if hasattr(tokenizer, "is_tekken"):
        _keep_think_tags(graft, tokenizer)
    elif needs_special_tokens(graft, tokenizer):
        _clear(request, "skip_special_tokens", "spaces_between_special_tokens")
    elif needs_joined_tokens(graft, tokenizer):
        _clear(request, "spaces_between_special_tokens")


def _clear(request: Any, *settings: str) -> None:
    for setting in settings:
        if hasattr(request, setting):
            setattr(request, setting, False)


@cache
def _keep_think_tags(graft: Graft, tokenizer: Any) -> None:
    """The oldest releases drop these tags from the text, since their parser reads token ids."""
    tags = graft.reasoning.any_tags.markers if graft.role == "reasoning" and graft.reasoning else ()
    tokens = (tag for tag in tags if tag in control_tokens(tokenizer))
    if not (dropped := {tag for tag in tokens if not tokenizer.convert_tokens_to_string([tag])}):
        return

    @wrap(type(tokenizer), "convert_tokens_to_string")
    def join(stock: Any, self: Any, tokens: list[Any]) -> str:
        runs = groupby(tokens, dropped.__contains__)
        return "".join("".join(run) if is_tag else stock(self, list(run)) for is_tag, run in runs)
