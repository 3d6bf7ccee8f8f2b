"""Wraps vLLM's serving code once a graft is requested. `seams` lists each place."""

import inspect
import os
import sys
from collections.abc import Callable, Mapping
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, Literal

from toolgraft.adapter import (
    PREFIX,
    Role,
    announce,
    check_seams,
    find_graft,
    is_graft_name,
    refuse,
    settings,
    start_serving,
    start_shadow,
    when_imported,
    wrap,
)
from toolgraft_vllm import history
from toolgraft_vllm.grammar_backends import keep_tags_on_xgrammar, obstacle_in
from toolgraft_vllm.seams import SEAMS
from toolgraft_vllm.special_tokens import keep_markers
from toolgraft_vllm.stock_parser import ServedModel

if TYPE_CHECKING:
    from toolgraft_vllm.parsers_in_use import ParsersInUse

Era = Literal["split", "early-unified", "unified"]

_OPENAI = "vllm.entrypoints.openai"
_ENDPOINTS = {
    "chat": ("OpenAIServingChat", "serving_chat", "chat_completion.serving"),
    "responses": ("OpenAIServingResponses", "serving_responses", "responses.serving"),
}
"""For each endpoint: vLLM's class, followed by its older and its newer module."""

_pending: list[Callable[[], None]] = []
"""Work that must wait until our parser classes can be looked up."""


@cache
def watch() -> None:
    for endpoint, (class_name, *modules) in _ENDPOINTS.items():
        for module in modules:
            when_imported(f"{_OPENAI}.{module}", partial(_wrap_serving, endpoint, class_name))
    when_imported(f"{_OPENAI}.serving_engine", history.wrap_preprocessing)
    when_imported("vllm.parser.parser_manager", _wrap_get_parser)
    when_imported("vllm.v1.structured_output", _wrap_grammar_init)
    for backend in ("Guidance", "Outlines"):
        module = f"vllm.v1.structured_output.backend_{backend.lower()}"
        when_imported(module, partial(keep_tags_on_xgrammar, f"{backend}Backend"))
    _attach_to_object_being_built()


def _attach_to_object_being_built() -> None:
    """Without a command line, as under Ray, a serving constructor is the first to request a graft.

    It is too late to wrap that constructor, so its arguments are read from its stack frame.
    """
    frame = inspect.currentframe()
    while frame := frame.f_back if frame else None:
        for endpoint, (class_name, *_) in _ENDPOINTS.items():
            if frame.f_code.co_name == "__init__" and class_name in frame.f_globals:
                given = dict(frame.f_locals)
                if isinstance(given.get("self"), frame.f_globals[class_name]):
                    _pending.append(partial(_attach, endpoint, given["self"], given))


def attach_pending() -> None:
    while _pending:
        _pending.pop()()


def refuse_unknown_chat_serving() -> None:
    """Refuse a fork that accepts our names, but serves chat from a module that we do not wrap."""
    folder = Path(str(sys.modules["vllm"].__file__)).parent / "entrypoints" / "openai"
    files = (folder / f"{module.replace('.', '/')}.py" for module in _ENDPOINTS["chat"][1:])
    if not any(file.is_file() for file in files) and _era() != "unified":
        refuse(
            "this vLLM serves chat in a way that toolgraft does not support; use a release "
            "from `toolgraft list`, or the stock parsers."
        )


def refuse_rust_frontend() -> None:
    if os.environ.get("VLLM_USE_RUST_FRONTEND", "0") not in ("", "0"):
        refuse(
            "vLLM's Rust frontend bypasses Python parsers; unset VLLM_USE_RUST_FRONTEND, or name "
            "no graft and run `toolgraft proxy --upstream URL` in front of it."
        )


def override_alias(builtin: str) -> str:
    """An alias for an overridden name, since vLLM picks its own Parser class for some names."""
    return f"{PREFIX}as_{builtin}"


@cache
def _era() -> Era:
    """Up to 0.22, 0.23 to 0.32, or from 0.33. Features decide, since forks have other versions."""
    try:
        parser = import_module("vllm.parser.abstract_parser").Parser
        if "finished" not in inspect.signature(parser.parse_delta).parameters:
            return "split"
    except (ImportError, AttributeError):
        return "split"
    return "unified" if hasattr(parser, "set_history_tool_call_count") else "early-unified"


def _parsers_in_use(
    tool: str | None, reasoning: str | None, harmony: bool
) -> "ParsersInUse | None":
    """The parsers in use, or None if neither is a graft. This also logs the start-up line."""
    calls, reasoner = find_graft("vllm", "tool", tool), find_graft("vllm", "reasoning", reasoning)
    if calls is None and reasoner is None:
        return None
    if harmony:
        refuse(
            "vLLM parses gpt-oss with Harmony, whichever parser is named; use the stock parsers, "
            "with `toolgraft proxy` in front."
        )
    _check_seams()
    if reasoner:
        reasoner = reasoner.beside(calls)
        manager = import_module("vllm.reasoning").ReasoningParserManager
        manager.get_reasoning_parser(reasoning).graft = reasoner
    from toolgraft_vllm.parsers_in_use import ParsersInUse

    in_use = ParsersInUse(
        reasoner, calls, bool(reasoning) and not reasoner, bool(tool) and not calls
    )
    announce("vllm", in_use.grafts)
    return in_use


