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
from tempfile import TemporaryDirectory


def vllm(expected):
    from vllm.model_executor.models.registry import ModelRegistry
    from vllm.reasoning import ReasoningParserManager

    try:
        from vllm.tool_parsers import ToolParserManager
    except ImportError:  # before 0.13.0
        from vllm.entrypoints.openai.tool_parsers import ToolParserManager

    def names(manager, loaded):
        return [*getattr(manager, loaded), *getattr(manager, "lazy_parsers", ())]

    def swaps(name):
        return by_config_classes(
            name, "vllm", "transformers_utils/configs/*.py", "models/*/config*.py"
        )

    registered = list(ModelRegistry.get_supported_archs())
    return {
        "architectures": registered,
        "renamed": renamed(expected, registered, swaps),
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
    return {
        "architectures": registered,
        "renamed": renamed(expected, registered, sglang_swaps),
        "tool_parsers": list(FunctionCallParser.ToolCallParserEnum),
        "reasoning_parsers": list(ReasoningParser.DetectorMap),
        "skipped": skipped,
    }


def renamed(expected, registered, swaps):
    unregistered = set(expected) - set(registered)
    return {old: new for old in unregistered for new in swaps(old) if new in registered}


def sglang_swaps(architecture):
    from sglang.srt.configs.model_config import get_config

    yield from by_config_classes(architecture, "sglang", "srt/configs/*.py")
    with TemporaryDirectory() as folder:
        # A checkpoint with its own config class, so that only the architecture can select one.
        code = "from transformers import PretrainedConfig\nclass Own(PretrainedConfig): pass\n"
        config = {"architectures": [architecture], "auto_map": {"AutoConfig": "own.Own"}}
        Path(folder, "own.py").write_text(code)
        Path(folder, "config.json").write_text(json.dumps(config))
        yield from get_config(folder, trust_remote_code=True).architectures


def by_config_classes(architecture, package, *patterns):
    """What the config classes that know of this name turn it into."""
    from transformers import PretrainedConfig

    root = Path(import_module(package).__file__).parent
    for file in (file for pattern in patterns for file in root.glob(pattern)):
        if f'"{architecture}"' not in file.read_text("utf-8"):
            continue
        module = import_module(".".join(file.relative_to(root.parent).with_suffix("").parts))
        for each in vars(module).values():
            if isinstance(each, type) and issubclass(each, PretrainedConfig):
                with suppress(TypeError, ValueError):  # it is for another model, and needs more
                    yield from each.from_dict({"architectures": [architecture]}).architectures


if __name__ == "__main__":
    file, engine, *expected = sys.argv[1:]
    Path(file).write_text(json.dumps({"vllm": vllm, "sglang": sglang}[engine](expected)))
