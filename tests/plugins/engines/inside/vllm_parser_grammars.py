"""Run in vLLM's environment: the grammar that a server's Parser puts on each kind of request.

python vllm_parser_grammars.py FILE TOKENIZER BEAM_RULES
"""

import json
import os
import sys
from pathlib import Path
from types import SimpleNamespace

from transformers import AutoTokenizer
from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from vllm.entrypoints.openai.responses.protocol import ResponsesRequest
from vllm.parser.abstract_parser import Parser
from vllm.parser.parser_manager import ParserManager
from vllm.tool_parsers import ToolParserManager
from xgrammar import Grammar
from xgrammar.testing import _is_grammar_accept_string

from toolgraft_vllm import registration
from toolgraft_vllm.inject import inject
from toolgraft_vllm.protocol import constraint_on
from toolgraft_vllm.stock_parser import ServedModel

FILE, FOLDER, BEAM_RULES = sys.argv[1:]
for switch in "VLLM_ENFORCE_STRICT_TOOL_CALLING", "VLLM_BEAM_ALWAYS_CONSTRAIN_OUTPUT":
    del os.environ[switch]
TOKENIZER = AutoTokenizer.from_pretrained(FOLDER)
TOKENIZER.response_template = json.loads(BEAM_RULES)
SCHEMA = {"type": "object", "properties": {"a": {"type": "integer"}}, "required": ["a"]}
FUNCTION = {"name": "f", "parameters": SCHEMA}
JSON = {"type": "json_schema", "json_schema": {"name": "a", "schema": SCHEMA}}


def tools(**changes):
    return {"tools": [{"type": "function", "function": FUNCTION | changes}]}


CHAT = {
    "no tools": {},
    "auto": tools(),
    "none": tools() | {"tool_choice": "none"},
    "required": tools() | {"tool_choice": "required"},
    "strict": tools(strict=True),
    "json": {"response_format": JSON},
    "json and tools": tools() | {"response_format": JSON},
    "regex and tools": tools() | {"structured_outputs": {"regex": "a+"}},
    "json and none": tools() | {"response_format": JSON, "tool_choice": "none"},
    "json object and tools": tools() | {"response_format": {"type": "json_object"}},
}
OFFERED = {"tools": [{"type": "function", **FUNCTION}]}
RESPONSES = {
    "auto": OFFERED,
    "required": OFFERED | {"tool_choice": "required"},
    "json and tools": OFFERED
    | {"text": {"format": {"type": "json_schema", **JSON["json_schema"]}}},
}
CALL = '<|START_ACTION|>[{"tool_call_id": "0", "tool_name": "f", "parameters": %s}]<|END_ACTION|>'
COHERE_OUTPUTS = {
    "json": '{"a": 1}',
    "other json": '{"a": "one"}',
    "prose": "Hello",
    "call": CALL % '{"a": 1}',
    "wrong call": CALL % '{"a": "one"}',
}
inject()
registration.activate()


def requests():
    for kind, fields in CHAT.items():
        yield kind, ChatCompletionRequest(messages=[], **fields)
    for kind, fields in RESPONSES.items():
        yield f"responses, {kind}", ResponsesRequest(input="", **fields)


def grammars(tool, reasoning):
    parser_class = ParserManager.get_parser(tool, reasoning, enable_auto_tools=True)
    in_use = getattr(parser_class, "in_use", None)
    ServedModel.grafts = in_use.grafts if in_use else []
    config = SimpleNamespace(architecture="Cohere2ForCausalLM", hf_text_config=None)
    found = {}
    for kind, request in requests():
        parser = parser_class(TOKENIZER, request.tools, model_config=config)
        if hasattr(Parser, "set_prompt_token_ids"):
            parser.set_prompt_token_ids(TOKENIZER.encode("Hi.<|start|>assistant"))
        adjusted = parser.adjust_request(request)
        tag = getattr(constraint_on(adjusted), "structural_tag", None)
        found[kind] = {"tag": tag, "at once": getattr(adjusted, "_grammar_from_parser", False)}
    return found


def accepted_outputs(tag):
    grammar = Grammar.from_structural_tag(tag)
    return [
        name for name, text in COHERE_OUTPUTS.items() if _is_grammar_accept_string(grammar, text)
    ]


def refusal(tool, reasoning):
    try:
        ParserManager.get_parser(tool, reasoning, enable_auto_tools=True)
    except BaseException as error:
        return str(error)


found = {"mixed": refusal("cohere_command4", "graft_cohere")}
for flags, uses_both in {"both": True, "tools only": False}.items():
    sides = {
        name: grammars(name, name if uses_both else None)
        for name in ("cohere_command4", "graft_cohere", "beam", "graft_beam")
        if name.removeprefix("graft_") != "beam" or "beam" in ToolParserManager.list_registered()
    }
    for name in "cohere_command4", "graft_cohere":
        sides[name] = {k: accepted_outputs(x["tag"]) for k, x in sides[name].items() if x["tag"]}
    found[flags] = sides
Path(FILE).write_text(json.dumps(found))
