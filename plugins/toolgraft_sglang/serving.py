"""Shows our detectors the request, its prompt and its tools, where SGLang does not."""

import inspect
from functools import cache, wraps
from types import ModuleType
from typing import Any

from toolgraft.adapter import announce, when_imported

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

    @wraps(start)
    def start_and_announce(self: Any, *args: Any, **kwargs: Any) -> None:
        start(self, *args, **kwargs)
        Served.tokenizer = self.tokenizer_manager.tokenizer
        classes = (
            module.FunctionCallParser.ToolCallParserEnum.get(self.tool_call_parser),
            module.ReasoningParser.DetectorMap.get(self.reasoning_parser),
        )
        if in_use := [cls.graft for cls in classes if hasattr(cls, "graft")]:
            announce("sglang", in_use)

    @wraps(convert)
    def convert_and_keep_prompt(self: Any, *args: Any, **kwargs: Any) -> Any:
        internal, request = convert(self, *args, **kwargs)
        # Not a field, so it is neither validated nor sent anywhere.
        vars(request)[_PROMPT] = internal.text or internal.input_ids
        return internal, request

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
