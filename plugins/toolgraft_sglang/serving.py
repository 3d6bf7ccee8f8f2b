"""Wraps chat serving, once a graft is asked for: our detectors need the request and its prompt."""

import inspect
from functools import cache, wraps
from types import ModuleType
from typing import Any

from toolgraft.adapter import Graft, announce, when_imported

_PROMPT = "_toolgraft_prompt"


class Served:
    """The one model of this process."""

    tokenizer: Any = None


def prompt_of(request: Any) -> Any:
    return getattr(request, _PROMPT, None)


@cache
def watch_serving() -> None:
    when_imported("sglang.srt.entrypoints.openai.serving_chat", _wrap_serving_chat)


def _wrap_serving_chat(module: ModuleType) -> None:
    serving_class = module.OpenAIServingChat
    start = serving_class.__init__
    convert = serving_class._convert_to_internal_request
    build_response = serving_class._build_chat_response

    def graft_for_calls(serving: Any) -> Graft | None:
        table = module.FunctionCallParser.ToolCallParserEnum
        return getattr(table.get(serving.tool_call_parser), "graft", None)

    @wraps(start)
    def start_and_announce(self: Any, *args: Any, **kwargs: Any) -> None:
        start(self, *args, **kwargs)
        Served.tokenizer = self.tokenizer_manager.tokenizer
        reasoner = module.ReasoningParser.DetectorMap.get(self.reasoning_parser)
        if hasattr(reasoner, "graft"):
            reasoner.graft = reasoner.graft.beside(graft_for_calls(self))
        if in_use := list(filter(None, (graft_for_calls(self), getattr(reasoner, "graft", None)))):
            announce("sglang", in_use)

    @wraps(convert)
    def convert_and_keep_prompt(self: Any, *args: Any, **kwargs: Any) -> Any:
        internal, request = convert(self, *args, **kwargs)
        # Not a field, so it is neither validated nor sent anywhere.
        vars(request)[_PROMPT] = internal.text or internal.input_ids
        return internal, request

    @wraps(build_response)
    def build_with_null_content(self: Any, *args: Any, **kwargs: Any) -> Any:
        """Newer releases write "" beside a lone call, whatever the detector returns."""
        response = build_response(self, *args, **kwargs)
        for choice in getattr(response, "choices", ()):
            if choice.message.tool_calls and graft_for_calls(self):
                choice.message.content = choice.message.content or None
        return response

    serving_class._build_chat_response = build_with_null_content
    serving_class.__init__ = start_and_announce
    serving_class._convert_to_internal_request = convert_and_keep_prompt
    _share_argument(module.ReasoningParser, "request", "request")
    _share_argument(module.FunctionCallParser, "tools", "offered_tools")


def _share_argument(parser_class: Any, argument: str, attribute: str) -> None:
    """Give a detector of ours one argument of the parser that builds it."""
    build = parser_class.__init__
    parameters = list(inspect.signature(build).parameters)[1:]

    @wraps(build)
    def build_and_share(self: Any, *args: Any, **kwargs: Any) -> None:
        build(self, *args, **kwargs)
        given = dict(zip(parameters, args, strict=False), **kwargs)
        if hasattr(self.detector, "graft") and given.get(argument) is not None:
            setattr(self.detector, attribute, given[argument])

    parser_class.__init__ = build_and_share
