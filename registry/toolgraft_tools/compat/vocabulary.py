"""A generated tokenizer that works for every format.

Each of a format's usual tags is one token, as in most real tokenizers. The other tokens are the
single bytes, and the words of the texts to replay. Emoji are left as bytes, so that one character
can span several steps.
"""

import copy
import json
import re
from collections.abc import Container, Iterable, Iterator, Mapping
from itertools import count
from pathlib import Path
from typing import Any

from toolgraft._api import render
from toolgraft._events import Message, ToolCall
from toolgraft._registry import Format, installed
from toolgraft.catalog import OwnTokenizer, RealTokens

END, TURN = "<|end_of_turn|>", "<|turn|>"
_WORD = re.compile(r" ?[A-Za-z]{1,8}|[!-/:-@\[-`{-~]{1,3}|.", re.DOTALL)
_TAG = re.compile(r"<[^\s<>=]+>|\[/?\w+\]|◁[^▷]+▷")


def _byte_alphabet() -> list[str]:
    """The character that stands for each byte in a byte-level vocabulary."""
    spare = iter(range(256, 512))
    shown = (chr(byte).isprintable() and byte != 32 for byte in range(256))
    return [chr(byte if is_shown else next(spare)) for byte, is_shown in enumerate(shown)]


_TIKTOKEN_BYTES = sorted(range(256), key=_byte_alphabet().__getitem__)


def _tags(format: Format) -> Iterator[str]:
    calls = [ToolCall("", "f", '{"a": "b"}')] if format.tool_calls else []
    sample = render(Message("a" if format.reasoning else None, "b", calls), format.name)
    for family in installed().families(format.name):
        sample += " ".join(family.scenarios.respell.values())
    for detector in filter(None, (format.reasoning, format.tool_calls)):
        tags = _TAG.findall(" ".join(detector.markers))
        # Engines look some of a channel format's stop tokens up, though no output shows them.
        yield from (tag for tag in tags if tag in sample or detector.channels)


def _any_of(tokens: Iterable[str]) -> re.Pattern[str]:
    longest_first = sorted(tokens, key=len, reverse=True)
    return re.compile(f"({'|'.join(map(re.escape, longest_first))})")


