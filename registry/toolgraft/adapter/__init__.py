"""What the adapters of all engines share. This code runs inside an engine."""

from toolgraft.adapter._grafts import PREFIX, Graft, override_is_set
from toolgraft.adapter._imports import when_imported
from toolgraft.adapter._prompt import Prompt, may_think, thinking_from_model, thinking_from_prompt
from toolgraft.adapter._script import let_server_catch_up, read_script
from toolgraft.adapter._startup import announce, offered_grafts, refuse
from toolgraft.catalog._models import ROLES, Role

__all__ = [
    "PREFIX",
    "ROLES",
    "Graft",
    "Prompt",
    "Role",
    "announce",
    "let_server_catch_up",
    "may_think",
    "offered_grafts",
    "override_is_set",
    "read_script",
    "refuse",
    "thinking_from_model",
    "thinking_from_prompt",
    "when_imported",
]
