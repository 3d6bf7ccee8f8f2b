"""Run in an engine's environment: writes which of its attributes toolgraft replaces, as JSON.

python seams.py FILE ENGINE
"""

import argparse
import json
import logging
import sys
from functools import reduce
from importlib import import_module
from pathlib import Path

from packaging.version import Version

FILE, ENGINE = sys.argv[1:]


def attributes():
    found = {}
    for name, module in list(sys.modules.items()):
        for key, value in list(vars(module).items()) if name.startswith(ENGINE) else ():
            found[key, name] = value
            if isinstance(value, type):
                found |= {(f"{value.__name__}.{k}", id(value)): v for k, v in vars(value).items()}
    return found


def replaced_by(action):
    """A class may also gain an attribute, which hides one that it inherits."""
    before = attributes()
    classes = {owner for _, owner in before if isinstance(owner, int)}
    action()
    after = attributes()
    known = (key for key in after if key in before or key[1] in classes)
    return sorted({key[0] for key in known if after[key] is not before.get(key)})


def start_vllm(name):
    from vllm.reasoning import ReasoningParserManager
    from vllm.tool_parsers import ToolParserManager

    assert name in ToolParserManager.list_registered()
    ToolParserManager.get_tool_parser(name)
    ReasoningParserManager.get_reasoning_parser(name)


def start_sglang(name):
    from sglang.srt.server_args import ServerArgs

    parser = argparse.ArgumentParser()
    ServerArgs.add_cli_args(parser)
    arguments = parser.parse_args(["--model-path", "Kimi-K2.5", "--tool-call-parser", name])
    if "toolgraft_sglang.inject" in sys.modules:
        sys.modules["toolgraft_sglang.inject"].swap_names(arguments, arguments.__setattr__)


def outcome_without(seam):
    from toolgraft.adapter import check_seams

    said = []
    logging.getLogger(f"{ENGINE}.toolgraft").filters = [lambda each: said.append(each.getMessage())]
    module, _, path = seam.target.partition(":")
    *owners, name = path.split(".")
    owner = reduce(getattr, owners, import_module(module))
    kept = vars(owner)[name]
    delattr(owner, name)
    try:
        check_seams(ENGINE, SEAMS)
    except SystemExit as refusal:
        return {"refused": str(refusal)}
    finally:
        setattr(owner, name, kept)
    return {"logged": said}


if ENGINE == "sglang":
    from toolgraft_sglang.scripted.kernels import allow_absent_kernels

    allow_absent_kernels()
SEAMS = import_module(f"toolgraft_{ENGINE}.seams").SEAMS
version = Version(import_module(ENGINE).__version__)
here = {seam.name: seam for seam in SEAMS if seam.is_for(version)}
absent = [name for name, seam in here.items() if not seam.exists()]
start, stock = {"vllm": (start_vllm, "mistral"), "sglang": (start_sglang, "kimi_k2")}[ENGINE]
inject = import_module(f"toolgraft_{ENGINE}.inject").inject
start(stock)
required, optional = {
    "vllm": ("ToolParserManager.list_registered", "StructuredOutputManager.grammar_init"),
    "sglang": ("OpenAIServingChat._process_messages", "OpenAIServingChat._process_tool_call_id"),
}[ENGINE]
found = {
    "absent": absent,
    "without_graft": replaced_by(lambda: (inject(), start(stock))),
    "with_graft": replaced_by(lambda: start("graft_kimi_k2")),
    "required": outcome_without(here[required]),
    "optional": outcome_without(here[optional]),
}
Path(FILE).write_text(json.dumps(found))
