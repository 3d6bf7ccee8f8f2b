"""IFM's K2 Horizon and Jais 3. A request may pick other reasoning tags, a type before each value,
or calls as JSON objects.

`k2_horizon`:

    <ifm|think>REASONING</ifm|think>
    CONTENT<ifm|tool_calls>
    <ifm|tool_call>NAME
    <ifm|arg_key>KEY</ifm|arg_key>
    <ifm|arg_value>VALUE</ifm|arg_value>
    </ifm|tool_call>
    </ifm|tool_calls>
"""

from toolgraft.catalog import ModelFamily
from toolgraft.grammar import (
    JsonObject,
    OneOf,
    ReasoningDetector,
    TaggedParameters,
    Tags,
    ToolCallDetector,
)
from toolgraft_formats._shared import names

_KEY, _VALUE = "<ifm|arg_key>{key}</ifm|arg_key>\n", "<ifm|arg_value>"
_TYPE = "<ifm|arg_type>{note}</ifm|arg_type>\n"


def _tags(name: str) -> Tags:
    return Tags(f"<ifm|{name}>", f"</ifm|{name}>")


DETECTORS = [
    ReasoningDetector(
        format="k2_horizon",
        tags=_tags("think"),
        other_tags=(_tags("think_fast"), _tags("think_faster")),
        framing="\n",
    ),
    ToolCallDetector(
        format="k2_horizon",
        section=_tags("tool_calls"),
        call=_tags("tool_call"),
        body=OneOf(
            TaggedParameters(
                head="{name}",
                parameter=Tags((_KEY + _VALUE, _KEY + _TYPE + _VALUE), "</ifm|arg_value>"),
                gap="\n",
            ),
            JsonObject(),
        ),
        gap="\n",
    ),
]

MODELS = [
    ModelFamily(
        name="K2 Horizon",
        ids=(r"k2[-_]horizon", r"jais[-_]3[-_]"),
        architectures=("K2HorizonForCausalLM",),
        format="k2_horizon",
        thinking="open",
        builtin=names("k2_horizon/k2_horizon"),
        evidence="vllm: tests/tool_parsers/test_k2_horizon_tool_parser.py",
    ),
]
