"""What a served model's tokenizer says of markers.

A tokenizer is the engine's own: fast or slow from `transformers`, or a wrapper of Tekken or
SentencePiece. Only methods that all of these have are used.
"""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any


@lru_cache(maxsize=16)
def control_tokens(tokenizer: Any) -> Mapping[str, int]:
    """The tokens that were put beside the learnt vocabulary, special or not, with their ids."""
    special = zip(tokenizer.all_special_tokens, tokenizer.all_special_ids, strict=False)
    tokens = {**dict(special), **_added_vocabulary(tokenizer)}
    return {token: number for token, number in tokens.items() if token.strip()}


def _added_vocabulary(tokenizer: Any) -> Mapping[str, int]:
    try:
        return dict(tokenizer.get_added_vocab())
    except (AttributeError, NotImplementedError):  # Tekken has only special tokens
        return {}


def encode_output(tokenizer: Any, text: str) -> list[int]:
    """The ids with which a model writes this text in the middle of a turn.

    A tokenizer's own `encode` is for prompts. Tekken's spells a marker out letter by letter, and
    SentencePiece's puts a space first.
    """
    control, ids = control_tokens(tokenizer), list[int]()
    for number, part in enumerate(_control_pattern(tokenizer).split(text)):
        if number % 2:
            ids.append(control[part])
        elif part:
            ids += _encode_plain(tokenizer, part)
    return ids


def _encode_plain(tokenizer: Any, text: str) -> list[int]:
    lead = _lead(tokenizer)
    ids = list(tokenizer.encode("\n" * bool(lead) + text, add_special_tokens=False))
    return ids[len(lead) :]


@lru_cache(maxsize=16)
def _lead(tokenizer: Any) -> list[int]:
    """The ids of a line break, if a space comes before it. Text after it then gets no space."""
    ids = list(tokenizer.encode("\n", add_special_tokens=False))
    return ids if len(ids) > 1 else []


@lru_cache(maxsize=16)
def _control_pattern(tokenizer: Any) -> re.Pattern[str]:
    longest_first = sorted(control_tokens(tokenizer), key=len, reverse=True)
    return re.compile(f"({'|'.join(map(re.escape, longest_first)) or '(?!)'})")
