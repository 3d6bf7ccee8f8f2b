"""What changes for the stock parsers between two releases of one engine.

`page/compare.js` applies the same rules in the browser, and a test checks that they agree.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from toolgraft._errors import UsageError
from toolgraft.catalog import Release
from toolgraft_tools.identify import Identity
from toolgraft_tools.matrix.score import MODES, ORDINARY
from toolgraft_tools.matrix.servings import Serving
from toolgraft_tools.matrix.survey import Changes, changes
from toolgraft_tools.matrix.verdicts import Verdict, declared_by, releases, verdict

_MULTI_TOKEN = tuple(mode for mode in MODES if mode not in ORDINARY)


@dataclass(frozen=True)
class CaseChanges:
    fixed: tuple[str, ...] = ()
    """Cases that start to pass in ordinary use: non-streaming, and at one token per step."""
    broken: tuple[str, ...] = ()
    fixed_multi_token: tuple[str, ...] = ()
    """Other cases, which start to pass at several tokens per step."""
    broken_multi_token: tuple[str, ...] = ()
    policy: tuple[str, ...] = ()
    """The cases of `fixed` and `broken` whose failure is only a difference of policy."""
    damaged: tuple[str, ...] = ()
    """The cases of `fixed` and `broken` that are damaged or truncated outputs."""


@dataclass(frozen=True)
class ModelChange:
    model: Identity
    old: Verdict
    new: Verdict
    cases: CaseChanges | None
    """None if the cases cannot be compared."""
    notes: tuple[str, ...]
    """Why they cannot be compared, or what limits the comparison."""


def table_changes(old: Release, new: Release) -> Changes:
    """The architectures and parser names that come and go. Refuses a pair that has no answer."""
    if old.engine != new.engine:
        raise UsageError(
            f"{old} and {new} are different engines; give two releases of one, or run "
            f"`toolgraft which MODEL --engine {old} --engine {new}`."
        )
    before, after = declared_by(old), declared_by(new)
    if before is None or after is None:
        raise _never_surveyed(new if before else old)
    return changes(before, after)


def _never_surveyed(release: Release) -> UsageError:
    known = [each.version for each in releases(release.engine)]
    near = [x for x in known if x < release.version][-1:]
    near += [x for x in known if x > release.version][:1]
    advice = f"try {' or '.join(map(str, near))}, or " if near else ""
    return UsageError(f"{release} was never surveyed; {advice}run `toolgraft survey`.")


def model_change(model: Identity, old: Release, new: Release) -> ModelChange:
    before, after = verdict(model, old), verdict(model, new)
    guess = model.evidence if model.is_guess else ()
    if obstacles := [text for each in (before, after) if (text := _obstacle(each))]:
        return ModelChange(model, before, after, None, (*dict.fromkeys(obstacles), *guess))
    assert before.stock is not None
    assert after.stock is not None
    cases, left_out = _case_changes(before.stock, after.stock)
    return ModelChange(model, before, after, cases, (*guess, *_caveats(before, after, left_out)))


def _obstacle(found: Verdict) -> str | None:
    version = found.release.version
    if found.loads is False:
        return f"{version} does not list the architecture."
    if found.stock is None:
        return f"{version} has no stock parser for the model."
    return None if found.stock.score else f"{version} has no stock score for the model."


def _case_changes(old: Serving, new: Serving) -> tuple[CaseChanges, int]:
    """Also counts the cases left out: one that was added or edited says nothing of the engine."""
    names = old.stamps.keys() | new.stamps.keys() if old.stamps and new.stamps else set()
    differing = {case for case in names if old.stamps.get(case) != new.stamps.get(case)}
    differing.update(case for each in (old, new) if each.score for case in each.score.left_out)

    def changed(modes: Sequence[str]) -> tuple[set[str], set[str]]:
        before, after = (_failing(each, modes) - differing for each in (old, new))
        return before - after, after - before

    (fixed, broken), (multi_fixed, multi_broken) = changed(ORDINARY), changed(_MULTI_TOKEN)
    failures = [x for each in (old, new) if each.score for x in each.score.failures]
    wrong = {each.case for each in failures if each.is_ordinary and not each.is_policy}
    damaged = {each.case for each in failures if each.damaged}
    marks = (fixed | broken) - wrong, (fixed | broken) & damaged
    lists = fixed, broken, multi_fixed - fixed, multi_broken - broken, *marks
    return CaseChanges(*(tuple(sorted(each)) for each in lists)), len(differing)


def _failing(serving: Serving, modes: Sequence[str]) -> set[str]:
    failures = serving.score.failures if serving.score else ()
    return {each.case for each in failures if any(mode in modes for mode in each.modes)}


def _caveats(old: Verdict, new: Verdict, left_out: int) -> tuple[str, ...]:
    notes = []
    for each in old, new:
        stock, version = each.stock, each.release.version
        assert stock is not None
        assert stock.score is not None
        if stock.is_borrowed:
            notes.append("The flags are a guess, from another family of the model's format.")
        if stock.inferred_from:
            notes.append(f"The score of {version} is inferred from {stock.inferred_from}.")
        if not stock.is_current:
            notes.append(f"The cases have changed since {version} was measured.")
        if (unjudged := len(stock.stamps) - stock.score.total - len(stock.score.left_out)) > 0:
            notes.append(f"Cases that {version} could not judge count as passing: {unjudged}.")
    if sum(bool(each.stock and each.stock.parsers.reasoning) for each in (old, new)) == 1:
        notes.append(
            "Only one of them has a reasoning parser. The other's reasoning is not judged."
        )
    if left_out:
        notes.append(f"Cases left out, as they changed or could not be judged: {left_out}.")
    return tuple(dict.fromkeys(notes))
