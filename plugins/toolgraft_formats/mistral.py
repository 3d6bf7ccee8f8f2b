"""Mistral's models. The first Magistral thinks between `<think>` tags.

`mistral`:

    [THINK]REASONING[/THINK]CONTENT[TOOL_CALLS]NAME[ARGS]{...}

or, with tokenizers before version 11:

    CONTENT[TOOL_CALLS][{"name": "NAME", "arguments": {...}, "id": "ID"}]
"""

from toolgraft.catalog import ModelFamily
from toolgraft.grammar import (
    CallIds,
    JsonList,
    JsonObject,
    NameThenObject,
    OneOf,
    ReasoningDetector,
    Tags,
    ToolCallDetector,
)
from toolgraft_formats._shared import THINK, names

DETECTORS = [
    ReasoningDetector(format="mistral", tags=Tags("[THINK]", "[/THINK]"), other_tags=(THINK,)),
    ToolCallDetector(
        format="mistral",
        call=Tags("[TOOL_CALLS]"),
        body=OneOf(
            NameThenObject(head=("{name}[ARGS]", "{name}[CALL_ID]{id}[ARGS]", "{name}")),
            JsonList(item=JsonObject(id_key="id")),
        ),
        drafts=True,
        # Its templates refuse any other id on the next turn.
        ids=CallIds(well_formed="[A-Za-z0-9]{9}", others="{random:.9}"),
    ),
]

MODELS = [
    ModelFamily(
        name="Mistral Reasoning",
        ids=(
            r"magistral",
            r"ministral.*reasoning",
            r"mistral[-_](?:small[-_]4|medium[-_]3\.5|large[-_]4)",
        ),
        architectures=(
            "Mistral3ForConditionalGeneration",
            "MistralForCausalLM",
            "MistralLarge4ForCausalLM",
        ),
        model_type="mistral3",
        format="mistral",
        thinking="auto",
        builtin=names("mistral/mistral"),
        evidence="vllm: vllm/parser/mistral.py",
    ),
    ModelFamily(
        name="Mistral",
        ids=(r"(?:mis|minis|devs|codes|mix|pix)tral",),
        architectures=(
            "MistralForCausalLM",
            "Mistral3ForConditionalGeneration",
            "MistralLarge3ForCausalLM",
        ),
        model_type="mistral",
        format="mistral",
        builtin=names("mistral"),
        evidence="vllm: examples/tool_chat_template_mistral.jinja",
    ),
]
