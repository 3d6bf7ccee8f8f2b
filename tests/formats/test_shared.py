"""The built-in formats get the shared tests as any plugin's do."""

from toolgraft.testing import format_tests
from wire import FORMATS

# The first format of each reader has its memory traced, and these use the most of theirs.
FIRST = "hermes", "kimi_k2", "qwen3_xml", "mistral", "gemma4", "pythonic", "gpt_oss", "minimax_m3"

TestBuiltIn = format_tests(*FIRST, *FORMATS)
