"""LLM-jp-4. It writes Harmony as `gpt_oss` does, but its tokenizer may decode a space after each
marker. So whitespace at the start of a message is markup.

`llm_jp`, with no line breaks. The prompt has the first `<|start|>assistant`:

    <|channel|> analysis<|message|> REASONING<|end|>
    <|start|> assistant<|channel|> final<|message|> CONTENT<|end|>
    <|start|> assistant to=functions.NAME<|channel|> commentary <|constrain|> json<|message|> {...}
"""

from toolgraft.catalog import ModelFamily, Scenarios
from toolgraft.grammar import Channels, NameThenObject, ReasoningDetector, Tags, ToolCallDetector

_CLOSE = ("<|end|>", "<|call|>", "<|return|>")


def _spaced(*markers: str, then: str = "") -> tuple[str, ...]:
    """A template's space reads only so much whitespace. After more, the marker still counts."""
    return tuple(marker + space + then for marker in markers for space in (" ", ""))


# What is rendered is the chat template's spelling, which has only the space before `json`.
_CHANNELS = Channels(
    start="<|start|>assistant",
    header_parts=(
        *_spaced("<|start|>", "<|channel|>", "<|constrain|>", then="{word}"),
        "to={name}",
    ),
    header_end=_spaced("<|message|>", "json<|message|>"),
    close=_CLOSE,
    is_reasoning=r"<\|channel\|>\s*analysis",
    is_call=r"to=\s*(?!assistant(?![^\s<]))(?:functions\.)?(?P<name>[^\s<]+)",
    is_internal=r"to=\s*(?:python|browser)\b",
    content_header="<|channel|>final<|message|>",
    call_header=" to=functions.{name}<|channel|>commentary <|constrain|> json<|message|>",
)

DETECTORS = [
    ReasoningDetector(
        format="llm_jp", tags=Tags("<|channel|>analysis<|message|>", "<|end|>"), channels=_CHANNELS
    ),
    ToolCallDetector(
        format="llm_jp", call=Tags(close=_CLOSE), body=NameThenObject(), channels=_CHANNELS
    ),
]

MODELS = [
    ModelFamily(
        name="LLM-jp-4",
        ids=(r"llm[-_]jp[-_]4(?![0-9])",),
        architectures=("LlamaForCausalLM", "Qwen3MoeForCausalLM"),
        model_type="llama",
        format="llm_jp",
        thinking="auto",
        evidence="llama.cpp: models/templates/llm-jp-llm-jp-4.1-8b-thinking.jinja",
        scenarios=Scenarios(skip=("text-then-call",)),
    ),
]
