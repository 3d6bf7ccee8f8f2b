"""A stand-in model: a config, a tokenizer and a chat template, with no weights.

Each marker is one ordinary token, as in the real tokenizers. The other tokens are the single bytes,
and the words of the texts to replay. Emoji stay bytes, so a character can span steps.
"""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from toolgraft._registry import Format
from toolgraft.grammar import Thinking

_END, _TURN = "<|end_of_turn|>", "<|turn|>"
_WORD = re.compile(r" ?[A-Za-z]{1,8}|[!-/:-@\[-`{-~]{1,3}|.", re.DOTALL)
_OPENS = "prompt_opens_reasoning"


def _byte_alphabet() -> list[str]:
    """The character that stands for each byte in a byte-level vocabulary."""
    spare = iter(range(256, 512))
    shown = (chr(byte).isprintable() and byte != 32 for byte in range(256))
    return [chr(byte if is_shown else next(spare)) for byte, is_shown in enumerate(shown)]


class StandIn:
    def __init__(self, format: Format, switch: str | None, texts: Iterable[str]) -> None:
        self._reasoning = format.reasoning
        self._switch = switch or "enable_thinking"
        detectors = (format.reasoning, format.tool_calls)
        markers = {marker for detector in detectors if detector for marker in detector.markers}
        self._added = [_END, _TURN, *sorted(markers, key=lambda marker: (-len(marker), marker))]
        self._marker = re.compile(f"({'|'.join(map(re.escape, self._added))})")
        words = {word for text in texts for word in self._split(text)} - set(self._added)
        self._words = [bytes([byte]) for byte in range(256)]
        self._words += sorted(word.encode() for word in words if len(word) > 1)
        tokens = [*self._words, *(marker.encode() for marker in self._added)]
        self._ids = {token: number for number, token in enumerate(tokens)}
        self.end_token = self._ids[_END.encode()]

    def encode(self, text: str) -> list[int]:
        ids: list[int] = []
        for word in map(str.encode, self._split(text)):
            ids += [self._ids[word]] if word in self._ids else word
        return ids

    def template_arguments(self, thinking: Thinking) -> dict[str, bool]:
        """The `chat_template_kwargs` that make the prompt end in this state."""
        return {self._switch: thinking != "off", _OPENS: thinking == "open"}

    def write(self, folder: Path) -> None:
        folder.mkdir()
        files = {
            "config.json": {
                "architectures": ["LlamaForCausalLM"],
                "model_type": "llama",
                "torch_dtype": "bfloat16",
                "vocab_size": len(self._ids),
                "hidden_size": 64,
                "num_attention_heads": 1,
                "num_hidden_layers": 1,
                "max_position_embeddings": 2**17,
                "bos_token_id": None,
                "eos_token_id": self.end_token,
            },
            "generation_config.json": {"eos_token_id": self.end_token},
            "tokenizer.json": self._tokenizer(),
            "tokenizer_config.json": {
                "tokenizer_class": "PreTrainedTokenizerFast",
                "eos_token": _END,
                "clean_up_tokenization_spaces": False,
                "chat_template": self._template(),
            },
        }
        for name, content in files.items():
            (folder / name).write_text(json.dumps(content))

    def _split(self, text: str) -> list[str]:
        parts = self._marker.split(text)
        return [
            word
            for n, part in enumerate(parts)
            for word in ([part] if n % 2 else _WORD.findall(part))
        ]

    def _tokenizer(self) -> dict[str, Any]:
        alphabet = _byte_alphabet()
        spelled = ("".join(alphabet[byte] for byte in word) for word in self._words)
        options = dict.fromkeys(("add_prefix_space", "trim_offsets", "use_regex"), False)
        plain = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
        return {
            "version": "1.0",
            # With no merges, a prompt becomes single bytes. Only scripts use the words.
            "model": {"type": "BPE", "merges": [], "vocab": {w: n for n, w in enumerate(spelled)}},
            "pre_tokenizer": {"type": "ByteLevel", **options},
            "decoder": {"type": "ByteLevel", **options},
            "added_tokens": [
                {
                    "id": self._ids[marker.encode()],
                    "content": marker,
                    "special": marker in (_END, _TURN),
                    **plain,
                }
                for marker in self._added
            ],
        }

    def _template(self) -> str:
        template = (
            "{% for message in messages %}"
            f"{_TURN}{{{{ message.role }}}}: {{{{ message.content }}}}{_END}"
            f"{{% endfor %}}{_TURN}assistant: "
        )
        if self._reasoning is None:
            return template
        tags, framing = self._reasoning.tags, self._reasoning.framing
        opener, closer = tags.open + framing, tags.close + framing
        # Engines find the switch by this wording, which is that of the real templates.
        return template + (
            f"{{% if {self._switch} is defined and {self._switch} is false %}}"
            f"{{{{ {json.dumps(opener + closer)} }}}}"
            f"{{% elif {_OPENS} %}}{{{{ {json.dumps(opener)} }}}}{{% endif %}}"
        )
