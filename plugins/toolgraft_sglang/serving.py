"""Wraps SGLang's chat serving code, which the Responses and Messages endpoints also use."""

import inspect
from copy import copy
from types import ModuleType, SimpleNamespace
from typing import Any

from toolgraft.adapter import (
    Graft,
    announce,
    may_think,
    needs_joined_tokens,
    needs_special_tokens,
    start_serving,
    thinking_from_prompt,
    when_imported,
    wrap,
)
from toolgraft_sglang import era_0_5, era_1_0, history, responses_endpoint
from toolgraft_sglang.registration import graft_under, grafts_in, parser_table
from toolgraft_sglang.request_state import (
    NEEDS_OBJECTS,
    ChoiceState,
    RequestState,
    ServedModel,
    current_choice,
    is_random,
    keep_markers,
    state_of,
)
from toolgraft_sglang.strict_calls import constrain

_DECODING = {
    "skip_special_tokens": needs_special_tokens,
    "spaces_between_special_tokens": needs_joined_tokens,
}


def watch_serving() -> None:
    when_imported("sglang.srt.entrypoints.openai.serving_chat", _wrap_serving_chat)
    when_imported(
        "sglang.srt.entrypoints.openai.serving_responses", responses_endpoint.wrap_serving
    )
    when_imported("sglang.srt.entrypoints.anthropic.serving", _wrap_messages)


def _wrap_messages(module: ModuleType) -> None:
    @wrap(module.AnthropicServing, "_convert_to_chat_completion_request")
    def convert_and_mark(convert: Any, *args: Any, **kwargs: Any) -> Any:
        request = convert(*args, **kwargs)
        vars(request)[NEEDS_OBJECTS] = True
        return request


def _wrap_serving_chat(module: ModuleType) -> None:
    from toolgraft_sglang.forced_calls import take_over_json_arrays

    take_over_json_arrays()
    _wrap_start(module.OpenAIServingChat)
    _wrap_prompts(module.OpenAIServingChat)
    _wrap_parsing(module.OpenAIServingChat)
    wrap(module.ChatCompletionRequest, "to_sampling_params")(keep_markers)
    _share_request(module.ReasoningParser)
    _share_tools(module.FunctionCallParser)
    history.keep_reasoning(module)
    era_0_5.wrap_serving_chat(module)
    era_1_0.wrap_serving_chat(module)


def _wrap_start(chat: type) -> None:
    @wrap(chat, "__init__")
    def start_and_announce(start: Any, self: Any, *args: Any, **kwargs: Any) -> None:
        start(self, *args, **kwargs)
        ServedModel.tokenizer = self.tokenizer_manager.tokenizer
        if graft := graft_under("reasoning", self.reasoning_parser):
            reasoner: Any = parser_table("reasoning")[self.reasoning_parser]
            reasoner.graft = graft.beside(graft_under("tool", self.tool_call_parser))
        ServedModel.history = start_serving("sglang", in_use := grafts_in(self))
        if in_use:
            announce("sglang", in_use)


