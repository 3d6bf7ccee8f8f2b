"""Writes the pages that are made from the code: python docs/generate.py"""

import inspect
import re
from pathlib import Path

import score_tables
import toolgraft_formats
from reference_pages import code, commands_page, hooks_page, table
from toolgraft._registry import installed
from toolgraft.adapter import ROLES
from toolgraft.adapter._grafts import heir

NOTICE = "<!-- Made by docs/generate.py. Change the code, and run it again. -->"

_FROM_CHECKPOINT = "It has no format of its own: it follows a template in the checkpoint."
_NO_SPLIT = "It splits nothing, and only puts `<think>` before the content."
_IDS_ONLY = "Its markers are control tokens that the engine never turns into text."
LEFT_OUT = {
    ("vllm", "tool"): {"hf": _FROM_CHECKPOINT},
    ("vllm", "reasoning"): {
        "hf": _FROM_CHECKPOINT,
        "minicpmv": "It also rewrites `\\n` in the answer, and toolgraft never changes text. "
        "Without that, the format is `qwen3_xml`.",
        "minimax_m2_append_think": _NO_SPLIT,
    },
    ("sglang", "tool"): {"ergo": _IDS_ONLY, "response_template": _FROM_CHECKPOINT},
    ("sglang", "reasoning"): {
        "ergo": _IDS_ONLY,
        "minimax-append-think": _NO_SPLIT,
        "response_template": _FROM_CHECKPOINT,
    },
}


def formats_page():
    parts = [
        "# Formats",
        "Each section shows what the models write. *Thinking* is how reasoning starts when neither "
        "a prompt nor `thinking` is given. *Evidence* is a template, test or parser in vLLM 0.35.0 "
        "or SGLang 1.0.1 from which the format was read.",
    ]
    for module in toolgraft_formats.MODULES:
        rows = [
            [each.name, f"`{each.format}`", each.thinking, each.evidence] for each in module.MODELS
        ]
        formats = code(detector.format for detector in module.DETECTORS)
        parts += [
            f"## {formats or module.MODELS[0].name}",
            inspect.getdoc(module),
            table(["Family", "Format", "Thinking", "Evidence"], rows),
        ]
    return parts


def names_page():
    registry = installed()
    parts = [
        "# Built-in parser names",
        "The [format](formats.md) that does the job of each parser in vLLM 0.35.0 and SGLang "
        "1.0.1, and of two older names. Where a name serves several, `TOOLGRAFT_OVERRIDE=all` "
        "puts the first under it.",
    ]
    formats = [format.name for format in registry.formats]
    for engine in ("vllm", "sglang"):
        for role in ROLES:
            served = sorted(registry.builtin(engine, role).items())
            rows = [
                [
                    f"`{name}`",
                    code([heir(families, formats), *(each.format for each in families)]),
                    ", ".join(each.name for each in families),
                ]
                for name, families in served
            ]
            rows += [[f"`{name}`", "none", why] for name, why in LEFT_OUT[engine, role].items()]
            parts += f"## {engine} {role} parsers", table(["Name", "Format", "Families"], rows)
    return parts


PAGES = {
    "builtin-names.md": names_page,
    "commands.md": commands_page,
    "formats.md": formats_page,
    "hooks.md": hooks_page,
}
SCORES = {"compat.md": score_tables.all_releases, "../README.md": score_tables.headline}


def pages():
    made = {}
    for name, page in PAGES.items():
        title, *parts = page()
        made[Path(__file__).parent / name] = "\n\n".join([title, NOTICE, *parts]) + "\n"
    for name, scores in SCORES.items():
        path = Path(__file__).parent / name
        before, _, after = re.split(
            r"(?s)(?<=<!-- scores -->)(.*)(?=<!-- end -->)", path.read_text("utf-8")
        )
        made[path] = f"{before}\n{scores()}\n{after}"
    return made


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
