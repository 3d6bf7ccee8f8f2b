"""Builds the answers of a scripted model.

A model writes a turn the way its chat template renders one, so the template is the first source.
toolgraft's `render` fills in only what the template leaves out.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from toolgraft._api import render
from toolgraft._events import Message, ToolCall
from toolgraft._registry import installed
from toolgraft.grammar import Thinking
from toolgraft_tools.compat.cases import ExpectedCall
from toolgraft_tools.compat.model.prompts import (
    PROMPTS,
    THOUGHT,
    Prompt,
    arguments_of,
    turn_with_results,
)
from toolgraft_tools.compat.model.tested_model import TestedModel
from toolgraft_tools.compat.model.traced_server import TracedServer

_RESULT = "The tool's result."
_ESCAPES = re.compile(r"(?:\\u[0-9a-fA-F]{4})+")
_ID_MEMBER = re.compile(r', ?"id": ?"\w+"')


@dataclass(frozen=True)
class Script:
    text: str
    reasoning: str | None


class Scripts:
    def __init__(self, model: TestedModel, side: TracedServer) -> None:
        self._model, self._side = model, side
        self._format = installed().format(model.format)

    def of(self, prompt: Prompt) -> list[Script]:
        """The most natural answer, followed by fallbacks for when a grammar forbids it.

        The list is empty if the model's chat template cannot express the answer.
        """
        thinking = self._thinking(prompt)
        thinks = thinking == "open" or (thinking == "auto" and self._model.reasons)
        thinks = thinks and not (prompt.without_thinking and thinking == "auto")
        sample = replace(PROMPTS[0], without_thinking=prompt.without_thinking)
        turn, stop = self._turn(sample, thinks)
        if prompt.calls and turn:
            turn, stop = self._turn(replace(prompt, messages=sample.messages), thinks)
            if not turn:
                return []
        detector = self._format.tool_calls or self._format.reasoning
        assert detector is not None
        is_indivisible = detector.channels or detector.answer  # it cannot be built from parts
        if is_indivisible and not (prompt.calls and turn and (THOUGHT in turn) == thinks):
            turn = self._render(prompt, thinking, thinks)
        thought, answer = self._split(turn, thinking) if thinks else ("", turn)
        if not (is_indivisible or (prompt.calls and turn)):
            answer = self._render(prompt, "off", False)
        bare = _under_a_grammar(prompt)
        answers = [answer, answer.lstrip(), *self._without_header(answer, prompt)]
        # A grammar may allow only the tokenizer's own stop token.
        answers = [*(each + stop for each in answers if prompt.calls), *answers, *bare]
        leads = (thought, thought.rstrip()) if thought else ()
        scripts = [Script(lead + each, THOUGHT) for each in answers for lead in leads]
        scripts += (Script(each, None) for each in ([*bare, answer.lstrip()] if leads else answers))
        # No grammar allows the id that a template puts in a call's JSON.
        scripts += [replace(each, text=_ID_MEMBER.sub("", each.text)) for each in scripts]
        return list(dict.fromkeys(scripts))

    def _without_header(self, answer: str, prompt: Prompt) -> list[str]:
        """A grammar for channels may begin in the middle of a message's header."""
        detector = self._format.tool_calls
        if not (detector and detector.channels and prompt.calls):
            return []
        starts = sorted({answer.find(marker) for marker in detector.markers} - {-1})
        return [answer[start:] for start in starts if says(answer[start:], prompt.calls)]

    def _thinking(self, prompt: Prompt) -> Thinking:
        trace, detector = self._side.render(prompt), self._format.reasoning
        if detector is None:
            return "off"
        return detector.thinking_after(trace.given.prompt) if trace else "auto"

    def _turn(self, prompt: Prompt, thinks: bool) -> tuple[str, str]:
        """How the template renders the prompt's calls, if it does, and the token that ends them."""
        if not (self._format.tool_calls and (before := self._side.render(prompt))):
            return "", ""
        # Some engines refuse reasoning in the history of a model that they think has none.
        for thought in dict.fromkeys([THOUGHT if thinks else None, None]):
            messages = [*prompt.messages, *turn_with_results(prompt.calls, _RESULT, thought)]
            if after := self._side.render(
                replace(prompt, messages=messages), before.given.prompt_ids
            ):
                turn, question = after.given.quoted, prompt.messages[-1]["content"]
                is_alone = _RESULT not in turn and question not in turn
                if is_alone and says(turn, prompt.calls):
                    return turn, after.given.quoted_stop
        return "", ""

    def _split(self, turn: str, thinking: Thinking) -> tuple[str, str]:
        """Splits a turn into reasoning that contains `THOUGHT`, in the turn's own tags, and the
        rest.
        """
        detector = self._format.reasoning
        assert detector is not None
        closers = "|".join(map(re.escape, detector.any_tags.closers))
        found = re.fullmatch(rf"(?s)(.*?)((?:{closers})\s*)(.*)", turn)
        if found and THOUGHT in found[1]:
            return found[1] + found[2], found[3]
        opens = found and any(opener in found[1] for opener in detector.any_tags.openers)
        if found and (opens or thinking == "open"):
            return found[1] + THOUGHT + found[2], found[3]
        thought = render(Message(THOUGHT, None, []), self._format.name, thinking=thinking)
        return thought, found[3] if found else turn

    def _render(self, prompt: Prompt, thinking: Thinking, thinks: bool) -> str:
        calls = [ToolCall("", call.name, arguments_of(call)) for call in prompt.calls]
        message = Message(THOUGHT if thinks else None, prompt.content, calls)
        return render(message, self._format.name, thinking=thinking)


def says(text: str, calls: Sequence[ExpectedCall]) -> bool:
    """Whether a text contains each call's name and argument values, in any markup."""
    values = (value for call in calls for value in (call.name, *call.arguments.values()))
    text = _ESCAPES.sub(lambda found: json.loads(f'"{found[0]}"'), text)
    spellings = ({str(value), json.dumps(value)} for value in values)
    return all(any(spelling in text for spelling in each) for each in spellings)


def _under_a_grammar(prompt: Prompt) -> list[str]:
    """The bare JSON that engines force for a constrained request. Their keys differ."""
    if "response_format" in prompt.options and prompt.content:
        return [prompt.content]
    if not prompt.is_forced:
        return []
    lists = (
        [{"name": call.name, key: call.arguments} for call in prompt.calls]
        for key in ("parameters", "arguments")
    )
    return [*map(arguments_of, prompt.calls[: prompt.is_named]), *map(json.dumps, lists)]