def _wrap_prompts(chat: type) -> None:
    @wrap(chat, "_process_messages")
    def render_and_note(render: Any, self: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        in_use = grafts_in(self)
        if not in_use:
            return render(self, request, *args, **kwargs)
        rendered = history.render_fixed(request, lambda each: render(self, each, *args, **kwargs))
        thinking, graft = None, graft_under("reasoning", self.reasoning_parser)
        if graft and graft.reasoning and (prompt := rendered.prompt or rendered.prompt_ids):
            continued = request.continue_final_message
            thinking = thinking_from_prompt(
                graft.reasoning, ServedModel.tokenizer, prompt, continued
            )
        # Newer releases also take tools from the messages.
        tools = self._effective_tools(request) if hasattr(self, "_effective_tools") else None
        tools, tool_graft = tools or request.tools or (), graft_under("tool", self.tool_call_parser)
        has_our_tag = bool(
            tools and tool_graft and constrain(self, request, rendered, tool_graft, tools, thinking)
        )
        RequestState(
            thinking=thinking,
            tools=tools,
            tool_graft=tool_graft,
            has_our_tag=has_our_tag,
            prior_calls=self._get_history_tool_calls_cnt(request),
            one_call_only=getattr(request, "parallel_tool_calls", True) is False,
            has_reasoning_graft=graft is not None and getattr(request, "separate_reasoning", True),
            needs_objects=NEEDS_OBJECTS in vars(request),
            disabled_parameters=[
                name
                for name, needs in _DECODING.items()
                if any(needs(graft, ServedModel.tokenizer) for graft in in_use)
            ],
        ).attach(request)
        # SGLang set this while rendering, before we had seen the prompt.
        if hasattr(rendered, "require_reasoning"):
            rendered.require_reasoning = self._get_reasoning_from_request(request)
        return rendered

    if hasattr(chat, "_get_enable_thinking_from_request"):
        return  # in 0.5.6 the scheduler is not told whether a request reasons

    @wrap(chat, "_get_reasoning_from_request")
    def reasons_first(by_name: Any, self: Any, request: Any) -> bool:
        """Whether the grammar waits for reasoning to end. If none starts, it never applies."""
        state, graft = state_of(request), graft_under("reasoning", self.reasoning_parser)
        if not (state.thinking and graft):
            return bool(by_name(self, request))
        if state.thinking == "auto":
            return _usually_thinks(graft, self.reasoning_parser) and by_name(self, request)
        return state.thinking == "open"


def _usually_thinks(graft: Graft, name: str) -> bool:
    """SGLang assumes that a model thinks whenever it does not know the parser's name."""
    assert graft.reasoning is not None
    return name != graft.name and may_think(graft.reasoning, ServedModel.tokenizer)


def _wrap_parsing(chat: type) -> None:
    def note_step(
        parse: Any, self: Any, index: int, delta: str, parsers: Any, *args: Any, **kwargs: Any
    ) -> Any:
        output, request, *_ = args
        current_choice.set(ChoiceState(state_of(request), output["meta_info"].get("finish_reason")))
        return parse(self, index, delta, parsers, *args, **kwargs)

    wrap(chat, "_process_reasoning_stream")(note_step)
    wrap(chat, "_process_tool_call_stream")(note_step)

    @wrap(chat, "_build_chat_response")
    def build(build: Any, self: Any, request: Any, outputs: Any, *args: Any, **kwargs: Any) -> Any:
        state = state_of(request)
        choices = (ChoiceState(state, output["meta_info"]["finish_reason"]) for output in outputs)
        with ChoiceState(state, in_order=choices).current():
            response = build(self, request, outputs, *args, **kwargs)
        for message in (choice.message for choice in getattr(response, "choices", ())):
            if message.tool_calls and state.tool_graft:
                message.content = message.content or None  # newer releases write ""
                if state.one_call_only:  # SGLang parses forced JSON itself
                    del message.tool_calls[1:]
        return response

    @wrap(chat, "_process_tool_calls")
    def note_finish_reason(
        parse: Any, self: Any, text: str, tools: Any, finish_reason: Any, *args: Any, **kwargs: Any
    ) -> Any:
        # Copy the finish reason, since SGLang overwrites it as soon as it sees a call.
        with current_choice.get()._replace(finish_reason=copy(finish_reason)).current():
            return parse(self, text, tools, finish_reason, *args, **kwargs)

    @wrap(chat, "_process_tool_call_id")
    def keep_native_id(make_id: Any, self: Any, call: Any, *args: Any, **kwargs: Any) -> Any:
        """Use our id, unless it is random and SGLang has an id scheme for this parser name."""
        theirs, ours = make_id(self, call, *args, **kwargs), getattr(call, "_id", "")
        has_scheme = is_random(ours) and not is_random(theirs)
        return theirs if has_scheme else ours or theirs


def _share_request(reasoning_parser: Any) -> None:
    parameters = list(inspect.signature(reasoning_parser.__init__).parameters)[1:]

    @wrap(reasoning_parser, "__init__")
    def build_and_share(build: Any, self: Any, *args: Any, **kwargs: Any) -> None:
        given = dict(zip(parameters, args, strict=False), **kwargs)
        request = given.get("request")
        if "request" not in parameters:  # before 0.5.9
            request = SimpleNamespace()
            current_choice.get().request_state.attach(request)
        if state_of(request).thinking:
            # The prompt decides, and some stock constructors refuse False.
            given["force_reasoning"] = None
        build(self, **given)
        if hasattr(self.detector, "graft"):
            self.detector.request = request


def _share_tools(function_call_parser: Any) -> None:
    @wrap(function_call_parser, "__init__")
    def build_and_share(build: Any, self: Any, *args: Any, **kwargs: Any) -> None:
        build(self, *args, **kwargs)
        if hasattr(self.detector, "graft"):
            self.detector.offered_tools = self.tools