class Vocabulary:
    def __init__(self, texts: Iterable[str]) -> None:
        markers = {tag for format in installed().formats for tag in _tags(format)}
        self._added = [END, TURN, *sorted(markers, key=lambda marker: (-len(marker), marker))]
        self._marker = _any_of(self._added)
        words = {word for text in texts for word in self._split(text)} - set(self._added)
        words.update(word for marker in markers for word in _WORD.findall(marker))
        self._real: Mapping[str, RealTokens] = {}
        self._has_gaps = False
        self.own: OwnTokenizer | None = None
        self._number([word.encode() for word in words if len(word) > 1], range(256), {})

    def _number(self, words: list[bytes], first: Iterable[int], fixed: dict[int, bytes]) -> None:
        """The bytes come `first`. The words, or else placeholders, fill the gaps in `fixed`."""
        placed = {number: bytes([byte]) for number, byte in enumerate(first)} | fixed
        free = (number for number in count() if number not in placed)
        placed |= dict(zip(free, sorted({*words} - {*placed.values()}), strict=False))
        self._words = [placed.get(n) or b"<unused%d>" % n for n in range(max(placed) + 1)]
        tokens = [*self._words, *(marker.encode() for marker in self._added)]
        self._ids = {token: number for number, token in enumerate(tokens)}
        self.end_token = self._ids[END.encode()]
        self.size = len(tokens)

    def with_real_tokens(self, by_format: Mapping[str, RealTokens]) -> "Vocabulary":
        """A copy that writes these formats with the given tokens. Other ids may change."""
        ids = [x for each in by_format.values() if not each.end for x in each.ids.items()]
        other = copy.copy(self)
        other._real = by_format
        other._added = list(dict.fromkeys([*self._added, *(x for x, n in ids if n is None)]))
        fixed = {number: text.encode() for text, number in ids if number is not None}
        other._number(self._words, _TIKTOKEN_BYTES, fixed)
        return other

    def with_engine_tokens(self) -> "Vocabulary":
        """A copy whose tokenizer also has the ids that only the engine's own vocabulary has."""
        ids = {x: n for each in self._real.values() if each.end for x, n in each.ids.items() if n}
        other = copy.copy(self)
        other._added, other._has_gaps = list(dict.fromkeys([*self._added, *ids])), bool(ids)
        other._ids = self._ids | {text.encode(): number for text, number in ids.items()}
        return other

    def in_tokenizer(self, own: OwnTokenizer) -> "Vocabulary":
        """A copy with that tokenizer's control tokens in place of the markers. All ids change."""
        other = copy.copy(self)
        other.own, other._marker = own, _any_of(own.control_tokens)
        tokens = [*(token.encode() for token in own.control_tokens), *self._words]
        other._ids = {token: number for number, token in enumerate(tokens)}
        other.end_token, other.size = other._ids[own.end.encode()], len(tokens)
        return other

    @property
    def model_size(self) -> int:
        """This includes the ids that only the engine's own vocabulary has."""
        return max(
            [self.size, *((n or 0) + 1 for x in self._real.values() for n in x.ids.values())]
        )

    def with_tokens(self, tokens: Iterable[str]) -> "Vocabulary":
        """A copy with more tokens, for prompts. Scripts do not use them, and no id changes."""
        more = [token for token in tokens if token.encode() not in self._ids]
        wider = copy.copy(self)
        wider._added, wider.size = [*self._added, *more], self.size + len(more)
        wider._ids = self._ids | {token.encode(): n for n, token in enumerate(more, self.size)}
        return wider

    def encode(self, text: str, split_markers: Container[str] = ()) -> list[int]:
        ids: list[int] = []
        for word in map(str.encode, self._split(text, split_markers)):
            ids += [self._ids[word]] if word in self._ids else self._bytes(word)
        return ids

    def output(self, format: str, text: str, split_markers: Container[str]) -> list[int]:
        """The tokens of a model's output, with the one that ends it."""
        if (real := self._real.get(format)) is None:
            return [*self.encode(text, split_markers), self.end_token]
        parts = _any_of(real.ids).split(text + (real.end or ""))
        ids: list[int] = []
        for number, part in enumerate(parts):
            if number % 2:
                ids.append(real.ids[part] or self._ids[part.encode()])
            else:
                ids += self._bytes(part.encode()) if real.end else self.encode(part)
        return ids if real.end else [*ids, self.end_token]

    def _bytes(self, text: bytes) -> list[int]:
        return [self._ids[bytes([byte])] for byte in text]

    def _split(self, text: str, split_markers: Container[str] = ()) -> list[str]:
        parts = self._marker.split(text)
        return [
            word
            for n, part in enumerate(parts)
            for word in ([part] if n % 2 and part not in split_markers else _WORD.findall(part))
        ]

    def write(self, folder: Path, settings: Mapping[str, Any], special_markers: bool) -> None:
        """`settings` are keys for `tokenizer_config.json`."""
        if self.own:
            self.own.write(folder, self._words)
            return
        config = {
            "tokenizer_class": "PreTrainedTokenizerFast",
            "eos_token": END,
            "clean_up_tokenization_spaces": False,
            **settings,
        }
        (folder / "tokenizer_config.json").write_text(json.dumps(config))
        (folder / "tokenizer.json").write_text(json.dumps(self.tokenizer(special_markers)))

    def tokenizer(self, special_markers: bool) -> dict[str, Any]:
        alphabet = _byte_alphabet()
        spelled = ("".join(alphabet[byte] for byte in word) for word in self._words)
        vocab = {word: number for number, word in enumerate(spelled)}
        if self._has_gaps:  # an added token is given the next free id, unless it is also here
            vocab |= {marker: self._ids[marker.encode()] for marker in self._added}
        options = dict.fromkeys(("add_prefix_space", "trim_offsets", "use_regex"), False)
        plain = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
        return {
            "version": "1.0",
            # With no merges, a prompt becomes single bytes. But a word that stands alone between
            # markers gets the id that scripts use, since a parser may look such a marker up.
            "model": {
                "type": "BPE",
                "merges": [],
                "ignore_merges": True,
                "vocab": vocab,
            },
            "pre_tokenizer": {"type": "ByteLevel", **options},
            "decoder": {"type": "ByteLevel", **options},
            "added_tokens": [
                {
                    "id": self._ids[marker.encode()],
                    "content": marker,
                    "special": special_markers or marker in (END, TURN),
                    **plain,
                }
                for marker in self._added
            ],
        }
