"""The tables that are generated from the shipped scores."""

from collections import Counter

from reference_pages import code, table
from toolgraft._registry import installed
from toolgraft.catalog import Release
from toolgraft_tools.matrix import score_files
from toolgraft_tools.matrix.digests import patches_for
from toolgraft_tools.matrix.score import SIDES

_NAMES = {"vllm": "vLLM", "sglang": "SGLang"}


def _cells(engine):
    """For each release, its stock and its toolgraft cell."""
    passed, total, inferred = Counter(), Counter(), set()
    for format in installed().formats:
        for key, measured in score_files.measurements(engine, format.name).items():
            if not measured.score.refused:
                passed[key] += measured.score.passed
                total[key] += measured.score.total
                if measured.inferred_from:
                    inferred.add(key)
    scored = {
        version: [
            f"{passed[version, s]} of {total[version, s]}"
            + " (inferred)" * ((version, s) in inferred)
            for s in SIDES
        ]
        for version, _ in total
    }
    unrunnable = {version: [why, ""] for version, why in score_files.problems(engine).items()}
    return dict(sorted((scored | unrunnable).items()))


def all_releases():
    rows = []
    for name, title in _NAMES.items():
        engine = installed().engines[name]
        for version, cells in _cells(engine).items():
            label = f"{title} {version}"
            patches = code(patch.name for patch in patches_for(Release(engine, version)))
            rows.append(
                [f"**{label}**" if str(version) in engine.tested else label, *cells, patches]
            )
    return table(["Release", "Stock", "toolgraft", "Patches"], rows)


def headline():
    columns = [["", "Stock, where it has a parser", "toolgraft"]]
    for name, title in _NAMES.items():
        engine = installed().engines[name]
        ends = engine.tested[0], engine.tested[-1]
        columns += (
            [f"{title} {v}", *cells] for v, cells in _cells(engine).items() if str(v) in ends
        )
    header, *rows = zip(*columns, strict=True)
    return table(header, rows)
