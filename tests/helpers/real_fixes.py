"""Real upstream fixes, cut from the difference between two mirrored releases."""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher

from toolgraft._registry import installed
from toolgraft_tools.patching.patch_writer import patch_text


@dataclass(frozen=True)
class RealFix:
    base: str
    fixed: str
    marks: dict[str, str]
    """For each file, a pattern that only the fix's hunks have."""
    reach: int = 0
    """Changes within twice this many lines of each other count as one hunk."""

    def diff(self, mirror):
        releases = mirror.open_all(map(installed().release, (self.base, self.fixed)))
        files = {}
        for path, mark in self.marks.items():
            old, new = ((each.read(path) or b"").decode() for each in releases)
            files[path] = old or None, self._with_marked_hunks(old, new, mark)
        header = {"name": "fix", "engine": "any", "purpose": "Any", "versions": ">0"}
        return patch_text(header, files).partition("\n\n")[2]

    def _with_marked_hunks(self, old_text, new_text, mark):
        old, new, lines = (text.splitlines(True) for text in (old_text, new_text, old_text))
        hunks = SequenceMatcher(None, old, new, autojunk=False).get_grouped_opcodes(self.reach)
        for hunk in reversed(list(hunks)):
            changes = [(old[a:b], new[c:d]) for kind, a, b, c, d in hunk if kind != "equal"]
            if any(re.search(mark, line) for gone, come in changes for line in gone + come):
                lines[hunk[0][1] : hunk[-1][2]] = new[hunk[0][3] : hunk[-1][4]]
        return "".join(lines)


_OPENAI = "vllm/entrypoints/openai"

NATIVE_IDS = RealFix(
    "vllm==0.15.1",
    "vllm==0.16.0",
    {
        f"{_OPENAI}/chat_completion/serving.py": "Use native ID",
        f"{_OPENAI}/engine/protocol.py": "native tool call ID",
        f"{_OPENAI}/engine/serving.py": r"id=tool_call\.id",
    },
    reach=3,
)
KIMI_REASONER = RealFix(
    "vllm==0.16.0",
    "vllm==0.17.0",
    {"vllm/reasoning/__init__.py": "KimiK2", "vllm/reasoning/kimi_k2_reasoning_parser.py": ""},
)
BILLING_HEADER = RealFix(
    "vllm==0.17.1", "vllm==0.18.0", {"vllm/entrypoints/anthropic/serving.py": "billing-header"}
)
GLM_FLAG = RealFix(
    "vllm==0.19.1",
    "vllm==0.20.0",
    {"vllm/tool_parsers/glm47_moe_tool_parser.py": "supports_required"},
)
# Cut so widely that it names two detectors and does not bring them.
OVERCUT_DETECTOR = RealFix(
    "sglang==0.5.9",
    "sglang==0.5.10",
    {"python/sglang/srt/parser/reasoning_parser.py": "tool_start_token|tokens_to|KimiK2Detector"},
    reach=3,
)
