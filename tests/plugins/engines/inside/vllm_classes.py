"""Run in vLLM's environment: drives our parser classes with no server, and writes JSON.

python vllm_classes.py FILE TOKENIZER CALL
"""

import json
import sys
from pathlib import Path

from transformers import AutoTokenizer
from vllm.reasoning import ReasoningParserManager
from vllm.tool_parsers import ToolParserManager, abstract_tool_parser

from toolgraft._registry import installed
from toolgraft_vllm.inject import inject

FILE, FOLDER, NO_CLOSER = sys.argv[1:]
TOKENIZER = AutoTokenizer.from_pretrained(FOLDER)
EOS = TOKENIZER.eos_token
TOOL = {"type": "function", "function": {"name": "f", "parameters": {"type": "object"}}}
REQUEST = abstract_tool_parser.ChatCompletionRequest(messages=[], tools=[TOOL])
inject()


def embedded(parser, extract, text, *request):
    """As Dynamo drives a parser: token by token, and a flush if the class says that it has one."""
    ids, deltas = TOKENIZER.encode(text), []
    for end in range(1, len(ids) + 1):
        texts = [TOKENIZER.decode(ids[:n]).removesuffix(EOS) for n in (end - 1, end)]
        step = texts[1][len(texts[0]) :], ids[: end - 1], ids[:end], ids[end - 1 : end]
        deltas.append(extract(*texts, *step, *request))
    if getattr(parser, "engine_based_streaming", False):
        deltas.append(parser.finish_streaming())
    return [delta for delta in deltas if delta]


def text_of(parts):
    return {key: "".join(getattr(d, key) or "" for d in parts) for key in ("reasoning", "content")}


def held_text():
    tools = ToolParserManager.get_tool_parser("graft_hermes")(TOKENIZER)
    thoughts = ReasoningParserManager.get_reasoning_parser("graft_hermes")(TOKENIZER)
    return {
        "tool": text_of(embedded(tools, tools.extract_tool_calls_streaming, "So a <", REQUEST)),
        "reasoning": text_of(
            embedded(thoughts, thoughts.extract_reasoning_streaming, "<think>So a </")
        ),
    }


def calls_with_no_finish_reason():
    found = {}
    for name, ending in {"closer": "</tool_call>", "end of turn": EOS, "nothing": ""}.items():
        tools = ToolParserManager.get_tool_parser("graft_glm47")(TOKENIZER)
        parts = embedded(tools, tools.extract_tool_calls_streaming, NO_CLOSER + ending, REQUEST)
        found[name] = "".join(c.function.arguments for d in parts for c in d.tool_calls)
    return found


def closers_that_start_the_grammar():
    """Each spelling, as words of the vocabulary and as a token of its own."""
    found = {}
    for format in ("hunyuan", "k2_horizon"):
        for closer in installed().reasoning[format].any_tags.closers:
            with_token = AutoTokenizer.from_pretrained(FOLDER)
            with_token.add_tokens([closer])
            for kind, tokenizer in (("spelled", TOKENIZER), ("token", with_token)):
                gate = ReasoningParserManager.get_reasoning_parser(f"graft_{format}")(tokenizer)
                ids = tokenizer.encode(f"Let me see{closer}")
                ends = [
                    gate.is_reasoning_end_streaming(ids[: n + 1], [i]) for n, i in enumerate(ids)
                ]
                found[f"{closer} {kind}"] = ends == [False] * (len(ids) - 1) + [True]
    return found


def stock_parsers():
    """For each family, the class that decides a graft's grammar, and vLLM's own for the model."""
    found = {}
    for family in installed().models.values():
        name = getattr(family.builtin.get("vllm"), "tool", None)
        is_here = family.models and name in ToolParserManager.list_registered()
        if is_here and family.format in ("glm45", "hunyuan", "hermes"):
            TOKENIZER.name_or_path = family.models[0].id
            graft = ToolParserManager.get_tool_parser(f"graft_{family.format}")
            classes = graft.stock.parser_class(TOKENIZER), ToolParserManager.get_tool_parser(name)
            found[family.name] = [each.__name__ for each in classes]
    return found


checks = held_text, calls_with_no_finish_reason, closers_that_start_the_grammar, stock_parsers
Path(FILE).write_text(json.dumps({check.__name__: check() for check in checks}))
