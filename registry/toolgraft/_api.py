"""`parse`, `stream` and `render`: check the arguments, pick the detectors, start the machine."""

from collections.abc import Iterable, Mapping
from typing import get_args

from toolgraft._errors import UsageError, unknown
from toolgraft._events import Message
from toolgraft._registry import installed
from toolgraft.catalog._models import find_family
from toolgraft.grammar import DEFAULT_HOLD, Hold, InvalidCalls, Stream, Thinking, ToolList, _render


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
    if isinstance(tools, str | bytes | Mapping) or not isinstance(tools, Iterable | None):
        raise UsageError("tools must be a list of tool definitions, as in a chat request.")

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


def _check_thinking(thinking: Thinking) -> None:
    if thinking not in get_args(Thinking):
        raise unknown("thinking state", thinking, get_args(Thinking))
