"""The text output of `which`."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from toolgraft.catalog import Engine
from toolgraft_tools.cli.output import first_few, print_line
from toolgraft_tools.cli.wrapping import print_field, print_wrapped
from toolgraft_tools.identify import Identity
from toolgraft_tools.matrix.failure_kinds import TOPICS, FailureGroup, Kind
from toolgraft_tools.matrix.recommendation import (
    LISTING_CAVEAT,
    conclusion,
    download_lines,
    launch_line,
    recommended,
)
from toolgraft_tools.matrix.release_groups import ReleaseGroup, group_releases, spans
from toolgraft_tools.matrix.score import ORDINARY_USE, OUTPUTS, SIDES, Side
from toolgraft_tools.matrix.servings import Serving
from toolgraft_tools.matrix.verdicts import Verdict, on_frontend

_KINDS_IN_FULL = 2
_LISTED = {True: "listed", False: "not listed", None: "unknown whether listed"}
_ANSWERS = {True: "is usable", False: "is not usable", None: "may be usable"}


def print_answer(
    identity: Identity,
    surveyed: Mapping[Engine, Sequence[Verdict]],
    whole: Sequence[Engine],
    asked: Sequence[Verdict],
) -> None:
    """Shows every release of the `whole` engines, then each `asked` release in detail."""
    _print_identity(identity, surveyed.values())
    shown = {engine: surveyed[engine] for engine in whole if identity.format}
    _print_engines(identity, shown)
    for each in asked:
        _print_release(identity, each, surveyed[each.release.engine])
    hint = "Add --engine ENGINE==VERSION to see one release's failing cases."
    _print_footer(hint if shown and not asked else "")


def _print_engines(identity: Identity, surveyed: Mapping[Engine, Sequence[Verdict]]) -> None:
    for verdicts in surveyed.values():
        print_line()
        for group in group_releases(verdicts):
            _print_group(identity, group, in_detail=False)
    for engine, verdicts in surveyed.items():
        print_line()
        if best := recommended(verdicts):
            _print_launch(identity, best)
        else:
            print_wrapped(f"No surveyed release of {engine.name} is usable.")


def _print_release(identity: Identity, asked: Verdict, others: Sequence[Verdict]) -> None:
    usable, reason = conclusion(identity, asked, others)
    release = asked.release
    if identity.format:
        print_line()
        _print_group(identity, [asked], in_detail=True)
    print_line()
    print_wrapped(f"{release.engine.name} {release.version} {_ANSWERS[usable]}: {reason}.")
    if usable is not False:
        print_line()
        _print_launch(identity, asked)
        if any(side and side.failure_groups for side in (asked.stock, asked.toolgraft)):
            print_line()
            print_wrapped("To see each failing case's expected and actual values:")
            print_line(f"  toolgraft compat {release} --format {identity.format} --details")
    elif alternatives := [each for each in others if each.is_usable]:
        verb = "are" if all(each.loads for each in alternatives) else "may be"
        print_wrapped(f"These releases {verb} usable: {spans(alternatives, others)}.")


def _print_identity(identity: Identity, surveyed: Collection[Sequence[Verdict]]) -> None:
    print_line(identity.name)
    guess = " (a guess from the model's name)" * identity.is_guess
    print_field("format", [(identity.format or "no format found") + guess], width=14)
    print_field("architecture", [", ".join(identity.architectures) or "unknown"], width=14)
    if identity.architectures:
        print_field("listed by", map(_listing, surveyed), width=14)
    print_field("evidence", identity.evidence, width=14)
    own = identity.family and identity.family.name
    sides = (x.serving(side) for verdicts in surveyed for x in verdicts for side in SIDES)
    if others := sorted({each.family for each in sides if each and each.family} - {own}):
        print_field(
            "scores",
            [f"Those of {' or '.join(map(str, others))}, whose flags are the same."],
            width=14,
        )


def _listing(verdicts: Sequence[Verdict]) -> str:
    name, listed = verdicts[0].release.engine.name, [each for each in verdicts if each.loads]
    if not listed and all(each.loads is False for each in verdicts):
        return f"{name}: none of {spans(verdicts, verdicts)}"
    if not listed:
        return f"{name}: depends on which of these the model has"
    if len(listed) == len(verdicts):
        return f"{name} from {listed[0].release.version}, the oldest surveyed"
    if listed == list(verdicts[-len(listed) :]):
        return f"{name} from {listed[0].release.version}"
    return f"{name} {spans(listed, verdicts)}"


def _print_group(identity: Identity, group: ReleaseGroup, in_detail: bool) -> None:
    first, measured = group[0], [each for each in group if each.is_measured]
    status = _LISTED[first.loads] if first.is_surveyed else "not surveyed"
    if first.loads is not False and not measured:
        status += ", not measured"
    print_wrapped(f"{first.release.engine.name} {spans(group, group)}: {status}", hang=2)
    if first.loads is False:
        return
    if 0 < len(measured) < len(group):
        print_field("unmeasured", [spans([each for each in group if not each.is_measured], group)])
    for side in SIDES:
        if serving := first.serving(side):
            print_field(side, _side(measured or group, side, in_detail))
            if serving.is_borrowed:
                print_field("", ["- these flags are a guess, from another family of its format"])
            if identity.reasons and not serving.parsers.reasoning:
                print_field("", ["- runs with no reasoning parser, so reasoning is not judged"])
        else:
            absent = "no parser for this model" if side == "stock" else "cannot serve it."
            print_field(side, [f"{absent} {first.refusal}" if side == "toolgraft" else absent])
    _print_frontend(identity, group)
    if in_detail:
        print_field("patches", [f"- {each.name}: {each.purpose}" for each in first.patches])
    else:
        print_field("patches", [_patches(group)])
    problems = (f"{each.release.version}: {each.problem}" for each in group if each.problem)
    print_field("cannot run", problems)


def _print_frontend(identity: Identity, group: ReleaseGroup) -> None:
    others = (on_frontend(identity, each) for each in reversed(group))
    if (other := next((x for x in others if x and x.is_measured), None)) and other.frontend:
        stock, proxy = (_brief(other.serving(side)) for side in SIDES)
        where = f"frontend of {other.release.version}"
        print_field(other.frontend.name, [f"{where}: stock {stock}, the proxy {proxy}"])


def _brief(serving: Serving | None) -> str:
    if serving is None or serving.score is None:
        return "was not measured" if serving else "has no parser"
    caveat = "" if serving.state == "measured" else f" ({serving.state})"
    return f"passes {serving.score.passed_ordinary} of {serving.score.total}{caveat}"


def _range(counts: Iterable[tuple[int, int]]) -> str:
    """For example `3 to 5 of 8`."""
    ordered = sorted(set(counts))
    (low, low_total), (high, total) = ordered[0], ordered[-1]
    lowest = f"{low} to " if low_total == total else f"{low} of {low_total} to "
    return f"{lowest if len(ordered) > 1 else ''}{high} of {total}"


def _side(group: ReleaseGroup, side: Side, in_detail: bool) -> Iterator[str]:
    servings = [serving for each in group if (serving := each.serving(side))]
    parsers = servings[0].parsers
    names = " and ".join(dict.fromkeys(filter(None, (parsers.tool, parsers.reasoning))))
    scores = [each.score for each in servings if each.score]
    if not scores:
        yield f"not measured ({names})"
        yield from filter(None, [servings[-1].note] if in_detail else [])
        return
    yield f"{_range((x.passed_ordinary, x.total) for x in scores)} cases pass ({names})"
    if any(each.passed < each.passed_ordinary for each in scores):
        yield f"{_range((x.passed, x.total) for x in scores)} with multi-token steps too"
    yield from _caveats(group, servings)
    if in_detail and (score := servings[0].score) and score.failures:
        by_mode = ", ".join(f"{count} {mode}" for mode, count in score.modes.items())
        yield from (
            f"{OUTPUTS[name]}: {each}" for name, each in score.tallies.items() if each.total
        )
        yield f"by mode: {by_mode}"
    if in_detail:
        yield from (
            f"- {failures}: {first_few(failures.shown)}" for failures in servings[0].failure_groups
        )
    else:
        yield from _summary(group, [each.failure_groups for each in servings])


def _caveats(group: ReleaseGroup, servings: Sequence[Serving]) -> Iterator[str]:
    """Which scores were inferred, and which are outdated."""
    found: dict[str, ReleaseGroup] = {}
    sources = {each.inferred_from for each in servings if each.inferred_from}
    source = f"inferred from {sources.pop()}" if len(sources) == 1 else "inferred"
    for verdict, side in zip(group, servings, strict=True):
        if side.score and side.state != "measured":
            found.setdefault(side.state.replace("inferred", source), []).append(verdict)
    return (words + _where(some, group) for words, some in found.items())


def _summary(group: ReleaseGroup, failure_groups: list[list[FailureGroup]]) -> Iterator[str]:
    by_kind: dict[Kind, list[tuple[Verdict, FailureGroup]]] = {kind: [] for kind in Kind}
    for verdict, each in zip(group, failure_groups, strict=True):
        for failures in each:
            by_kind[failures.kind].append((verdict, failures))
    ordinary = {kind: [x for x in found if x[1].ordinary] for kind, found in by_kind.items()}
    by_kind = {kind: ordinary[kind] or found for kind, found in by_kind.items()}
    kinds = sorted((kind for kind in Kind if by_kind[kind]), key=lambda kind: not ordinary[kind])
    for kind in kinds[:_KINDS_IN_FULL]:
        wordings = {str(failures) for _, failures in by_kind[kind]}
        what = wordings.pop() if len(wordings) == 1 else kind.value
        counts = sorted({len(failures.shown) for _, failures in by_kind[kind]})
        cases = " to ".join(map(str, dict.fromkeys((counts[0], counts[-1]))))
        where = _where([verdict for verdict, _ in by_kind[kind]], group)
        yield f"- {what}: {cases} case{'s' * (counts[-1] > 1)}{where}"
    if rest := kinds[_KINDS_IN_FULL:]:
        yield f"- also fails on: {', '.join(dict.fromkeys(TOPICS[kind] for kind in rest))}"


def _patches(group: ReleaseGroup) -> str:
    needs: dict[str, ReleaseGroup] = {}
    for verdict in group:
        for patch in verdict.patches:
            needs.setdefault(patch.name, []).append(verdict)
    together: dict[str, list[str]] = {}
    for name, verdicts in needs.items():
        together.setdefault(_where(verdicts, group), []).append(name)
    return "; ".join(", ".join(names) + where for where, names in sorted(together.items()))


def _where(some: ReleaseGroup, group: ReleaseGroup) -> str:
    return "" if len(some) == len(group) else f" on {spans(some, group)}"


def _print_launch(identity: Identity, verdict: Verdict) -> None:
    best, (engine, version) = verdict.best, (verdict.release.engine, verdict.release.version)
    assert best is not None
    is_grafted = best is verdict.toolgraft
    how = "with toolgraft installed" if is_grafted else "with its own parsers"
    print_wrapped(f"Launch on {engine.name} {version}, {how}:")
    for line in download_lines(identity, engine, version.public):
        print_line(f"  {line}")
    if is_grafted and verdict.patches:
        print_line("  toolgraft patch apply")
    # The command is not wrapped, so that it can be pasted.
    print_line(f"  {launch_line(identity, engine, best.parsers)}")


def _print_footer(hint: str) -> None:
    print_line()
    print_wrapped(f"{ORDINARY_USE} {LISTING_CAVEAT} {hint}")
