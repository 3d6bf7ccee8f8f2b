"""Selects the cases that a run replays."""

from collections import Counter, defaultdict
from pathlib import Path

from toolgraft._errors import UsageError
from toolgraft._registry import installed
from toolgraft_tools.compat.cases import Case, load_cases, shipped_cases
from toolgraft_tools.compat.external_cases import outside_cases
from toolgraft_tools.compat.families import family_of
from toolgraft_tools.compat.scenario_cases import scenario_cases


def select_cases(formats: list[str], file: Path | None) -> dict[str, list[Case]]:
    for name in formats:
        installed().format(name)
    by_format = defaultdict(list)
    for case in load_cases(file) if file else shipped_cases() + scenario_cases() + outside_cases():
        if not formats or case.format in formats:
            family_of(case)  # an unknown one is refused before any server starts
            by_format[case.format].append(case)
    for name in formats or list(by_format):
        installed().format(name)
        if name not in by_format:
            raise UsageError(f"There are no cases for {name}; give a file of them with --cases.")
        ((case_id, count),) = Counter(case.id for case in by_format[name]).most_common(1)
        if count > 1:
            raise UsageError(f"Several {name} cases have the id {case_id!r}; rename all but one.")
    if not by_format:
        raise UsageError(f"There are no cases in {file or 'any plugin'}.")
    return dict(sorted(by_format.items()))
