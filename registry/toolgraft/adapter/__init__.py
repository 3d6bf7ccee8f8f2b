"""What the adapters of all engines share. This code runs inside an engine."""

from toolgraft.adapter._choices import Choices, is_graft_name
from toolgraft.adapter._forced import forced_list
from toolgraft.adapter._grafts import PREFIX, Graft, override_is_set, usual_name
from toolgraft.adapter._imports import when_imported
from toolgraft.adapter._prompt import (
    Prompt,
    may_think,
    needs_special_tokens,
    thinking_from_model,
    thinking_from_prompt,
)
from toolgraft.adapter._safe_stream import SafeStream
from toolgraft.adapter._script import SERVE_PATH, let_server_catch_up, read_script
from toolgraft.adapter._startup import announce, offered_grafts, refuse
from toolgraft.adapter._tokens import control_tokens, encode_output
from toolgraft.adapter._wrap import wrap
from toolgraft.catalog._models import ROLES, Role

__all__ = [
    "PREFIX",
    "ROLES",
    "SERVE_PATH",
    "Choices",
    "Graft",
    "Prompt",
    "Role",
    "SafeStream",
    "announce",
    "control_tokens",
    "encode_output",
    "forced_list",
    "is_graft_name",
    "let_server_catch_up",
    "may_think",
    "needs_special_tokens",
    "offered_grafts",
    "override_is_set",
    "read_script",
    "refuse",
    "thinking_from_model",
    "thinking_from_prompt",
    "usual_name",
    "when_imported",
    "wrap",
]
