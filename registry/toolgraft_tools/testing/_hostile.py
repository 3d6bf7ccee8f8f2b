"""Held memory and work stay bounded on text that is made to hurt. Time is the benchmark's job."""

import tracemalloc
from collections.abc import Iterable
from unittest.mock import patch

import toolgraft
from toolgraft import Stream
from toolgraft.grammar._lookahead import MAX_AHEAD
from toolgraft.grammar._source import RESERVE, Source
from toolgraft_tools.testing._wire import call_detector, has_calls, has_reasoning, tools_for, write

TOOLS = tools_for(("f", {"text": "x", "list": ["x"]}))
FILLERS = ["<", "{", "[", " ", "\n", "\\n", "<tool_cal", "</param", '"', "1", "x", "`"]


def openings(format: str) -> dict[str, str]:
    """The start of an output that leads to each place."""
    string, array = write(format, ("f", {"text": "¤"})), write(format, ("f", {"list": ["¤"]}))
    other_name = write(format, ("g", {"text": "¤"}))
    name = next(at for at, char in enumerate(string) if char != other_name[at])
    places = {
        "content": "So.",
        "start": "",
        "name": string[:name],
        "string": string.partition("¤")[0],
        "array": array.partition("¤")[0],
        "after a call": string,
    }
    if has_reasoning(format):
        places["reasoning"] = write(format, reasoning="¤").partition("¤")[0]
    return places


def one_for_each_reader(formats: Iterable[str]) -> list[str]:
    """The first of the formats that each kind of body reads. Tracing memory is slow."""
    chosen: dict[object, str] = {}
    for format in filter(has_calls, formats):
        body = call_detector(format).body
        chosen.setdefault((type(body), type(getattr(body, "notation", None))), format)
    return list(chosen.values())


def memory_stays_flat(format: str) -> None:
    with patch("toolgraft.grammar.values.plain_text.MAX_UNDECIDED", 1000):
        for place, opening in openings(format).items():
            for filler in FILLERS:
                piece = filler * (600 // len(filler))
                stream = toolgraft.stream(format, tools=TOOLS)
                stream._source.budget = RESERVE + 16  # the full amount takes long to use up
                stream.feed(opening + piece * 8)
                assert _held_after(stream, piece, 25) < 3 * MAX_AHEAD, (place, filler)


def _held_after(stream: Stream, piece: str, times: int) -> int:
    tracemalloc.start()
    try:
        for _ in range(times):
            stream.feed(piece)
        return tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()


def little_text_waits_unread(format: str) -> None:
    """Each delta is joined to what waits, so that is what would make time quadratic."""
    waiting: list[int] = []
    push = Source.push

    def measure(source: Source, delta: str) -> None:
        waiting.append(len(source.text) - source.at)
        push(source, delta)

    text = write(format, ("f", {"text": "x"}))
    with patch.object(Source, "push", measure):
        for cut in range(0, len(text), 3):
            for filler in " x":
                stream = toolgraft.stream(format, tools=TOOLS)
                for piece in (text[:cut], filler * 2 * MAX_AHEAD, filler):
                    stream.feed(piece)
    assert max(waiting) < MAX_AHEAD
