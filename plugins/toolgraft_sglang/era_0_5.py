"""Workarounds that only releases before SGLang 1.0 need."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

from toolgraft.adapter import when_imported, wrap
from toolgraft_sglang.logprobs import keep_streamed_logprobs


def wrap_serving_chat(module: ModuleType) -> None:
    if not hasattr(module.OpenAIServingChat, "_encoding_output"):
        keep_streamed_logprobs(module.OpenAIServingChat)
    if "parallel_tool_calls" in module.ChatCompletionRequest.model_fields:
        return

    @wrap(module.OpenAIServingChat, "_convert_to_internal_request")
    def read_dropped_field(convert: Any, self: Any, request: Any, raw_request: Any = None) -> Any:
        """Early releases lack this field, but Starlette still has the body that it parsed."""
        body = getattr(raw_request, "_json", {})
        vars(request)["parallel_tool_calls"] = body.get("parallel_tool_calls")
        return convert(self, request, raw_request)


def load_in_tokenizer_workers(load: Callable[[], None]) -> None:
    """These workers load no plugins, so after a swap they would silently use the stock parser.

    Each starts by unpickling data from the launcher, so we make that load the plugin.
    """

    def wrap_sharing(http_server: ModuleType) -> None:
        if hasattr(http_server, "load_plugins"):
            return

        @wrap(http_server, "write_data_for_multi_tokenizer")
        def share(write: Any, ports: Any, arguments: Any, scheduler_info: Any) -> Any:
            return write(ports, arguments, _LoadsFirst(load, scheduler_info))

    when_imported("sglang.srt.entrypoints.http_server", wrap_sharing)


class _LoadsFirst:
    """Unpickles as its value."""

    def __init__(self, load: Callable[[], None], value: object) -> None:
        self._parts = load, value

    def __reduce__(self) -> tuple[Any, ...]:
        return _load_and_return, self._parts


def _load_and_return(load: Callable[[], None], value: object) -> object:
    load()
    return value
