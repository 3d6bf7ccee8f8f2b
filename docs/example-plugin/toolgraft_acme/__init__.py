"""`acme`: <plan>REASONING</plan>CONTENT<act>NAME<with>{"KEY": VALUE}</act>"""

from pathlib import Path

from toolgraft import hookimpl
from toolgraft.catalog import Model, ModelFamily
from toolgraft.grammar import NameThenObject, ReasoningDetector, Tags, ToolCallDetector


@hookimpl
def toolgraft_reasoning_detectors():
    yield ReasoningDetector(format="acme", tags=Tags("<plan>", "</plan>"))


@hookimpl
def toolgraft_tool_call_detectors():
    body = NameThenObject(head="{name}<with>")
    yield ToolCallDetector(format="acme", call=Tags("<act>", "</act>"), body=body)


@hookimpl
def toolgraft_models():
    yield ModelFamily(
        name="Acme Lantern",
        ids=(r"lantern[-_]\d",),
        format="acme",
        thinking="auto",
        models=(Model("acme/Lantern-7B", "LlamaForCausalLM"),),
        cases=Path(__file__).with_name("cases.jsonl"),
    )
