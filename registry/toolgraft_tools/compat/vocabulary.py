"""A generated tokenizer that works for every format.

Each of a format's usual tags is one token, as in most real tokenizers. The other tokens are the
single bytes, and the words of the texts to replay. Emoji are left as bytes, so that one character
can span several steps.
"""

import copy
import re
from collections.abc import Container, Iterable, Iterator
from typing import Any

from toolgraft._api import render
from toolgraft._events import Message, ToolCall
from toolgraft._registry import Format, installed

END, TURN = "<|end_of_turn|>", "<|turn|>"
_WORD = re.compile(r" ?[A-Za-z]{1,8}|[!-/:-@\[-`{-~]{1,3}|.", re.DOTALL)
_TAG = re.compile(r"<[^\s<>=]+>|\[/?\w+\]|◁[^▷]+▷")


def _byte_alphabet() -> list[str]:
    """The character that stands for each byte in a byte-level vocabulary."""
    spare = iter(range(256, 512))
    shown = (chr(byte).isprintable() and byte != 32 for byte in range(256))
    return [chr(byte if is_shown else next(spare)) for byte, is_shown in enumerate(shown)]


def _tags(format: Format) -> Iterator[str]:
    calls = [ToolCall("", "f", '{"a": "b"}')] if format.tool_calls else []
    sample = render(Message("a" if format.reasoning else None, "b", calls), format.name)
    for family in installed().families(format.name):
        sample += " ".join(family.scenarios.respell.values())
    for detector in filter(None, (format.reasoning, format.tool_calls)):
        tags = _TAG.findall(" ".join(detector.markers))
        # Engines look some of a channel format's stop tokens up, though no output shows them.
        yield from (tag for tag in tags if tag in sample or detector.channels)


class Vocabulary:
    def __init__(self, texts: Iterable[str]) -> None:
        markers = {tag for format in installed().formats for tag in _tags(format)}
        self._added = [END, TURN, *sorted(markers, key=lambda marker: (-len(marker), marker))]
        self._marker = re.compile(f"({'|'.join(map(re.escape, self._added))})")
        words = {word for text in texts for word in self._split(text)} - set(self._added)
        words.update(word for marker in markers for word in _WORD.findall(marker))
        self._words = [bytes([byte]) for byte in range(256)]
        self._words += sorted(word.encode() for word in words if len(word) > 1)
        tokens = [*self._words, *(marker.encode() for marker in self._added)]
        self._ids = {token: number for number, token in enumerate(tokens)}
        self.end_token = self._ids[END.encode()]
        self.size = len(tokens)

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
            ids += [self._ids[word]] if word in self._ids else word
        return ids

    def _split(self, text: str, split_markers: Container[str] = ()) -> list[str]:
        parts = self._marker.split(text)
        return [
            word
            for n, part in enumerate(parts)
            for word in ([part] if n % 2 and part not in split_markers else _WORD.findall(part))
        ]

    def tokenizer(self, special_markers: bool) -> dict[str, Any]:
        alphabet = _byte_alphabet()
        spelled = ("".join(alphabet[byte] for byte in word) for word in self._words)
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
                "vocab": {word: number for number, word in enumerate(spelled)},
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
