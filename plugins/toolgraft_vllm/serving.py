"""Steps into vLLM's serving code, once a graft is asked for. `seams` lists each place."""

import inspect
import os
import sys
from collections.abc import Callable, Mapping
from functools import cache, partial, wraps
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, Literal

from toolgraft.adapter import (
    PREFIX,
    Graft,
    Role,
    announce,
    check_seams,
    is_graft_name,
    offered_grafts,
    override_is_set,
    refuse,
    when_imported,
    wrap,
)
from toolgraft_vllm.markers import keep_markers
from toolgraft_vllm.seams import SEAMS
from toolgraft_vllm.stock import Served

if TYPE_CHECKING:
    from toolgraft_vllm.pair import Pair

Era = Literal["split", "early-unified", "unified"]

_OPENAI = "vllm.entrypoints.openai"
_ENDPOINTS = {
    "chat": ("OpenAIServingChat", "serving_chat", "chat_completion.serving"),
    "responses": ("OpenAIServingResponses", "serving_responses", "responses.serving"),
}
"""Our module for each, and vLLM's class with its older and newer module."""

_pending: list[Callable[[], None]] = []
"""What must wait until our parser classes can be looked up."""


def watch() -> None:
    for endpoint, (class_name, *modules) in _ENDPOINTS.items():
        for module in modules:
            when_imported(f"{_OPENAI}.{module}", partial(_wrap_serving, endpoint, class_name))
    when_imported("vllm.parser.parser_manager", _wrap_get_parser)
    when_imported("vllm.v1.structured_output", _wrap_grammar_init)
    _adopt_the_one_being_built()


def _adopt_the_one_being_built() -> None:
    """Where no command line names a graft, as under Ray, a constructor is the first to ask."""
    frame = inspect.currentframe()
    while frame := frame.f_back if frame else None:
        for endpoint, (class_name, *_) in _ENDPOINTS.items():
            if frame.f_code.co_name == "__init__" and class_name in frame.f_globals:
                given = dict(frame.f_locals)
                if isinstance(given.get("self"), frame.f_globals[class_name]):
                    _pending.append(partial(_adopt, endpoint, given["self"], given))


def adopt_pending() -> None:
    while _pending:
        _pending.pop()()


def refuse_unseen_chat() -> None:
    """Refuse a fork that would take our names, and then serve chat somewhere that we do not see."""
    folder = Path(str(sys.modules["vllm"].__file__)).parent / "entrypoints" / "openai"
    files = (folder / f"{module.replace('.', '/')}.py" for module in _ENDPOINTS["chat"][1:])
    if not any(file.is_file() for file in files) and _era() != "unified":
        refuse(
            "this vLLM serves chat in a way that toolgraft cannot graft into; use a release "
            "that `toolgraft list` shows, or the stock parsers."
        )


def refuse_rust_frontend() -> None:
    if os.environ.get("VLLM_USE_RUST_FRONTEND", "0") not in ("", "0"):
        refuse("vLLM's Rust frontend passes Python parsers by; unset VLLM_USE_RUST_FRONTEND.")


def unkeyed(builtin: str) -> str:
    """A second name for an overridden one. vLLM picks a parser of its own by some names."""
    return f"{PREFIX}as_{builtin}"


@cache
def _era() -> Era:
    try:
        parser = import_module("vllm.parser.abstract_parser").Parser
        if "finished" not in inspect.signature(parser.parse_delta).parameters:
            return "split"
    except (ImportError, AttributeError):
        return "split"
    return "unified" if hasattr(parser, "set_history_tool_call_count") else "early-unified"


def _graft(role: Role, name: str | None) -> Graft | None:
    if not (is_graft_name(name) or override_is_set()):
        return None
    grafts = (graft for graft in offered_grafts("vllm") if graft.role == role)
    return next((graft for graft in grafts if name in (graft.name, *graft.overrides)), None)


