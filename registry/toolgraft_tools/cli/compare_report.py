"""The text output of `compare`."""

from collections.abc import Iterator, Sequence

from toolgraft.catalog import Release
from toolgraft_tools.cli.output import first_few, print_line
from toolgraft_tools.cli.wrapping import print_field, print_wrapped
from toolgraft_tools.matrix.comparison import CaseChanges, ModelChange
from toolgraft_tools.matrix.recommendation import LISTING_CAVEAT
from toolgraft_tools.matrix.survey import Changes
from toolgraft_tools.matrix.verdicts import Verdict

_WIDTH = 20
_LOADS = {
    (False, True): "starts to load",
    (True, False): "no longer loads",
    (True, True): "listed by both",
    (False, False): "listed by neither",
}


def print_comparison(
    old: Release, new: Release, found: Sequence[ModelChange], tables: Changes, in_detail: bool
) -> None:
    print_wrapped(f"{old.engine.name} {old.version} to {new.version}, with the stock parsers")
    if in_detail:
        for change in found:
            _print_model(change)
    else:
        _print_summary(found)
    print_line()
    parsers = [
        f"{table.replace('_', ' ').capitalize()} {kind}: {', '.join(names)}"
        for table in ("tool_parsers", "reasoning_parsers")
        for kind, names in tables.get(table, {}).items()
    ]
    for line in parsers or ["No parser is added or removed."]:
        print_wrapped(line, hang=2)
    print_line()
    hint = "" if in_detail else " Add --model MODEL to see its cases, or --json for every name."
    print_wrapped(
        "Fixed and broken refer to ordinary use: non-streaming, and one token per step. "
        "Multi-token steps come with speculative decoding. Under policy, the failing response is "
        f"reasonable too. {LISTING_CAVEAT}{hint}"
    )


def _print_model(change: ModelChange) -> None:
    print_line()
    print_line(change.model.name)
    print_field("architecture", [_loads(change)], _WIDTH)
    for each in change.old, change.new:
        if each.loads is not False:
            print_field(str(each.release.version), [_stock(each)], _WIDTH)
    if change.cases:
        for label, cases in _labelled(change.cases):
            if cases or label in ("fixed", "broken"):
                print_field(label, [", ".join(cases) or "none"], _WIDTH)
    print_field("note" if change.cases else "cases not compared", change.notes, _WIDTH)


def _loads(change: ModelChange) -> str:
    old, new = change.old.loads, change.new.loads
    return "unknown whether listed" if old is None or new is None else _LOADS[old, new]


def _stock(verdict: Verdict) -> str:
    if (stock := verdict.stock) is None:
        return "no parser for this model"
    names = " and ".join(dict.fromkeys(filter(None, (stock.parsers.tool, stock.parsers.reasoning))))
    if stock.score is None:
        return f"not measured ({names})"
    return f"{stock.score.passed_ordinary} of {stock.score.total} pass in ordinary use ({names})"


def _labelled(cases: CaseChanges) -> Iterator[tuple[str, tuple[str, ...]]]:
    for label, names in ("fixed", cases.fixed), ("broken", cases.broken):
        wrong = [name for name in names if name not in cases.policy]
        yield label, tuple(name + " (damaged)" * (name in cases.damaged) for name in wrong)
        yield f"{label}, policy", tuple(name for name in names if name in cases.policy)
    yield "fixed, multi-token", cases.fixed_multi_token
    yield "broken, multi-token", cases.broken_multi_token


def _print_summary(found: Sequence[ModelChange]) -> None:
    listed = [each for each in found if False not in (each.old.loads, each.new.loads)]
    served = [each for each in listed if each.old.stock and each.new.stock]
    groups = {
        "Start to load": [x for x in found if x.new.loads and x.old.loads is False],
        "No longer load": [x for x in found if x.old.loads and x.new.loads is False],
        "Gain a parser": [x for x in listed if x.new.stock and not x.old.stock],
        "Lose their parser": [x for x in listed if x.old.stock and not x.new.stock],
        "No case changes": [x for x in served if x.cases == CaseChanges()],
        "Not compared, for lack of a stock score": [x for x in served if x.cases is None],
    }
    alike: dict[tuple[CaseChanges, tuple[str, ...]], list[ModelChange]] = {}
    for each in served:
        if each.cases and each.cases != CaseChanges():
            alike.setdefault((each.cases, each.notes), []).append(each)
    if alike:
        print_line()
    for (cases, _), same in sorted(alike.items(), key=lambda item: -len(item[0][0].broken)):
        counts = "; ".join(f"{len(each)} {label}" for label, each in _labelled(cases) if each)
        sides = same[0].old.stock, same[0].new.stock
        basis = " (inferred)" if any(side and side.inferred_from for side in sides) else ""
        print_wrapped(f"{_names(same, 1)}: {counts}{basis}", hang=2)
    print_line()
    for label, same in groups.items():
        if same:
            print_wrapped(f"{label}: {_names(same, 6 if 'load' in label else 2)}", hang=2)


def _names(changes: Sequence[ModelChange], shown: int) -> str:
    return first_few((each.model.name for each in changes), shown)
