"""Wraps `/v1/responses`, which renders its prompt from a chat request but parses separately."""

from contextvars import ContextVar
from types import ModuleType
from typing import Any

from toolgraft.adapter import refuse, wrap
from toolgraft_sglang.registration import grafts_in
from toolgraft_sglang.request_state import (
    ChoiceState,
    ServedModel,
    current_choice,
    is_random,
    keep_markers,
    state_of,
)
from toolgraft_sglang.strict_calls import yield_to_text_format


class _CallIds:
    """Pairs each id that the model wrote with the random id that SGLang made for that call."""

    def __init__(self) -> None:
        self._unpaired: list[tuple[str, str]] = []
        self._paired: dict[str, str] = {}

    def note(self, id: str, name: str) -> None:
        if not is_random(id):
            self._unpaired.append((id, name))

    def in_place_of(self, random_id: str, name: str) -> str:
        if random_id not in self._paired and is_random(random_id):
            for call in self._unpaired:
                if call[1] == name:
                    self._unpaired.remove(call)
                    self._paired[random_id] = call[0]
                    break
        return self._paired.get(random_id, random_id)


_call_ids: ContextVar[_CallIds | None] = ContextVar("call_ids", default=None)


def wrap_serving(module: ModuleType) -> None:
    serving = module.OpenAIServingResponses

    @wrap(serving, "create_responses")
    def fix_arguments(create: Any, self: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        """This endpoint refuses arguments that are not JSON, or hides them, before it renders."""
        if ServedModel.history and isinstance(request.input, list):
            items = (each if isinstance(each, dict) else each.__dict__ for each in request.input)
            ServedModel.history.fix_arguments(x for x in items if x.get("type") == "function_call")
        return create(self, request, *args, **kwargs)

    @wrap(serving, "_process_messages")
    def note_state(render: Any, self: Any, chat_request: Any, *args: Any, **kwargs: Any) -> Any:
        """The task that renders a request's prompt also parses its response."""
        rendered = render(self, chat_request, *args, **kwargs)
        ids = _CallIds()
        _call_ids.set(ids)
        current_choice.set(ChoiceState(state_of(chat_request), on_call=ids.note))
        return rendered

    @wrap(serving, "_make_request")
    async def attach_state(make: Any, self: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        made = await make(self, request, *args, **kwargs)
        current_choice.get().request_state.attach(request)
        return made

    wrap(module.ResponsesRequest, "to_sampling_params")(keep_markers)
    wrap(module.ResponsesRequest, "to_sampling_params")(yield_to_text_format)

    @wrap(module.SimpleContext, "append_output")
    def note_end(append: Any, self: Any, output: Any) -> Any:
        if finish_reason := output["meta_info"].get("finish_reason"):
            current_choice.set(current_choice.get()._replace(finish_reason=finish_reason))
        return append(self, output)

    # Releases without this method stream only through Harmony, and have no function tools.
    if hasattr(serving, "responses_stream_generator_non_harmony"):
        _take_over_harmony(serving)
        _keep_native_ids(module.ResponseFunctionToolCall)


def _keep_native_ids(call_item: type) -> None:
    """The serving code makes ids inline, but every event and stored response uses this class."""

    @wrap(call_item, "__init__")
    def build(build: Any, self: Any, **fields: Any) -> None:
        if (ids := _call_ids.get()) and {"call_id", "name"} <= fields.keys():
            fields["call_id"] = ids.in_place_of(fields["call_id"], fields["name"])
        build(self, **fields)


def _take_over_harmony(serving: Any) -> None:
    """Serve gpt-oss as chat does, from its template and through the detectors."""

    def decide(self: Any, is_gpt_oss: bool) -> None:
        grafted = bool(grafts_in(self))
        if is_gpt_oss and grafted and self.tool_server is not None:
            refuse(
                "SGLang runs gpt-oss's built-in tools only through Harmony, which bypasses "
                "parsers; remove --tool-server and EXA_API_KEY, or use the stock parsers."
            )
        vars(self)["use_harmony"] = is_gpt_oss and not grafted

    serving.use_harmony = property(lambda self: vars(self)["use_harmony"], decide)
