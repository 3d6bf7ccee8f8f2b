"""Printing. Control characters in text from a model or a file are escaped."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

import typer

JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON.")]

# Control characters, lone surrogates, line separators and bidirectional controls.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def first_few(names: Iterable[str], shown: int = 3) -> str:
    """For example `a, b, c and 2 more`."""
    unique = list(dict.fromkeys(names))
    rest = f" and {len(unique) - shown} more" if unique[shown:] else ""
    return ", ".join(unique[:shown]) + rest


def print_line(text: str = "") -> None:
    _print_lines([text])


def _print_lines(lines: Iterable[str]) -> None:
    encoding, text = sys.stdout.encoding or "ascii", "\n".join(map(plain, lines))
    print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)


def print_text(text: str) -> None:
    """Lines that another program may read, which are escaped only for a terminal."""
    if sys.stdout.isatty():
        for line in text.removesuffix("\n").split("\n"):
            print_line(line.expandtabs())
    else:
        sys.stdout.buffer.write(text.encode())
        sys.stdout.buffer.flush()


def print_json(value: Any) -> None:
    is_unicode = (sys.stdout.encoding or "").lower().startswith("utf")
    _print_lines(json.dumps(value, indent=2, ensure_ascii=not is_unicode).split("\n"))


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = [header, *([plain(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for row in table:
        print_line("  ".join(map(str.ljust, row, widths)).rstrip())


def report(progress: str) -> None:
    print(plain(progress), file=sys.stderr, flush=True)


def complain(problem: str) -> None:
    report(f"toolgraft: {problem}")
