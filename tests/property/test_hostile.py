"""Held memory and work stay bounded on text that is made to hurt. Time is the benchmark's job."""

import tracemalloc

import pytest

import toolgraft
from hostile import FILLERS, TOOLS, openings
from toolgraft.grammar._source import Source
from wire import WITH_CALLS, write

# One for each reader.
FORMATS = [
    "hermes",
    "kimi_k2",
    "qwen3_xml",
    "mistral",
    "gemma4",
    "pythonic",
    "gpt_oss",
    "minimax_m3",
]


def held_after(stream, piece, times):
    tracemalloc.start()
    try:
        for _ in range(times):
            stream.feed(piece)
        return tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("format", FORMATS)
def test_memory_stays_flat(format, monkeypatch):
    monkeypatch.setattr("toolgraft.grammar.values.untyped.MAX_UNDECIDED", 1000)
    for place, opening in openings(format).items():
        for filler in FILLERS:
            piece = filler * (300 // len(filler))
            stream = toolgraft.stream(format, tools=TOOLS)
            stream.feed(opening + piece * 15)
            assert held_after(stream, piece, 20) < 4000, (place, filler)


@pytest.mark.parametrize("format", WITH_CALLS)
def test_little_text_waits_unread(format, monkeypatch):
    """Each delta is joined to what waits, so that is what would make time quadratic."""
    waiting, push = [], Source.push

    def measure(source, delta):
        waiting.append(len(source.text) - source.at)
        push(source, delta)

    monkeypatch.setattr(Source, "push", measure)
    text = write(format, ("f", {"text": "x"}))
    for cut in range(0, len(text), 3):
        for filler in " x":
            stream = toolgraft.stream(format, tools=TOOLS)
            for piece in (text[:cut], filler * 2000, filler):
                stream.feed(piece)
    assert max(waiting) < 1000


@pytest.mark.parametrize("format", ["qwen3_xml", "llama3_json", "pythonic"])
def test_ten_thousand_calls(format):
    text = write(format, *[("f", {})] * 10_000)
    assert len(toolgraft.parse(text, format, tools=TOOLS).tool_calls) == 10_000
