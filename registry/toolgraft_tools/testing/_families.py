"""What a format's model families claim: their ids, and the raw outputs in their case files.

The other checks read what the detectors themselves wrote. Only a case shows a misspelt marker.
"""

from collections.abc import Sequence

import pytest

import toolgraft
from toolgraft import Message
from toolgraft._registry import installed
from toolgraft.catalog._models import find_family
from toolgraft_tools.compat.cases import Case, load_cases
from toolgraft_tools.compat.judge import Reply, differences
from toolgraft_tools.matrix.score import Difference
from toolgraft_tools.testing._wire import feed


def has_models(format: str) -> bool:
    return any(family.models for family in installed().families(format))


def each_model_id_resolves_to_its_family(format: str) -> None:
    everyone = installed().models.values()
    for family in installed().families(format):
        for model in family.models:
            for spelled in (model.id, model.id.lower(), model.id.rpartition("/")[2]):
                found = find_family(spelled, everyone)
                assert (found and found.name) == family.name, f"`ids` must match {spelled} best"


def has_cases(format: str) -> bool:
    return any(family.cases for family in installed().families(format))


def own_cases(format: str) -> list[Case]:
    files = dict.fromkeys(each.cases for each in installed().families(format) if each.cases)
    cases = [case for path in files for case in load_cases(path) if case.format == format]
    if files and not cases:
        raise toolgraft.UsageError(
            f"No case in {' or '.join(map(str, files))} has the format {format!r}; add one."
        )
    return cases


def each_case_is_right(format: str) -> None:
    lines = []
    for case in own_cases(format):
        for mode, pieces in (("whole", [case.text]), ("by character", list(case.text))):
            stream = toolgraft.stream(
                format,
                tools=case.tools,
                thinking=case.thinking,
                prior_calls=case.prior_calls,
                hold="whole",
            )
            got = Message.from_events(feed(stream, pieces, case.truncated))
            reply = Reply(got.reasoning, got.content, list(got.tool_calls), case.finish_reason)
            if wrong := differences(case, reply):
                lines += describe(case.id, mode, wrong)
                break
    if lines:
        pytest.fail("\n".join(lines), pytrace=False)


def describe(case: str, modes: str, wrong: Sequence[Difference]) -> list[str]:
    lines = [f"The case {case} fails ({modes})"]
    for difference in wrong:
        expected, actual = difference.excerpts
        lines.append(f"  {difference.field}: expected {expected}, actual {actual}")
    return lines
