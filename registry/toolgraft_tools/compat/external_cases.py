"""Converts the fixtures of the canitoolcall test suite to cases, if it is installed."""

from importlib.util import find_spec
from typing import Any

from toolgraft._registry import installed
from toolgraft.catalog._models import find_family
from toolgraft_tools.compat.cases import Case, ExpectedCall

_AMBIGUOUS = {"x-policy", "x-marker-in-reasoning"}
"""The suite's tags for outputs that we count as readable in two ways."""


def outside_cases() -> list[Case]:
    if find_spec("canitoolcall") is None:
        return []
    from canitoolcall.fixtures import load_families, load_fixtures

    prompts = {
        model.repo: model.default_generation_prompt
        for family in load_families().values()
        for model in family.reference_models
    }
    cases = (_case(fixture, prompts.get(fixture.models[0])) for fixture in load_fixtures())
    return [case for case in cases if case]


def _case(fixture: Any, default_prompt: str | None) -> Case | None:
    family = find_family(fixture.models[0], installed().models.values())
    if family is None:
        return None
    detector = installed().format(family.format).reasoning
    prompt, thinking = fixture.generation_prompt or default_prompt, family.thinking
    if detector and prompt and (fixture.generation_prompt != "" or thinking == "open"):
        thinking = detector.thinking_after(prompt)
    is_switched_off = fixture.thinking is False and family.thinking_switch
    if thinking == "auto" and (family.thinking == "off" or is_switched_off):
        thinking = "off"
    expected = fixture.expected
    return Case(
        id=fixture.id,
        format=family.format,
        text=fixture.raw_output,
        thinking=thinking,
        tools=list(fixture.tools),
        prior_calls=0,
        truncated="truncated" in fixture.tags,
        reasoning=expected and expected.reasoning_content,
        content=expected and expected.content,
        tool_calls=[
            ExpectedCall(call.name, dict(call.arguments), None)
            for call in (expected.tool_calls if expected else ())
        ],
        any_text=expected is None,
        is_outside=True,
        family=family.name,
        damaged="malformed" in fixture.tags,
        ambiguous=not _AMBIGUOUS.isdisjoint(fixture.tags),
    )
