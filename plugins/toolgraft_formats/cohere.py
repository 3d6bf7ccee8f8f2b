"""Cohere's Command. Version 3 has `RESPONSE` where 4 has `TEXT`. Citations stay in the text.

`cohere`, with no line breaks:

    <|START_THINKING|>REASONING<|END_THINKING|><|START_TEXT|>CONTENT<|END_TEXT|><|START_ACTION|>
    [{"tool_call_id": "0", "tool_name": "NAME", "parameters": {...}}]<|END_ACTION|>

`command_r`, for Command R+. Its prompt tells it to call `directly-answer` where it needs no tool,
and that is returned like any other call:

    CONTENT
    Action:
    ```json
    [{"tool_name": "NAME", "parameters": {...}}]```
"""

from toolgraft.catalog import ModelFamily, Scenarios
from toolgraft.grammar import JsonList, JsonObject, ReasoningDetector, Tags, ToolCallDetector
from toolgraft_formats._shared import names

_ANSWER = (Tags(("<|START_TEXT|>", "<|START_RESPONSE|>"), ("<|END_TEXT|>", "<|END_RESPONSE|>")),)
# The template breaks the line, and its instructions do not say to.
_ACTION = ("Action:\n```json\n", "Action: ```json\n", "Action:\r\n```json\r\n")

DETECTORS = [
    ReasoningDetector(
        format="cohere",
        tags=Tags("<|START_THINKING|>", "<|END_THINKING|>"),
        answer=_ANSWER,
        reserved=True,
    ),
    ToolCallDetector(
        format="cohere",
        call=Tags("<|START_ACTION|>", "<|END_ACTION|>"),
        body=JsonList(
            item=JsonObject(
                name_keys=("tool_name", "name"),
                argument_keys=("parameters", "arguments"),
                id_key="tool_call_id",
            )
        ),
        answer=_ANSWER,
    ),
    ToolCallDetector(
        format="command_r",
        call=Tags(_ACTION, "```"),
        body=JsonList(
            item=JsonObject(name_keys=("tool_name",), argument_keys=("parameters", "arguments"))
        ),
        framing="\n",
    ),
]

_IDS = {
    r"(?<=ACTION\|>\[\{)": '"tool_call_id": "0", ',
    r'(?<=\}, \{)(?="tool_name)': '"tool_call_id": "1", ',
}
_RESPONSE = {rf"<\|{end}_TEXT\|>": f"<|{end}_RESPONSE|>" for end in ("START", "END")}

MODELS = [
    ModelFamily(
        name="Command A+",
        ids=(r"command[-_]a[-_]plus", r"north[-_]mini[-_]code"),
        architectures=("Cohere2VisionForConditionalGeneration", "Cohere2MoeForCausalLM"),
        model_type="cohere2_vision",
        format="cohere",
        thinking="open",
        thinking_switch="reasoning",
        builtin=names("cohere_command4/cohere_command4"),
        evidence="vllm: tests/parser/cohere/test_tool_calls.py",
        scenarios=Scenarios(skip=("text-then-call",), respell=_IDS),
    ),
    ModelFamily(
        name="Command A",
        ids=(r"command[-_](?:a|r7b)(?![a-z])",),
        architectures=("Cohere2ForCausalLM",),
        model_type="cohere2",
        format="cohere",
        thinking="auto",
        builtin=names(vllm="cohere_command3/cohere_command3"),
        evidence="vllm: tests/parser/cohere/test_reasoning.py",
        scenarios=Scenarios(skip=("text-then-call",), respell=_IDS | _RESPONSE),
    ),
    ModelFamily(
        name="Command R+",
        ids=(r"command[-_]r(?:[-_]?plus|\+)",),
        architectures=("CohereForCausalLM",),
        format="command_r",
        evidence="llama.cpp: models/templates/CohereForAI-c4ai-command-r-plus-tool_use.jinja",
    ),
]
