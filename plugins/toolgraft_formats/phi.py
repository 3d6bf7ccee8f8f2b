"""Microsoft's Phi-4-mini, with vLLM's chat template for it.

`phi4_mini_json`:

    CONTENT functools[{"name": "NAME", "arguments": {...}}]
"""

from toolgraft.catalog import ModelFamily, Scenarios
from toolgraft.grammar import JsonList, Tags, ToolCallDetector
from toolgraft_formats._shared import names

# The marker is a word, and a Python module.
DETECTORS = [
    ToolCallDetector(
        format="phi4_mini_json", call=Tags("functools"), body=JsonList(), bare=("functools",)
    )
]

MODELS = [
    ModelFamily(
        name="Phi-4-mini",
        ids=(r"phi[-_]?4[-_]mini(?![-_](?:flash[-_])?reasoning)",),
        architectures=("Phi3ForCausalLM",),
        model_type="phi3",
        format="phi4_mini_json",
        builtin=names(vllm="phi4_mini_json"),
        evidence="vllm: examples/tool_chat_template_phi4_mini.jinja",
        scenarios=Scenarios(skip=("text-then-call",)),
    ),
]
