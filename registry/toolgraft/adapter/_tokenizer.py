"""How the served model's tokenizer encodes and decodes a format's markers.

The tokenizer is the engine's own: a fast or slow one from `transformers`, or a wrapper of Tekken or
SentencePiece. Only methods that all of these have are used.
"""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import groupby
from typing import Any

from toolgraft.adapter._grafts import Graft


@lru_cache(maxsize=16)
def control_tokens(tokenizer: Any) -> Mapping[str, int]:
    """The tokens that were added to the learned vocabulary, special or not, with their ids."""
    special = (getattr(tokenizer, f"all_special_{each}", ()) for each in ("tokens", "ids"))
    tokens = {**dict(zip(*special, strict=False)), **_added_vocabulary(tokenizer)}
    return {token: number for token, number in tokens.items() if token.strip()}


def _added_vocabulary(tokenizer: Any) -> Mapping[str, int]:
    try:
        return dict(tokenizer.get_added_vocab())
    except (AttributeError, NotImplementedError):  # Tekken has only special tokens
        return {}


@lru_cache(maxsize=16)
def needs_special_tokens(graft: Graft, tokenizer: Any) -> bool:
    """Whether a marker would vanish from the text if the engine skipped special tokens."""
    added = getattr(tokenizer, "added_tokens_decoder", None)  # a method, in Tekken's wrapper
    tokens = added.values() if isinstance(added, Mapping) else ()
    special = [str(token) for token in tokens if getattr(token, "special", False)]
    return _in_markers(graft, [*special, *getattr(tokenizer, "all_special_tokens", ())])


@lru_cache(maxsize=16)
def needs_joined_tokens(graft: Graft, tokenizer: Any) -> bool:
    """Whether the engine would put spaces around a marker's tokens, as for a slow tokenizer."""
    is_slow = not getattr(tokenizer, "is_fast", True)
    return is_slow and _in_markers(graft, _added_vocabulary(tokenizer))


def _in_markers(graft: Graft, tokens: Iterable[str]) -> bool:
    detectors = filter(None, (graft.reasoning, graft.tool_calls))
    markers = " ".join(marker for detector in detectors for marker in detector.markers)
    return any(token.strip() and token in markers for token in tokens)


def decode_output(tokenizer: Any, ids: Iterable[int]) -> str:
    """The inverse of `encode_output`. A tokenizer's own `decode` may add and drop spaces."""
    spelled, text = _spellings(tokenizer), ""
    for is_control, run in groupby(ids, spelled.__contains__):
        if is_control:
            text += "".join(spelled[token] for token in run)
        else:
            text += tokenizer.decode([*_letter(tokenizer), *run], skip_special_tokens=True)[1:]
    return text


@lru_cache(maxsize=16)
def _spellings(tokenizer: Any) -> dict[int, str]:
    return {number: token for token, number in control_tokens(tokenizer).items()}


@lru_cache(maxsize=16)
def _letter(tokenizer: Any) -> list[int]:
    """A token to decode first, so that SentencePiece keeps the next token's leading space."""
    return _encode_plain(tokenizer, "a")


def encode_output(tokenizer: Any, text: str) -> list[int]:
    """The ids with which a model writes this text in the middle of a turn.

    A tokenizer's own `encode` is for prompts. Tekken's spells a marker out letter by letter, and
    SentencePiece's puts a space first.
    """
    control, ids = control_tokens(tokenizer), list[int]()
    for number, part in enumerate(_control_pattern(tokenizer).split(text)):
        # `split` puts the matched control tokens at the odd positions.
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
    """The ids of a newline, if the tokenizer prepends a space. Text after it then gets no space."""
    ids = list(tokenizer.encode("\n", add_special_tokens=False))
    return ids if len(ids) > 1 else []


@lru_cache(maxsize=16)
def _control_pattern(tokenizer: Any) -> re.Pattern[str]:
    longest_first = sorted(control_tokens(tokenizer), key=len, reverse=True)
    return re.compile(f"({'|'.join(map(re.escape, longest_first)) or '(?!)'})")
