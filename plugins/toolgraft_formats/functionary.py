"""MeetKai's Functionary. Raw code for its code interpreter is not a call, and stays in the text.

`functionary_v31`:

    CONTENT<function=NAME>{...}</function>

`functionary_v32`, where `>>>` and a recipient begin each part. The prompt has the first `>>>`, and
`all` is the user. A call must name an offered tool:

    all
    CONTENT>>>NAME
    {...}
"""

from toolgraft.catalog import ModelFamily
from toolgraft.grammar import NameThenObject, Tags, ToolCallDetector

DETECTORS = [
    ToolCallDetector(
        format="functionary_v31",
        call=Tags("<function=", "</function>"),
        body=NameThenObject(head="{name}>"),
    ),
    ToolCallDetector(
        format="functionary_v32",
        call=Tags(">>>"),
        body=NameThenObject(head="{name}\n"),
        answer=(Tags("all\n"),),
        # The marker is also Python's prompt.
        bare=("", ">>>"),
    ),
]

MODELS = [
    ModelFamily(
        name="Functionary 3.1",
        ids=(r"functionary[-_](?:small|medium)[-_]v3[._]1",),
        architectures=("LlamaForCausalLM",),
        model_type="llama",
        format="functionary_v31",
        evidence="llama.cpp: models/templates/meetkai-functionary-medium-v3.1.jinja",
    ),
    ModelFamily(
        name="Functionary 3.2",
        ids=(r"functionary[-_](?:small|medium)[-_]v3[._]2",),
        architectures=("LlamaForCausalLM",),
        model_type="llama",
        format="functionary_v32",
        evidence="llama.cpp: models/templates/meetkai-functionary-medium-v3.2.jinja",
    ),
]
