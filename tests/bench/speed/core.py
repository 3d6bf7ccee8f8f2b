"""The machine alone, beside the least that any parser in Python must do for a delta."""

import re
import time
import tracemalloc

import workloads

import toolgraft
from toolgraft import Content
from toolgraft._registry import installed

SLICE = 500
"""Deltas in one turn. The sides take turns, so that both meet the same load on the machine."""
ENOUGH_DELTAS, LEAST_ROUNDS = 100_000, 3


def bare_loop(deltas):
    search = re.compile("<").search
    for delta in deltas:
        search(delta)
        Content(delta)


def feed_all(stream, deltas):
    feed = stream.feed
    for delta in deltas:
        feed(delta)


def seconds(action, *arguments):
    start = time.thread_time()
    action(*arguments)
    return time.thread_time() - start


def sliced(deltas, size):
    return [deltas[start : start + size] for start in range(0, len(deltas), size)]


def new_stream(format):
    return toolgraft.stream(format, tools=workloads.TOOLS)


def cost(message, format):
    """Microseconds a delta. Each slice counts with the best of its rounds."""
    deltas = workloads.deltas(message, format)
    slices, rounds = sliced(deltas, SLICE), {"bare": [], "toolgraft": []}
    for _ in range(max(LEAST_ROUNDS, ENOUGH_DELTAS // len(deltas))):
        stream = new_stream(format)
        turns = [(seconds(bare_loop, each), seconds(feed_all, stream, each)) for each in slices]
        for side, times in zip(rounds, zip(*turns, strict=True), strict=True):
            rounds[side].append(times)
    return {side: sum(map(min, *times)) / len(deltas) * 1e6 for side, times in rounds.items()}


def growth(format):
    """A delta of a 4 MB argument, to one of a 40 KB argument. The two take turns."""
    short, long = (workloads.deltas(workloads.argument(n), format) for n in (40_000, 4_000_000))
    stream, slices = new_stream(format), sliced(long, len(short))
    turns = [
        (seconds(feed_all, stream, each), seconds(feed_all, new_stream(format), short))
        for each in slices
    ]
    in_long, in_short = map(sum, zip(*turns, strict=True))
    return (in_long / len(long)) / (in_short / (len(short) * len(slices)))


def set_up(format):
    """Microseconds up to the first event, with 100 tools and a prompt of 1 MB."""
    tools, prompt = [workloads.tool(f"tool{n}") for n in range(100)], "word " * 200_000

    def hundred():
        for _ in range(100):
            toolgraft.stream(format, tools=tools, prompt=prompt).feed("<think>Plan")

    return min(seconds(hundred) for _ in range(20)) / 100 * 1e6


def peak_bytes(format, megabytes):
    """The most memory in use while an argument of this size passes."""
    deltas = workloads.deltas(workloads.argument(200_000), format)
    head = "".join(deltas[:100])
    # One stretch of the value over and over, cut where no escape is.
    middle = "".join(deltas[100:-100])
    start, end = middle.index(" "), middle.rindex(" ")
    pieces = re.findall("(?s).{1,256}", middle[start:end])
    stream = new_stream(format)
    stream.feed(head + middle[:start])
    tracemalloc.start()
    for _ in range(megabytes * 1_000_000 // (end - start)):
        for piece in pieces:
            stream.feed(piece)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    rest = middle[end:] + "".join(deltas[-100:])
    assert toolgraft.CallEnd(0) in stream.feed(rest) + stream.finish()
    return peak


def profile(format):
    """Each delta of the second of three small calls, with its microseconds at best."""
    calls = [workloads.write_call("line 0")] * 3
    deltas, rounds = workloads.deltas(toolgraft.Message(tool_calls=calls), format), []
    for _ in range(1000):
        feed, times = new_stream(format).feed, []
        for delta in deltas:
            start = time.perf_counter()
            feed(delta)
            times.append((time.perf_counter() - start) * 1e6)
        rounds.append(times)
    detector = installed().format(format).tool_calls
    opener = detector.wrapper.open or detector.call.open
    _, start, end = (place for place, delta in enumerate(deltas) if delta == opener)
    return list(zip(deltas, map(min, *rounds), strict=True))[start:end]


def measure(format):
    return {
        "rows": {name: cost(message, format) for name, message in workloads.messages().items()},
        "growth": growth(format),
        "set_up": set_up(format),
        "peak_bytes": {f"{size} MB": peak_bytes(format, size) for size in (1, 40)},
    }
