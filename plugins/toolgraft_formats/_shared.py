"""What several families' modules have in common."""

from toolgraft.catalog import ParserNames
from toolgraft.grammar import (
    NameThenObject,
    OneOf,
    ReasoningDetector,
    TaggedParameters,
    Tags,
    ToolCallDetector,
)

THINK = Tags("<think>", "</think>")
TOOL_CALL = Tags("<tool_call>", "</tool_call>")
INVOKE = Tags("<invoke", "</invoke>")
NAME_ATTRIBUTE = ' name="{name}">'
PARAMETER = Tags('<parameter name="{key}">', "</parameter>")


def think(format: str, framing: str = "") -> ReasoningDetector:
    return ReasoningDetector(format=format, tags=THINK, framing=framing)


def function_calls(format: str, wrapper: Tags, value_framing: str) -> ToolCallDetector:
    """Qwen's `<function=NAME><parameter=KEY>`, which many others have taken up."""
    return ToolCallDetector(
        format=format,
        wrapper=wrapper,
        call=Tags("<function=", "</function>"),
        body=TaggedParameters(
            head="{name}>",
            parameter=Tags("<parameter={key}>", "</parameter>"),
            framing=value_framing,
            gap="\n",
        ),
        framing="\n",
        gap="\n",
        drafts=True,
    )


def keys_and_values(key: str, value: str, gap: str = "") -> TaggedParameters:
    """GLM's `NAME<key>KEY</key><value>VALUE</value>`, with these element names."""
    parameter = Tags(f"<{key}>{{key}}</{key}>{gap}<{value}>", f"</{value}>")
    return TaggedParameters(head="{name}", parameter=parameter, gap=gap)


def marked_invokes(format: str, mark: str, section: str) -> ToolCallDetector:
    """DeepSeek's `invoke` and `parameter` elements, whose names all begin with `mark`."""
    opener = f'<{mark}parameter name="{{key}}"'
    parameter = Tags((opener + ' string="{is_string}">', opener + ">"), f"</{mark}parameter>")
    return ToolCallDetector(
        format=format,
        section=Tags(f"<{mark}{section}>", f"</{mark}{section}>"),
        call=Tags(f"<{mark}invoke", f"</{mark}invoke>"),
        body=OneOf(
            TaggedParameters(head=NAME_ATTRIBUTE, parameter=parameter, gap="\n"),
            NameThenObject(head=NAME_ATTRIBUTE),
            native=1,  # no chat template writes the second
        ),
        framing="\n",
        gap="\n",
    )


def before(**written: tuple[str, str]) -> dict[str, tuple[str, ParserNames]]:
    """By engine: a version, and the parsers for older releases, written as for `names`."""
    return {
        engine: (version, names(parsers)[engine]) for engine, (version, parsers) in written.items()
    }


def names(both: str = "", *, vllm: str = "", sglang: str = "") -> dict[str, ParserNames]:
    """Each engine's built-in parsers, written `TOOL/REASONING`. Either half may be empty."""
    found = {}
    for engine, written in {"vllm": vllm or both, "sglang": sglang or both}.items():
        if written:
            tool, _, reasoning = written.partition("/")
            found[engine] = ParserNames(tool=tool or None, reasoning=reasoning or None)
    return found
