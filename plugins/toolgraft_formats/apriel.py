"""ServiceNow's Apriel Thinker. Version 1.6 has the first line in its prompt, and leaves out
`[END FINAL RESPONSE]`.

`apriel`:

    Here are my reasoning steps:
    REASONING
    [BEGIN FINAL RESPONSE]
    CONTENT
    <tool_calls>[{"name": "NAME", "arguments": {...}}]</tool_calls>
    [END FINAL RESPONSE]
    <|end|>
"""

from toolgraft.catalog import ModelFamily
from toolgraft.grammar import JsonList, ReasoningDetector, Tags, ToolCallDetector

_BEGIN = "[BEGIN FINAL RESPONSE]"
# Version 1.5 writes `<|end|>` as text, before its stop token.
_ANSWER = (Tags(_BEGIN, ("[END FINAL RESPONSE]", "<|end|>")),)

DETECTORS = [
    ReasoningDetector(
        format="apriel",
        tags=Tags("Here are my reasoning steps:", _BEGIN),
        answer=_ANSWER,
        framing="\n",
    ),
    ToolCallDetector(
        format="apriel",
        call=Tags("<tool_calls>", "</tool_calls>"),
        body=JsonList(),
        answer=_ANSWER,
        framing="\n",
    ),
]

MODELS = [
    ModelFamily(
        name="Apriel 1.6",
        ids=(r"apriel[-_]1[._]6",),
        format="apriel",
        thinking="open",
        evidence="llama.cpp: models/templates/Apriel-1.6-15b-Thinker-fixed.jinja",
    ),
    ModelFamily(
        name="Apriel 1.5",
        ids=(r"apriel[-_]1[._]5",),
        format="apriel",
        thinking="auto",
        evidence="llama.cpp: models/templates/unsloth-Apriel-1.5.jinja",
    ),
]
