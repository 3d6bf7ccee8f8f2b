"""The tables that are generated from the shipped scores."""

from collections import defaultdict
from functools import cache

from reference_pages import code, table
from toolgraft._registry import installed
from toolgraft.catalog import Release
from toolgraft_tools.matrix import score_files
from toolgraft_tools.matrix.digests import patches_for
from toolgraft_tools.matrix.score import ON_FRONTEND, SIDES, STOCK_SIDES, Tally
from toolgraft_tools.matrix.survey import surveyed

_NAMES = {"vllm": "vLLM", "sglang": "SGLang"}


class Sum:
    """The scores of all families on one side of one release."""

    def __init__(self):
        self.scores, self.is_inferred = [], False

    def tally(self, *outputs):
        return Tally.summed(x.tallies[each] for x in self.scores for each in outputs)

    @property
    def all(self):
        return self.tally("well_formed", "damaged")


@cache
def sums(engine):
    """By version and side. Stock counts only for the families that the release claims to serve."""
    found, survey = defaultdict(Sum), surveyed(engine)
    for format in installed().formats:
        for key, measured in score_files.measurements(engine, format.name).items():
            family, listed = installed().models[key.family], survey[key.version].architectures
            loads = not family.architectures or not listed.isdisjoint(family.architectures)
            is_claimed = loads and engine.name in family.builtin
            if not measured.score.refused and (is_claimed or key.side not in STOCK_SIDES):
                found[key.version, key.side].scores.append(measured.score)
                found[key.version, key.side].is_inferred |= bool(measured.inferred_from)
    return dict(found)


def _share(count, total):
    return f"{count:,} of {total:,} ({100 * count // total}%)"


def _ours(scores):
    tally = scores.all
    return f"{tally.passed:,} of {tally.total:,}" + " (inferred)" * scores.is_inferred


def _cells(stock, ours):
    good, damaged = stock.tally("well_formed"), stock.tally("damaged")
    return [
        _share(good.passed_ordinary, good.total),
        f"{100 * good.passed // good.total}%",
        f"{good.wrong} / {good.policy}",
        f"{damaged.passed_ordinary} / {damaged.wrong} / {damaged.policy}",
        _ours(ours) if ours else "not measured",
    ]


def all_releases():
    header = [
        "Release",
        "Stock: well-formed, ordinary use",
        "With multi-token steps",
        "Wrong / policy",
        "Damaged: right / wrong / policy",
        "toolgraft: all cases and modes",
        "Patches",
    ]
    rows = []
    for name, title in _NAMES.items():
        engine = installed().engines[name]
        scores, problems = sums(engine), score_files.problems(engine)
        for version in sorted({*score_files.measured_versions(engine), *problems}):
            label = f"{title} {version}"
            pinned = f"**{label}**" if str(version) in engine.tested else label
            patches = code(patch.name for patch in patches_for(Release(engine, version)))
            if (version, "stock") in scores:
                both = (scores.get((version, side)) for side in SIDES)
                rows.append([pinned, *_cells(*both), patches])
            else:
                rows.append([pinned, problems.get(version, "not measured"), *5 * [""]])
            stock, proxy = (scores.get((version, ON_FRONTEND[side])) for side in SIDES)
            if stock:
                rows.append([f"{label}, {engine.facts.frontend.name}", *_cells(stock, proxy), ""])
    return table(header, rows)


def headline():
    columns = [
        [
            "Cases that pass",
            "Stock, well-formed output",
            "The same, with multi-token steps too",
            "Stock, damaged or cut output",
            "toolgraft, all output and all modes",
        ]
    ]
    for name, title in _NAMES.items():
        engine = installed().engines[name]
        for version in score_files.measured_versions(engine):
            if str(version) in (engine.tested[0], engine.tested[-1]):
                stock, ours = (sums(engine)[version, side] for side in SIDES)
                good, damaged = stock.tally("well_formed"), stock.tally("damaged")
                counts = [
                    (good.passed_ordinary, good.total),
                    (good.passed, good.total),
                    (damaged.passed_ordinary, damaged.total),
                ]
                columns.append([f"{title} {version}", *(_share(*x) for x in counts), _ours(ours)])
    header, *rows = zip(*columns, strict=True)
    return table(header, rows)
