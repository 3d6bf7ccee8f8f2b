"""A stand-in for a model family: its model type, thinking switch and chat template, no weights."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from toolgraft._registry import installed
from toolgraft.catalog import ModelFamily
from toolgraft.grammar import Thinking
from toolgraft_tools.compat.vocabulary import END, TURN, Vocabulary
from toolgraft_tools.identify.identity import family_reasons

_OPENS = "prompt_opens_reasoning"
# The one architecture that every release of every engine can load.
PLAIN = {"model_type": "llama", "architectures": ["LlamaForCausalLM"]}
TINY_CONFIG = {
    **PLAIN,
    "torch_dtype": "bfloat16",
    "hidden_size": 64,
    "intermediate_size": 64,
    "num_attention_heads": 1,
    "num_hidden_layers": 1,
    "max_position_embeddings": 2**17,
    "bos_token_id": None,
}


@dataclass(frozen=True)
class StandIn:
    format: str
    family: ModelFamily | None

    @property
    def reasons(self) -> bool:
        return family_reasons(self.family) if self.family else self.format in installed().reasoning

    @property
    def switch(self) -> str:
        return (self.family and self.family.thinking_switch) or "enable_thinking"

    @property
    def identity(self) -> dict[str, Any]:
        """What the serving code sees. The rest of the engine sees a model that it can load."""
        if self.family is None:
            return PLAIN
        real = {
            "model_type": self.family.model_type,
            "architectures": self.family.architectures[:1],
        }
        return {key: real[key] or PLAIN[key] for key in PLAIN}

    def template_arguments(self, thinking: Thinking) -> dict[str, Any]:
        """The `chat_template_kwargs` that make the prompt end in this state."""
        own = self.family.scenarios.thinking_arguments if self.family and thinking != "off" else {}
        return {self.switch: thinking != "off", _OPENS: thinking == "open", **own}

    @property
    def template(self) -> str:
        template = (
            "{% for message in messages %}"
            f"{TURN}{{{{ message.role }}}}: {{{{ message.content }}}}{END}"
            f"{{% endfor %}}{TURN}assistant: "
        )
        reasoning = installed().format(self.format).reasoning
        if reasoning is None or not self.reasons:
            return template
        opener, closer = (
            t + reasoning.framing for t in (reasoning.tags.open, reasoning.tags.close)
        )
        opens = json.dumps(bool(self.family and self.family.thinking == "open"))
        # Engines find the switch by this wording, which is that of the real templates.
        return template + (
            f"{{% if {self.switch} is defined and {self.switch} is false %}}"
            f"{{{{ {json.dumps(opener + closer)} }}}}"
            f"{{% elif {_OPENS} | default({opens}) %}}{{{{ {json.dumps(opener)} }}}}{{% endif %}}"
        )

    def write(
        self, folder: Path, vocabulary: Vocabulary, special_markers: bool, **tokenizer_config: Any
    ) -> None:
        folder.mkdir()
        files = {
            "config.json": {
                **TINY_CONFIG,
                "vocab_size": vocabulary.model_size,
                "eos_token_id": vocabulary.end_token,
            },
            "generation_config.json": {"eos_token_id": vocabulary.end_token},
        }
        for name, content in files.items():
            (folder / name).write_text(json.dumps(content))
        settings = {"chat_template": self.template, **tokenizer_config}
        vocabulary.write(folder, settings, special_markers)


def stand_in(format: str, engine: str, thinking: Thinking | None = None) -> StandIn:
    """One model for a whole format: a family with stock parsers that can start in `thinking`."""

    def fitness(family: ModelFamily) -> tuple[bool, ...]:
        names = family.builtin.get(engine)
        by_switch = family.thinking_switch is not None and "off" in (thinking, family.thinking)
        is_default = thinking in (None, family.thinking)
        has_switch = family.thinking_switch is not None
        return bool(names and names.tool), bool(names), is_default or by_switch, has_switch

    return StandIn(format, max(installed().families(format), key=fitness, default=None))
