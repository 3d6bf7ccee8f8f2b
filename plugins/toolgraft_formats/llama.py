"""Meta's Llama. The markers are optional at the start of the answer; without them, a call must name
an offered tool.

`llama3_json`:

    CONTENT<|python_tag|>{"name": "NAME", "parameters": {...}}; {"name": ...}

`pythonic`:

    CONTENT<|python_start|>[NAME(KEY="TEXT", KEY=1), NAME()]<|python_end|>
"""

from toolgraft.catalog import ModelFamily, Scenarios
from toolgraft.grammar import JsonList, JsonObject, PythonCalls, Tags, ToolCallDetector
from toolgraft_formats._shared import names

DETECTORS = [
    ToolCallDetector(
        format="llama3_json",
        call=Tags("<|python_tag|>"),
        body=JsonList(item=JsonObject(argument_keys=("parameters", "arguments")), array=False),
        bare=("",),
    ),
    ToolCallDetector(
        format="pythonic",
        call=Tags(("<|python_start|>", "<|python_tag|>"), "<|python_end|>"),
        body=PythonCalls(),
        bare=("",),
    ),
]

MODELS = [
    ModelFamily(
        name="Llama 3",
        ids=(r"llama[-_]?v?3[._p][1-3]",),
        architectures=("LlamaForCausalLM",),
        model_type="llama",
        format="llama3_json",
        builtin=names(vllm="llama3_json", sglang="llama3"),
        aliases=names(vllm="llama4_json"),
        evidence="vllm: examples/tool_chat_template_llama3.1_json.jinja",
        scenarios=Scenarios(skip=("parallel-calls",)),
    ),
    ModelFamily(
        name="Llama 4",
        ids=(r"llama[-_]?4(?![0-9b])",),
        architectures=("Llama4ForCausalLM", "Llama4ForConditionalGeneration"),
        model_type="llama4",
        format="pythonic",
        builtin=names(vllm="llama4_pythonic", sglang="pythonic"),
        evidence="vllm: examples/tool_chat_template_llama4_pythonic.jinja",
    ),
    ModelFamily(
        name="ToolACE",
        ids=(r"toolace",),
        architectures=("LlamaForCausalLM",),
        model_type="llama",
        format="pythonic",
        builtin=names("pythonic"),
        evidence="vllm: examples/tool_chat_template_toolace.jinja",
    ),
]
