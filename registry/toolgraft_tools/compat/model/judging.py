"""Judges a reply against the text that the model generated, without using any parser."""

import re
from dataclasses import replace
from typing import NamedTuple

from toolgraft._registry import installed
from toolgraft_tools.compat.cases import Case
from toolgraft_tools.compat.judge import differences
from toolgraft_tools.compat.model.prompts import Prompt
from toolgraft_tools.compat.model.scripts import Script, says
from toolgraft_tools.compat.model.traced_server import Exchange
from toolgraft_tools.matrix.score import Difference


class Judgement(NamedTuple):
    differences: list[Difference]
    is_off_task: bool = False
    """The model did not do what was asked, so no reply could have been correct."""


def of_script(prompt: Prompt, format: str, scripts: list[Script], exchange: Exchange) -> Judgement:
    if exchange.trace and exchange.choice is None:
        return Judgement(
            [Difference("text under the grammar", scripts[0].text, exchange.text)], True
        )
    reasoning = scripts[exchange.choice or 0].reasoning
    content = prompt.content
    if content and content not in exchange.text:  # a grammar removed the spaces from its JSON
        content = content.replace(": ", ":")
    return Judgement(_differences(prompt, _case(prompt, format, reasoning, content), exchange))


def of_generated(prompt: Prompt, format: str, exchange: Exchange) -> Judgement:
    detectors, text = installed().format(format), exchange.text
    if not (exchange.trace and exchange.trace.steps):
        return Judgement([Difference("error", None, exchange.reply.error)])
    reasoning, answer = _parts(format, exchange.trace.given.prompt, text)
    is_cut = not exchange.trace.steps[-1].is_stop
    calls = detectors.tool_calls
    markers = [*calls.outer.openers, *calls.call.openers] if calls else []
    if prompt.calls:
        implied = prompt.calls[0].name if prompt.is_named else ""
        is_off_task = is_cut or not says(implied + answer, prompt.calls)
    else:
        is_off_task = any(marker in answer for marker in markers)
    detector = calls or detectors.reasoning
    assert detector is not None
    # Only a parser can tell what text goes with a call, or take the answer out of its tags.
    any_text = bool(prompt.calls or detector.channels or detector.answer)
    case = replace(_case(prompt, format, reasoning, answer), any_text=any_text, truncated=is_cut)
    found = _differences(prompt, case, exchange)
    if leaked := [marker for marker in markers if marker in (exchange.reply.content or "")]:
        found.append(Difference("markers in content", [], leaked))
    return Judgement(found, is_off_task)


def _parts(format: str, prompt: str, text: str) -> tuple[str | None, str]:
    """The reasoning and the answer, split at the first closer."""
    detector = installed().format(format).reasoning
    if detector is None:
        return None, text
    tags = detector.any_tags
    openers, closers = ("|".join(map(re.escape, each)) for each in (tags.openers, tags.closers))
    start = "" if detector.thinking_after(prompt) == "open" else rf"\s*(?:{openers})"
    found = re.fullmatch(rf"(?s){start}(.*?)(?:(?:{closers})(.*))?", text)
    return (found[1], found[2] or "") if found else (None, text)


def _case(prompt: Prompt, format: str, reasoning: str | None, content: str | None) -> Case:
    return Case(prompt.id, format, "", "auto", [], 0, False, reasoning, content, [*prompt.calls])


def _differences(prompt: Prompt, case: Case, exchange: Exchange) -> list[Difference]:
    reply = exchange.reply
    if prompt.is_named and reply.finish_reason == "stop":  # as in OpenAI's own API
        reply = replace(reply, finish_reason=case.finish_reason)
    return differences(case, reply)
