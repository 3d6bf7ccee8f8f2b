"""The code that the adapters of all engines share. It runs inside an engine."""

from typing import TYPE_CHECKING

from toolgraft._lazy import on_first_use

if TYPE_CHECKING:
    from toolgraft.adapter._background import never_raises
    from toolgraft.adapter._forced_calls import ForcedCallStream, forced_list
    from toolgraft.adapter._graft_names import (
        PREFIX,
        Choices,
        graft_is_requested,
        has_settings,
        is_graft_name,
        override_is_set,
    )
    from toolgraft.adapter._grafts import Graft, usual_name
    from toolgraft.adapter._history_fixer import HistoryFixer
    from toolgraft.adapter._import_hook import when_imported
    from toolgraft.adapter._safe_stream import SafeStream
    from toolgraft.adapter._script import SERVE_PATH, let_server_catch_up, read_script
    from toolgraft.adapter._seams import Seam, check_seams
    from toolgraft.adapter._served_stream import ServedStream
    from toolgraft.adapter._serving import start_serving, start_shadow
    from toolgraft.adapter._settings import settings
    from toolgraft.adapter._shadow import compare_in_shadow
    from toolgraft.adapter._startup import announce, find_graft, offered_grafts, refuse
    from toolgraft.adapter._thinking import (
        Prompt,
        may_think,
        thinking_from_model,
        thinking_from_prompt,
    )
    from toolgraft.adapter._tokenizer import (
        control_tokens,
        decode_output,
        encode_output,
        needs_joined_tokens,
        needs_special_tokens,
    )
    from toolgraft.adapter._truncation import BlindStream, is_cut
    from toolgraft.adapter._wrap import wrap
    from toolgraft.catalog._models import ROLES, Role
else:
    __getattr__, __dir__ = on_first_use(
        globals(),
        {
            "toolgraft.adapter._graft_names": (
                "PREFIX Choices graft_is_requested has_settings is_graft_name override_is_set"
            ),
            "toolgraft.adapter._truncation": "BlindStream is_cut",
            "toolgraft.adapter._forced_calls": "ForcedCallStream forced_list",
            "toolgraft.adapter._grafts": "Graft usual_name",
            "toolgraft.adapter._import_hook": "when_imported",
            "toolgraft.adapter._thinking": (
                "Prompt may_think thinking_from_model thinking_from_prompt"
            ),
            "toolgraft.adapter._safe_stream": "SafeStream",
            "toolgraft.adapter._script": "SERVE_PATH let_server_catch_up read_script",
            "toolgraft.adapter._seams": "Seam check_seams",
            "toolgraft.adapter._startup": "announce find_graft offered_grafts refuse",
            "toolgraft.adapter._tokenizer": (
                "control_tokens decode_output encode_output needs_joined_tokens"
                " needs_special_tokens"
            ),
            "toolgraft.adapter._background": "never_raises",
            "toolgraft.adapter._history_fixer": "HistoryFixer",
            "toolgraft.adapter._served_stream": "ServedStream",
            "toolgraft.adapter._serving": "start_serving start_shadow",
            "toolgraft.adapter._settings": "settings",
            "toolgraft.adapter._shadow": "compare_in_shadow",
            "toolgraft.adapter._wrap": "wrap",
            "toolgraft.catalog._models": "ROLES Role",
        },
    )

__all__ = [
    "PREFIX",
    "ROLES",
    "SERVE_PATH",
    "BlindStream",
    "Choices",
    "ForcedCallStream",
    "Graft",
    "HistoryFixer",
    "Prompt",
    "Role",
    "SafeStream",
    "Seam",
    "ServedStream",
    "announce",
    "check_seams",
    "compare_in_shadow",
    "control_tokens",
    "decode_output",
    "encode_output",
    "find_graft",
    "forced_list",
    "graft_is_requested",
    "has_settings",
    "is_cut",
    "is_graft_name",
    "let_server_catch_up",
    "may_think",
    "needs_joined_tokens",
    "needs_special_tokens",
    "never_raises",
    "offered_grafts",
    "override_is_set",
    "read_script",
    "refuse",
    "settings",
    "start_serving",
    "start_shadow",
    "thinking_from_model",
    "thinking_from_prompt",
    "usual_name",
    "when_imported",
    "wrap",
]
