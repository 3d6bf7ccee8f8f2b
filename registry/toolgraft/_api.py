"""The public functions: each checks its arguments, picks the detectors, and hands over to them."""

from collections.abc import Iterable, Mapping
from typing import Any, get_args

from toolgraft._errors import NoGrammarError, UsageError, unknown
from toolgraft._events import Message
from toolgraft._registry import installed
from toolgraft.catalog._models import find_family
from toolgraft.grammar import DEFAULT_HOLD, Hold, InvalidCalls, Stream, Thinking, ToolList, _render
from toolgraft.grammar._tools import Tools


def stream(
    format: str | None = None,
    *,
    model: str | None = None,
    tools: ToolList | None = None,
    thinking: Thinking | None = None,
    prompt: str | None = None,
    hold: Hold = DEFAULT_HOLD,
    prior_calls: int = 0,
    invalid_calls: InvalidCalls = "text",
) -> Stream:
    """Start parsing one response, in a `format` or in that of a `model`.

    Reasoning starts as `thinking` says, or else as the end of `prompt` shows, or else as the
    model does by default. A call is buffered until it is complete or `hold` characters long.
    `prior_calls` counts the conversation's earlier calls, for formats whose ids count on.
    `invalid_calls` says whether a malformed call is returned as text, or as an invalid call.
    """
    if thinking is not None:
        _check_thinking(thinking)
    if invalid_calls not in get_args(InvalidCalls):
        raise unknown("invalid_calls value", invalid_calls, get_args(InvalidCalls))
    if hold != "whole" and not (isinstance(hold, int) and hold >= 0):
        raise UsageError(f'hold must be a number of characters or "whole", not {hold!r}.')
    if not (isinstance(prior_calls, int) and prior_calls >= 0):
        raise UsageError(f"prior_calls must be a count, not {prior_calls!r}.")
    _check_tools(() if tools is None else tools)

    registry = installed()
    family = find_family(model, registry.models.values()) if model else None
    if format is None:
        if model is None:
            raise UsageError("Give a format or a model; `toolgraft list` shows the formats.")
        if family is None:
            raise UsageError(
                f"No format is known for the model {model!r}; "
                "give one of the formats that `toolgraft list` shows."
            )
        format = family.format
    detectors = registry.format(format)

    if thinking is None and prompt and detectors.reasoning:
        thinking = detectors.reasoning.thinking_after(prompt)
    return Stream(
        detectors.reasoning,
        detectors.tool_calls,
        tools=tools or (),
        thinking=thinking or (family.thinking if family else "auto"),
        hold=hold,
        prior_calls=prior_calls,
        invalid_calls=invalid_calls,
    )


def parse(
    text: str,
    format: str | None = None,
    *,
    model: str | None = None,
    tools: ToolList | None = None,
    thinking: Thinking | None = None,
    prompt: str | None = None,
    prior_calls: int = 0,
    truncated: bool = False,
    invalid_calls: InvalidCalls = "text",
) -> Message:
    """Parse one complete response. The arguments are those of `stream` and `Stream.finish`."""
    machine = stream(
        format,
        model=model,
        tools=tools,
        thinking=thinking,
        prompt=prompt,
        hold="whole",
        prior_calls=prior_calls,
        invalid_calls=invalid_calls,
    )
    return Message.from_events(machine.feed(text) + machine.finish(truncated))


def render(message: Message, format: str, *, thinking: Thinking = "auto") -> str:
    """The text that a model writes for this message, after a prompt that leaves it `thinking`."""
    _check_thinking(thinking)
    detectors = installed().format(format)
    if message.reasoning and (thinking == "off" or detectors.reasoning is None):
        raise UsageError(f"{format} cannot write reasoning with thinking {thinking!r}.")
    if message.tool_calls and detectors.tool_calls is None:
        raise UsageError(f"{format} has no tool calls.")
    for call in message.tool_calls:
        if not _render.is_object(call.arguments):
            raise UsageError(f"The arguments of {call.name!r} must be the text of a JSON object.")
    return _render.render(message, detectors.reasoning, detectors.tool_calls, thinking)


def structural_tag(
    format: str,
    tools: ToolList,
    tool_choice: str | Mapping[str, Any] = "auto",
    thinking: Thinking = "auto",
    parallel: bool = True,
) -> dict[str, Any]:
    """An xgrammar structural tag that lets a model write only calls that satisfy `tools`.

    `tool_choice` is "auto", "required" or a named tool, as in a chat request. `thinking` is how
    the prompt leaves reasoning. Raises NoGrammarError if the format cannot express these tools.
    """
    from toolgraft.grammar._structural_tag import build

    _check_thinking(thinking)
    _check_tools(tools)
    detectors, functions = installed().format(format), Tools(tools).parameters
    if isinstance(tool_choice, Mapping):
        name = next(iter(Tools([tool_choice]).parameters), "")
        if name not in functions:
            raise unknown("tool in tool_choice:", name, functions)
        functions, parallel = {name: functions[name]}, False
    elif tool_choice not in ("auto", "required"):
        raise UsageError(
            'tool_choice must be "auto", "required" or {"type": "function", "function": {"name": '
            f"...}}}}, not {tool_choice!r}."
        )
    if not functions:
        raise UsageError("tools must have at least one function with a name.")
    try:
        if detectors.tool_calls is None:
            raise NoGrammarError("it has no tool calls")
        required = tool_choice != "auto"
        return build(
            detectors.reasoning, detectors.tool_calls, functions, required, thinking, bool(parallel)
        )
    except NoGrammarError as reason:
        raise NoGrammarError(f"The format {format} has no grammar here: {reason}.") from None


def _check_tools(tools: object) -> None:
    if isinstance(tools, str | bytes | Mapping) or not isinstance(tools, Iterable):
        raise UsageError("tools must be a list of tool definitions, as in a chat request.")


def _check_thinking(thinking: Thinking) -> None:
    if thinking not in get_args(Thinking):
        raise unknown("thinking state", thinking, get_args(Thinking))
