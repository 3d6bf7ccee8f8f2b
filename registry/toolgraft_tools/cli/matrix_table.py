"""Prints the matrix in a terminal: scores if they fit, or else one character per release."""

import os
import re
import shutil
import sys
from collections.abc import Iterator, Sequence
from itertools import groupby
from math import ceil

from toolgraft_tools.cli.output import plain, print_line
from toolgraft_tools.cli.wrapping import NARROWEST, print_wrapped
from toolgraft_tools.matrix.grid import Row, cell_state
from toolgraft_tools.matrix.recommendation import LISTING_CAVEAT
from toolgraft_tools.matrix.score import ORDINARY_USE, Side
from toolgraft_tools.matrix.verdicts import Verdict

_PIPED_WIDTH = 120
_SHORTEST_NAME = 22
_HEADER_EVERY = 40
_SIGNS = {"not listed": ".", "no parser": "-", "not measured": "?", "cannot run": "x"}
_DIM, _RED, _YELLOW, _GREEN, _CYAN = "2", "31", "33", "32", "36"
_KEY = {
    ".": "not listed",
    "-": "listed, but this side has no parser for it",
    "?": "listed, not measured",
    "x": "listed, but the release could not be run to measure it",
}
_KEY_OF_SIGNS = {
    "#": "measured: all cases pass",
    "0-9": "measured: this many tenths of the cases pass",
    "= i": "inferred from another release: all cases pass (=), or some fail (i)",
    "~ !": "scored with older code or cases: all passed (~), or some failed (!)",
}
_KEY_OF_SCORES = {
    "3/4": "measured: passed cases / all cases",
    "3/4i": "inferred from another release",
    "3/4~": "scored with older code or cases",
}
_KEY_OF_MARKS = {
    "*": "its architecture is unknown, so a release may not list it",
    "^": "its flags are a guess, from another family of its format",
}

Piece = tuple[str, str | None]
"""Text, and its colour."""


def print_matrix(rows: Sequence[Row], side: Side) -> None:
    width = max(shutil.get_terminal_size((_PIPED_WIDTH, 0)).columns, NARROWEST)
    longest = max(len(plain(model.name)) for row in rows for model in row.models)
    numbered = enumerate(rows[0].verdicts)
    tables = [list(group) for _, group in groupby(numbered, lambda each: each[1].release.engine)]
    needed = max(sum(_score_width(each.label) + 1 for _, each in table) for table in tables)
    as_scores = min(longest, _SHORTEST_NAME) + 1 + needed < width
    for table in tables:
        blocks = 1 if as_scores else ceil(len(table) / (width - _SHORTEST_NAME - 3))
        step = ceil(len(table) / blocks)
        for start in range(0, len(table), step):
            columns = [number for number, _ in table[start : start + step]]
            _print_table(rows, side, columns, as_scores, longest, width)
    for sign, meaning in (_KEY | (_KEY_OF_SCORES if as_scores else _KEY_OF_SIGNS)).items():
        print_wrapped(meaning, f"{sign:5}")
    for mark in _marks([each for row in rows for each in row.verdicts], side):
        print_wrapped(_KEY_OF_MARKS[mark], f"{mark:5}")
    print_line()
    print_wrapped(ORDINARY_USE)
    for name in {each.frontend.name for each in rows[0].verdicts if each.frontend}:
        mark = name if as_scores else name[0]
        print_wrapped(f"{mark} marks the {name} frontend, where toolgraft is the proxy.")
    print_wrapped(
        LISTING_CAVEAT if as_scores else f"Read versions downwards; p means post. {LISTING_CAVEAT}"
    )
    other = "stock" if side == "toolgraft" else "toolgraft"
    print_wrapped(f"See also --side {other}, --html DIR, and `toolgraft which MODEL`.")


def _print_table(
    rows: Sequence[Row], side: Side, columns: list[int], as_scores: bool, longest: int, width: int
) -> None:
    versions = [rows[0].verdicts[number].label for number in columns]
    if as_scores:
        sizes = [_score_width(version) + 1 for version in versions]
        header = ["".join(map(str.rjust, versions, sizes))]
    else:
        sizes = [2 if longest + 2 * len(columns) + 1 < width else 1] * len(columns)
        header = ["".join(map(str.rjust, line, sizes)) for line in _upright(versions)]
    title = f"{rows[0].verdicts[columns[0]].release.engine.name}, {side}"
    room = min(max(longest + 1, len(title)), width - sum(sizes) - 2)
    since_header = _HEADER_EVERY
    for row in rows:
        if since_header >= _HEADER_EVERY:
            if row is not rows[0]:
                print_line()
            for number, line in enumerate(header, start=1):
                print_line(f"{title if number == len(header) else '':{room}} {line}".rstrip())
            since_header = 0
        verdicts = [row.verdicts[number] for number in columns]
        cells = [_cell(verdict, side, as_scores) for verdict in verdicts]
        pieces = [(text.rjust(size), hue) for (text, hue), size in zip(cells, sizes, strict=True)]
        marks = _marks(verdicts, side) or " "
        space = room + 1 - len(marks)
        for model in row.models:
            _print_pieces([(f"{_fitted(plain(model.name), space):{space}}{marks}", None), *pieces])
        since_header += len(row.models)
    print_line()


def _marks(verdicts: Sequence[Verdict], side: Side) -> str:
    servings = (each.serving(side) for each in verdicts if each.loads is not False)
    is_guess = any(each and each.is_borrowed for each in servings)
    return "*" * any(each.loads is None for each in verdicts) + "^" * is_guess


def _print_pieces(pieces: list[Piece]) -> None:
    if sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb":
        print("".join(f"\x1b[{hue}m{text}\x1b[0m" if hue else text for text, hue in pieces))
    else:
        print_line("".join(text for text, _ in pieces))


def _cell(verdict: Verdict, side: Side, as_score: bool) -> Piece:
    state, found = cell_state(verdict, side), verdict.serving(side)
    if state in _SIGNS or found is None or found.score is None:
        return _SIGNS[state], None if state in ("not measured", "cannot run") else _DIM
    passed, total = found.score.passed_ordinary, found.score.total
    if not found.is_current:
        return f"{passed}/{total}~" if as_score else "~" if passed == total else "!", _CYAN
    sign = "#" if passed == total else str(10 * passed // total)
    hue = _GREEN if passed == total else _YELLOW if 2 * passed >= total else _RED
    if found.inferred_from:
        return f"{passed}/{total}i" if as_score else "=" if passed == total else "i", hue
    return f"{passed}/{total}" if as_score else sign, hue


def _score_width(version: str) -> int:
    return max(len(version), len("99/999~"))


def _upright(versions: Sequence[str]) -> Iterator[tuple[str, ...]]:
    """The lines of a header in which each version is written vertically, with its parts aligned."""
    parts = [
        re.sub(r" (.).*", r".\1", version.replace("post", "p")).split(".") for version in versions
    ]
    count = max(map(len, parts))
    sizes = [max(len(each[n]) for each in parts if n < len(each)) for n in range(count)]
    labels = [".".join(map(str.rjust, each, sizes)) for each in parts]
    height = max(map(len, labels))
    return zip(*(label.ljust(height) for label in labels), strict=True)


def _fitted(name: str, room: int) -> str:
    """Shortens a name by dropping its owner, and then its middle."""
    name = name if len(name) <= room else name.rpartition("/")[2]
    head = (room - 2) * 3 // 5
    return name if len(name) <= room else f"{name[:head]}..{name[head + 2 - room :]}"
