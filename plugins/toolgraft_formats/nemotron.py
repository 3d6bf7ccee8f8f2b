"""NVIDIA's Nemotron before version 3, which writes `qwen3_xml`. `/no_think` in the system message
turns reasoning off.

`nemotron_v2`:

    <think>
    REASONING
    </think>

    CONTENT
    <TOOLCALL>[{"name": "NAME", "arguments": {...}}]</TOOLCALL>
"""

from toolgraft.catalog import ModelFamily
from toolgraft.grammar import JsonList, Tags, ToolCallDetector
from toolgraft_formats._shared import think

DETECTORS = [
    think("nemotron_v2", "\n"),
    ToolCallDetector(
        format="nemotron_v2", call=Tags("<TOOLCALL>", "</TOOLCALL>"), body=JsonList(), framing="\n"
    ),
]

MODELS = [
    ModelFamily(
        name="Nemotron Nano v2",
        ids=(r"nemotron[-_]nano[-_](?:\d+b[-_])?v2",),
        architectures=("NemotronHForCausalLM",),
        model_type="nemotron_h",
        format="nemotron_v2",
        thinking="open",
        evidence="llama.cpp: models/templates/NVIDIA-Nemotron-Nano-v2.jinja",
    ),
    ModelFamily(
        name="Nemotron Super v1.5",
        # From the name's start, so that it outweighs the Llama that the model was made from.
        ids=(r"(?:llama[-_]3[._]3[-_])?nemotron[-_]super[-_]49b[-_]v1[._]5",),
        architectures=("DeciLMForCausalLM",),
        format="nemotron_v2",
        thinking="auto",
        evidence="llama.cpp: models/templates/nvidia-Llama-3_3-Nemotron-Super-49B-v1_5.jinja",
    ),
]
