"""Wraps `/v1/responses`, which renders its prompt from a chat request but parses by its own."""

from contextvars import ContextVar
from types import ModuleType
from typing import Any

from toolgraft.adapter import refuse
from toolgraft_sglang import names
from toolgraft_sglang.seams import wrap
from toolgraft_sglang.turn import turn_of

_being_rendered: ContextVar[Any] = ContextVar("being_rendered", default=None)


def wrap_serving(module: ModuleType) -> None:
    serving = module.OpenAIServingResponses

    @wrap(serving, "_make_request")
    async def note_request(render: Any, self: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        before = _being_rendered.set(request)
        try:
            return await render(self, request, *args, **kwargs)
        finally:
            _being_rendered.reset(before)

    @wrap(serving, "_process_messages")
    def copy_turn(render: Any, self: Any, chat_request: Any, *args: Any, **kwargs: Any) -> Any:
        rendered = render(self, chat_request, *args, **kwargs)
        if (turn := turn_of(chat_request)) and (request := _being_rendered.get()):
            turn.attach(request)
        return rendered

    @wrap(module.ResponsesRequest, "to_sampling_params")
    def keep_markers(convert: Any, self: Any, *args: Any, **kwargs: Any) -> Any:
        parameters = convert(self, *args, **kwargs)
        if (turn := turn_of(self)) and turn.keeps_special_tokens:
            parameters["skip_special_tokens"] = False
        return parameters

    # Before this method came, only Harmony could stream, and there were no function tools.
    if hasattr(serving, "responses_stream_generator_non_harmony"):
        _take_over_harmony(serving)


def _take_over_harmony(serving: Any) -> None:
    """Serve gpt-oss as chat does, from its template and through the detectors."""

    def decide(self: Any, is_gpt_oss: bool) -> None:
        grafted = bool(names.grafts_in(self))
        if is_gpt_oss and grafted and self.tool_server is not None:
            refuse(
                "SGLang runs gpt-oss's built-in tools only through Harmony, which passes parsers "
                "by; drop --tool-server and EXA_API_KEY, or use the stock parsers."
            )
        vars(self)["use_harmony"] = is_gpt_oss and not grafted

    serving.use_harmony = property(lambda self: vars(self)["use_harmony"], decide)
