"""Meta's Muse. The prompt has the first `<|start|>assistant`.

`muse`:

     to=self<|message|>REASONING<|eom|><|start|>assistant to=user<|message|>CONTENT<|eom|>
    <|start|>assistant to=NAME<|message|><atem:function_calls>
    <atem:invoke name="NAME">
    <atem:parameter name="KEY">VALUE</atem:parameter>
    </atem:invoke>
    </atem:function_calls>
"""

from toolgraft.catalog import ModelFamily
from toolgraft.grammar import Channels, ReasoningDetector, TaggedParameters, Tags, ToolCallDetector
from toolgraft_formats._shared import NAME_ATTRIBUTE, names

_CHANNELS = Channels(
    start="<|start|>assistant",
    header_parts=("<|start|>{word}", "to={name}"),
    header_end="<|message|>",
    close=("<|eom|>", "<|eot|>"),
    is_reasoning=r"to=self[\s<]",
    is_call=r"to=(?!(?:self|user|commentary)[\s<])",
    is_internal=r"to=developer[\s<]",
    content_header=" to=user<|message|>",
    call_header=" to={name}<|message|>",
)

DETECTORS = [
    ReasoningDetector(
        format="muse", tags=Tags(" to=self<|message|>", "<|eom|>"), channels=_CHANNELS
    ),
    ToolCallDetector(
        format="muse",
        section=Tags("<atem:function_calls>", "</atem:function_calls>"),
        call=Tags("<atem:invoke", "</atem:invoke>"),
        body=TaggedParameters(
            head=NAME_ATTRIBUTE,
            parameter=Tags('<atem:parameter name="{key}">', "</atem:parameter>"),
            gap="\n",
        ),
        gap="\n",
        channels=_CHANNELS,
    ),
]

MODELS = [
    ModelFamily(
        name="Muse Spark",
        ids=(r"muse[-_]spark",),
        architectures=("MuseSparkForConditionalGeneration",),
        model_type="muse_spark",
        format="muse",
        thinking="auto",
        builtin=names("muse/muse"),
        aliases=names(vllm="musespark/musespark"),
        evidence="vllm: vllm/parser/muse.py",
    ),
    ModelFamily(
        name="Muse Glimmer",
        ids=(r"muse[-_]glimmer",),
        architectures=("MuseGlimmerForCausalLM", "MuseGlimmerForConditionalGeneration"),
        format="muse",
        thinking="auto",
        builtin=names(vllm="muse_glimmer/muse_glimmer", sglang="muse/muse"),
        evidence="vllm: examples/tool_chat_template_muse_glimmer.jinja",
    ),
]
