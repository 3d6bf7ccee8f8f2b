"""The code that the adapters of all engines share. It runs inside an engine."""

from typing import TYPE_CHECKING

from toolgraft._lazy import on_first_use

_PUBLIC = {
    "._background": "never_raises",
    "._forced_calls": "ForcedCallStream forced_list",
    "._graft_names": "PREFIX Choices graft_is_requested has_settings is_graft_name override_is_set",
    "._grafts": "Graft usual_name",
    "._history_fixer": "HistoryFixer",
    "._import_hook": "when_imported",
    "._safe_stream": "SafeStream",
    "._script": "SERVE_PATH catch_up let_server_catch_up read_script",
    "._seams": "Seam check_seams",
    "._served_stream": "ServedStream",
    "._serving": "start_serving start_shadow",
    "._settings": "settings",
    "._shadow": "compare_in_shadow",
    "._startup": "announce find_graft offered_grafts refuse",
    "._strict": "strict_tag",
    "._thinking": "Prompt may_think thinking_from_model thinking_from_prompt",
    "._tokenizer": (
        "control_tokens decode_output encode_output needs_joined_tokens needs_special_tokens"
    ),
    "._truncation": "BlindStream is_cut",
    "._wrap": "wrap",
    "..catalog._models": "ROLES Role",
}

if TYPE_CHECKING:
    from toolgraft.adapter._background import *
    from toolgraft.adapter._forced_calls import *
    from toolgraft.adapter._graft_names import *
    from toolgraft.adapter._grafts import *
    from toolgraft.adapter._history_fixer import *
    from toolgraft.adapter._import_hook import *
    from toolgraft.adapter._safe_stream import *
    from toolgraft.adapter._script import *
    from toolgraft.adapter._seams import *
    from toolgraft.adapter._served_stream import *
    from toolgraft.adapter._serving import *
    from toolgraft.adapter._settings import *
    from toolgraft.adapter._shadow import *
    from toolgraft.adapter._startup import *
    from toolgraft.adapter._strict import *
    from toolgraft.adapter._thinking import *
    from toolgraft.adapter._tokenizer import *
    from toolgraft.adapter._truncation import *
    from toolgraft.adapter._wrap import *
    from toolgraft.catalog._models import *
else:
    __all__ = " ".join(_PUBLIC.values()).split()
    __getattr__, __dir__ = on_first_use(globals(), _PUBLIC)
