"""Which model family a case belongs to. It is replayed with that family's own parser flags."""

from collections import defaultdict
from collections.abc import Sequence

from toolgraft._errors import unknown
from toolgraft._registry import installed
from toolgraft.catalog import ModelFamily
from toolgraft.grammar import Thinking
from toolgraft_tools.compat.cases import Case, CasesByFormat
from toolgraft_tools.identify.identity import family_reasons


def thinking_states(family: ModelFamily) -> list[Thinking]:
    """How the family's prompts can leave reasoning. The usual way comes first."""
    if not family_reasons(family):
        return ["off"]
    if family.thinking_switch is None:
        return [family.thinking]
    return [family.thinking, "open" if family.thinking == "off" else "off"]


def family_of(case: Case) -> ModelFamily | None:
    """The family that the case names, or else the first that fits it best, if any."""
    families = {family.name: family for family in installed().families(case.format)}
    if case.family is not None:
        if case.family not in families:
            raise unknown(f"family of {case.format} in the case {case.id}:", case.family, families)
        return families[case.family]

    def fitness(family: ModelFamily) -> tuple[bool, ...]:
        states = thinking_states(family)
        has_reasoning = family_reasons(family) or not case.reasoning
        return has_reasoning, case.thinking == states[0], case.thinking in states

    return max(families.values(), key=fitness, default=None)


def family_name(case: Case) -> str:
    """Empty for a format that has no family."""
    family = family_of(case)
    return family.name if family else ""


def by_family(by_format: CasesByFormat) -> list[Sequence[Case]]:
    groups: dict[tuple[str, str], list[Case]] = defaultdict(list)
    for format, cases in by_format.items():
        for case in cases:
            groups[format, family_name(case)].append(case)
    return list(groups.values())
