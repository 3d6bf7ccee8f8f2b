"""What happens as SGLang starts, once a graft is requested."""

import os
from collections.abc import Callable
from functools import cache
from typing import Any

from toolgraft.adapter import (
    Graft,
    announce,
    check_seams,
    find_graft,
    offered_grafts,
    refuse,
    settings,
    usual_name,
)
from toolgraft_sglang import registration, shadow
from toolgraft_sglang.era_0_5 import load_in_tokenizer_workers
from toolgraft_sglang.inject import ARGUMENTS, inject
from toolgraft_sglang.seams import SEAMS
from toolgraft_sglang.serving import watch_serving


def check_settings() -> None:
    if settings().shadow:
        shadow.watch_serving()
        load_in_tokenizer_workers(inject)


@cache
def activate() -> None:
    offered_grafts("sglang")  # this refuses a mistyped override
    registration.register_when_imported()
    watch_serving()
    shadow.watch_serving()
    load_in_tokenizer_workers(inject)


def swap_names(arguments: Any, assign: Callable[[str, str], None], model_type: str | None) -> None:
    for role, argument in ARGUMENTS.items():
        name = getattr(arguments, argument, None)
        if (graft := find_graft("sglang", role, name)) is None:
            continue
        _refuse_other_frontends(arguments)
        activate()
        if name == graft.name:  # an overridden name is a built-in one already
            usual = _usual_name(graft, str(arguments.model_path), model_type)
            assign(argument, registration.swap(graft, usual))


def check_and_announce(arguments: Any) -> None:
    """Done in the launcher: tokenizer workers log only warnings, and `Engine` serves no HTTP."""
    if in_use := registration.grafts_in(arguments):
        check_seams("sglang", SEAMS)
        announce("sglang", in_use)


def _usual_name(graft: Graft, model: str, model_type: str | None) -> str | None:
    by_name = usual_name("sglang", graft, model)
    if by_name or len(graft.builtin) < 2:
        return by_name
    return usual_name("sglang", graft, model, model_type or _model_type(model))


def _model_type(model: str) -> str | None:
    """Read the model's config here, since SGLang has not read it yet."""
    from transformers import PretrainedConfig

    try:
        found: str | None = PretrainedConfig.get_config_dict(model)[0].get("model_type")
    except (OSError, ValueError):  # SGLang accepts model sources that Transformers does not
        return None
    return found


def _refuse_other_frontends(arguments: Any) -> None:
    if os.environ.get("SGLANG_RUST_SERVER", "").lower() in ("1", "true", "yes", "y"):
        refuse(
            "SGLang's Rust server bypasses Python parsers; unset SGLANG_RUST_SERVER, or name no "
            "graft and run `toolgraft proxy --upstream URL` in front of it."
        )
    if getattr(arguments, "grpc_mode", False) or getattr(arguments, "smg_grpc_mode", False):
        refuse("over gRPC, SGLang leaves parsing to its router; serve HTTP to use toolgraft.")