@cache
def _check_seams() -> None:
    check_seams("vllm", SEAMS)


def _alias_if_overridden(role: Role, name: str | None) -> str | None:
    is_overridden = not is_graft_name(name) and find_graft("vllm", role, name)
    return override_alias(name) if name and is_overridden else name


def _wrap_serving(endpoint: str, class_name: str, module: ModuleType) -> None:
    @wrap(getattr(module, class_name), "__init__")
    def start(stock: Any, self: Any, engine_client: Any, *args: Any, **kwargs: Any) -> None:
        _attach(endpoint, self, {**kwargs, "engine_client": engine_client})
        stock(self, engine_client, *args, **kwargs)

    if endpoint == "responses":

        @wrap(module.ResponsesRequest, "to_sampling_params")
        def add_adjustments(stock: Any, self: Any, *args: Any, **kwargs: Any) -> Any:
            """Responses requests lack the fields that `adjust_request` would set."""
            from toolgraft_vllm.protocol import STRUCTURAL_TAG

            parameters = stock(self, *args, **kwargs)
            parameters.structured_outputs = getattr(
                self, STRUCTURAL_TAG, parameters.structured_outputs
            )
            for graft in ServedModel.grafts:
                keep_markers(parameters, graft, ServedModel.tokenizer)
            return parameters


def _attach(endpoint: str, serving: Any, given: Mapping[str, Any]) -> None:
    """Record what is served, and patch the object. `given` has its constructor's arguments."""
    engine, reasoning = given["engine_client"], given.get("reasoning_parser")
    config = engine.model_config
    ServedModel.model, ServedModel.model_type = str(config.model), config.hf_config.model_type
    tool = given.get("tool_parser") if given.get("enable_auto_tools") else None
    in_use = _parsers_in_use(tool, reasoning, ServedModel.model_type == "gpt_oss")
    ServedModel.grafts = in_use.grafts if in_use else []
    ServedModel.has_reasoning_parser = bool(reasoning)
    ServedModel.tokenizer = engine.tokenizer if in_use else None
    ServedModel.grammar_obstacle = obstacle_in(engine) if in_use else None
    ServedModel.history = start_serving("vllm", ServedModel.grafts)
    if ServedModel.history and hasattr(engine, "renderer"):
        history.wrap_renderer(engine.renderer)
    if in_use and _era() != "unified":
        ours = import_module(f"{__package__}.{endpoint}_endpoint")
        (ours.SplitEra if _era() == "split" else ours.EarlyUnifiedEra)(serving, in_use).take_over()
    if in_use and hasattr(serving, "create_messages"):
        import_module(f"{__package__}.messages_endpoint").take_over(serving)
    if settings().shadow and endpoint == "chat":
        start_shadow("vllm")
        import_module(f"{__package__}.shadow").watch(serving, engine.tokenizer)


def _wrap_get_parser(module: ModuleType) -> None:
    @wrap(module.ParserManager, "get_parser")
    def get_parser(stock: Any, *args: Any, **kwargs: Any) -> Any:
        call = inspect.signature(stock).bind(*args, **kwargs)
        given = call.arguments
        tool, reasoning = given.get("tool_parser_name"), given.get("reasoning_parser_name")
        tool_in_use = tool if given.get("enable_auto_tools") else None
        in_use = _parsers_in_use(tool_in_use, reasoning, bool(given.get("is_harmony")))
        if in_use is None:
            return stock(*args, **kwargs)
        given["tool_parser_name"] = _alias_if_overridden("tool", tool)
        given["reasoning_parser_name"] = _alias_if_overridden("reasoning", reasoning)
        parser = stock(*call.args, **call.kwargs)
        if _era() == "split":  # its Parser is never told that the text has ended
            return parser
        from toolgraft_vllm.unified_parser import take_over

        return take_over(parser, in_use)


def _wrap_grammar_init(module: ModuleType) -> None:
    @wrap(module.StructuredOutputManager, "grammar_init")
    def grammar_init(stock: Any, self: Any, request: Any) -> None:
        stock(self, request)
        shared = getattr(self, "reasoner", None)  # later releases build one for each request
        if request.structured_output_request and hasattr(
            shared or getattr(self, "reasoner_cls", None), "graft"
        ):
            from toolgraft_vllm.optional_reasoning import allow_optional_reasoning

            allow_optional_reasoning(self, request, shared or self._get_reasoner(request))
