"""Run in an engine's environment: writes what its imported registries hold, as JSON.

python registries.py FILE ENGINE [ARCHITECTURE...]

The architectures are those to ask the engine's config classes about, if its registry lacks them.
"""

import json
import logging
import re
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path


def vllm(_):
    from vllm.model_executor.models.registry import ModelRegistry
    from vllm.reasoning import ReasoningParserManager

    try:
        from vllm.tool_parsers import ToolParserManager
    except ImportError:  # before 0.13.0
        from vllm.entrypoints.openai.tool_parsers import ToolParserManager

    def names(manager, loaded):
        return [*getattr(manager, loaded), *getattr(manager, "lazy_parsers", ())]

    return {
        "architectures": list(ModelRegistry.get_supported_archs()),
        "tool_parsers": names(ToolParserManager, "tool_parsers"),
        "reasoning_parsers": names(ReasoningParserManager, "reasoning_parsers"),
    }


def sglang(expected):
    from toolgraft_sglang.scripted.kernels import allow_absent_kernels

    allow_absent_kernels()
    skipped = {}

    def note_skipped(record):
        if found := re.match(r"Ignore import error when loading (\S+): (.*)", record.getMessage()):
            skipped[found[1]] = found[2]

    logging.getLogger("sglang.srt.models.registry").addFilter(note_skipped)
    from sglang.srt.function_call.function_call_parser import FunctionCallParser
    from sglang.srt.models.registry import ModelRegistry
    from sglang.srt.parser.reasoning_parser import ReasoningParser

    registered = list(ModelRegistry.get_supported_archs())
    unregistered = set(expected) - set(registered)
    return {
        "architectures": registered,
        "renamed": {old: new for old in unregistered for new in swaps(old) if new in registered},
        "tool_parsers": list(FunctionCallParser.ToolCallParserEnum),
        "reasoning_parsers": list(ReasoningParser.DetectorMap),
        "skipped": skipped,
    }


def swaps(architecture):
    """What SGLang's config classes that know of this name turn it into."""
    from transformers import PretrainedConfig

    configs = import_module("sglang.srt.configs")
    for file in Path(configs.__file__).parent.glob("*.py"):
        if f'"{architecture}"' not in file.read_text("utf-8"):
            continue
        module = import_module(f"{configs.__name__}.{file.stem}")
        for each in vars(module).values():
            if isinstance(each, type) and issubclass(each, PretrainedConfig):
                with suppress(TypeError, ValueError):  # it is for another model, and needs more
                    yield from each(architectures=[architecture]).architectures


if __name__ == "__main__":
    file, engine, *expected = sys.argv[1:]
    Path(file).write_text(json.dumps({"vllm": vllm, "sglang": sglang}[engine](expected)))