def _pair(tool: str | None, reasoning: str | None, harmony: bool) -> "Pair | None":
    """The parsers in use, if either is ours. If so, say so."""
    calls, reasoner = _graft("tool", tool), _graft("reasoning", reasoning)
    if calls is None and reasoner is None:
        return None
    if harmony:
        refuse("vLLM parses gpt-oss with Harmony, whatever parser is named; use the stock names.")
    _check_seams()
    if reasoner:
        reasoner = reasoner.beside(calls)
        manager = import_module("vllm.reasoning").ReasoningParserManager
        manager.get_reasoning_parser(reasoning).graft = reasoner
    from toolgraft_vllm.pair import Pair

    pair = Pair(reasoner, calls, bool(reasoning) and not reasoner, bool(tool) and not calls)
    announce("vllm", pair.grafts)
    return pair


@cache
def _check_seams() -> None:
    check_seams("vllm", SEAMS)


def _unkeyed_if_ours(role: Role, name: str | None) -> str | None:
    return unkeyed(name) if name and _graft(role, name) and not is_graft_name(name) else name


def _wrap_serving(endpoint: str, class_name: str, module: ModuleType) -> None:
    @wrap(getattr(module, class_name), "__init__")
    def start(stock: Any, self: Any, engine_client: Any, *args: Any, **kwargs: Any) -> None:
        _adopt(endpoint, self, {**kwargs, "engine_client": engine_client})
        stock(self, engine_client, *args, **kwargs)

    if endpoint == "responses":

        @wrap(module.ResponsesRequest, "to_sampling_params")
        def decode_markers(stock: Any, *args: Any, **kwargs: Any) -> Any:
            """These requests lack the fields that `adjust_request` would set."""
            parameters = stock(*args, **kwargs)
            for graft in Served.grafts:
                keep_markers(parameters, graft, Served.tokenizer)
            return parameters


def _adopt(endpoint: str, serving: Any, given: Mapping[str, Any]) -> None:
    """`given` has the arguments of the serving object's constructor."""
    engine, reasoning = given["engine_client"], given.get("reasoning_parser")
    config = engine.model_config
    Served.model, Served.model_type = str(config.model), config.hf_config.model_type
    tool = given.get("tool_parser") if given.get("enable_auto_tools") else None
    pair = _pair(tool, reasoning, Served.model_type == "gpt_oss")
    Served.grafts, Served.reasons = pair.grafts if pair else [], bool(reasoning)
    Served.tokenizer = engine.tokenizer if pair else None
    if pair and _era() != "unified":
        ours = import_module(f"{__package__}.{endpoint}")
        (ours.Split if _era() == "split" else ours.Unified)(serving, pair).take_over()


def _wrap_get_parser(module: ModuleType) -> None:
    stock = module.ParserManager.get_parser.__func__

    @wraps(stock)
    def get_parser(*args: Any, **kwargs: Any) -> Any:
        call = inspect.signature(stock).bind(*args, **kwargs)
        given = call.arguments
        tool, reasoning = given.get("tool_parser_name"), given.get("reasoning_parser_name")
        tool_in_use = tool if given.get("enable_auto_tools") else None
        pair = _pair(tool_in_use, reasoning, bool(given.get("is_harmony")))
        if pair is None:
            return stock(*args, **kwargs)
        given["tool_parser_name"] = _unkeyed_if_ours("tool", tool)
        given["reasoning_parser_name"] = _unkeyed_if_ours("reasoning", reasoning)
        parser = stock(*call.args, **call.kwargs)
        if _era() == "split":
            return parser
        from toolgraft_vllm.unified_parser import take_over

        return take_over(parser, pair)

    module.ParserManager.get_parser = classmethod(get_parser)


def _wrap_grammar_init(module: ModuleType) -> None:
    @wrap(module.StructuredOutputManager, "grammar_init")
    def grammar_init(stock: Any, self: Any, request: Any) -> None:
        stock(self, request)
        shared = getattr(self, "reasoner", None)  # later releases build one for each request
        if request.structured_output_request and hasattr(
            shared or getattr(self, "reasoner_cls", None), "graft"
        ):
            from toolgraft_vllm.optional_reasoning import allow

            allow(self, request, shared or self._get_reasoner(request))
