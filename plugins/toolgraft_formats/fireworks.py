"""Fireworks' FireFunction v2, which writes `phi4_mini_json`.

Its chat template ignores `tools`. It needs `functions`, the tools as JSON text, and `datetime` in
`chat_template_kwargs`.
"""

from toolgraft.catalog import ModelFamily, Scenarios
from toolgraft.grammar import ToolCallDetector

DETECTORS: list[ToolCallDetector] = []

MODELS = [
    ModelFamily(
        name="FireFunction v2",
        ids=(r"firefunction[-_]v2",),
        architectures=("LlamaForCausalLM",),
        model_type="llama",
        format="phi4_mini_json",
        evidence="llama.cpp: models/templates/fireworks-ai-llama-3-firefunction-v2.jinja",
        scenarios=Scenarios(skip=("text-then-call",)),
    ),
]
