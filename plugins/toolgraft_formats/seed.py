"""ByteDance's Seed-OSS.

`seed_oss`:

    <seed:think>REASONING</seed:think>
    CONTENT

    <seed:tool_call>
    <function=NAME>
    <parameter=KEY>VALUE</parameter>
    </function>
    </seed:tool_call>
"""

from toolgraft.catalog import ModelFamily
from toolgraft.grammar import ReasoningDetector, Tags
from toolgraft_formats._shared import function_calls, names

DETECTORS = [
    ReasoningDetector(format="seed_oss", tags=Tags("<seed:think>", "</seed:think>"), framing="\n"),
    function_calls("seed_oss", Tags("<seed:tool_call>", "</seed:tool_call>"), ""),
]

MODELS = [
    ModelFamily(
        name="Seed-OSS",
        ids=(r"seed[-_]oss",),
        architectures=("SeedOssForCausalLM",),
        model_type="seed_oss",
        format="seed_oss",
        thinking="auto",
        builtin=names(vllm="seed_oss/seed_oss"),
        tool_parser_only=("vllm",),
        evidence="vllm: tests/parser/engine/test_seed_oss.py",
    ),
]
