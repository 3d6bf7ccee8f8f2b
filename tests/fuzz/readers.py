"""Coverage-guided fuzzing of every format's readers. CONTRIBUTING.md has the command.

An input is four bytes of settings and then text, in which one byte can stand for a marker.
"""

import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(
    include=["toolgraft.grammar"],
    # Traced, the loops that compare characters would take nearly all of the time.
    exclude=["toolgraft.grammar._lookahead", "toolgraft.grammar._damage"],
):
    import toolgraft.grammar  # by name, since `import toolgraft` leaves it for later

from support import summary
from wire import (
    FORMATS,
    WITH_BOTH,
    WITH_CALLS,
    check_splits,
    cut_at,
    in_two_stages,
    markers,
    tools_for,
    write,
)

NAMES = list(FORMATS)
CALLS = ("f", {"a": "x'\n", "b": [1.5, {"c": None}]}), ("g", {"a": 1, "b": True})
TOOLS = tools_for(*CALLS)
FIRST_PIECE = 0x80


def pieces_of(format):
    return [*markers(format), " " * 255, "x" * 250, "\n```\n", "é", "🌊", "\\ud83c", "｜", "▁"]


PIECES = {format: pieces_of(format) for format in NAMES}


def check(data):
    if len(data) < 4:
        return
    format = NAMES[data[0] % len(NAMES)]
    thinking, hold = ("open", "auto", "off")[data[1] % 3], (0, 40, 256, "whole")[data[2] % 4]
    pieces = PIECES[format]
    text = "".join(
        chr(b) if b < FIRST_PIECE else pieces[b % FIRST_PIECE % len(pieces)] for b in data[4:]
    )
    split = cut_at(text, range(0, len(text), data[3] + 1))
    try:
        check_splits(format, text, [split], hold, data[2] > 127, thinking=thinking, tools=TOOLS)
        if format in WITH_BOTH:
            whole = toolgraft.parse(text, format, thinking=thinking, tools=TOOLS)
            assert in_two_stages(format, split, thinking, TOOLS).reasoning == whole.reasoning
    except Exception:
        print(f"{format=} {thinking=} {hold=} {text=}")
        raise


def write_seeds(corpus):
    corpus.mkdir(parents=True, exist_ok=True)
    for format in WITH_CALLS:
        text = write(
            format, *CALLS, reasoning="Hm." if format in WITH_BOTH else None, content="So."
        )
        assert len(summary(toolgraft.parse(text, format, tools=TOOLS))[2]) == len(CALLS)
        for number, piece in sorted(enumerate(PIECES[format]), key=lambda each: -len(each[1])):
            text = text.replace(piece, chr(FIRST_PIECE + number))
        (corpus / format).write_bytes(
            bytes([NAMES.index(format), 1, 0, 6]) + text.encode("latin-1")
        )


if __name__ == "__main__":
    write_seeds(Path(sys.argv[1]))
    atheris.Setup(sys.argv, check)
    atheris.Fuzz()
