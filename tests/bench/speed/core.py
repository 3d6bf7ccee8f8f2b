"""The machine alone, beside the least that any parser in Python must do for a delta."""

import re
import time
import tracemalloc

import workloads

import toolgraft
from toolgraft import Content

REPEATS = 5


def bare_loop(deltas):
    search = re.compile("<").search
    for delta in deltas:
        search(delta)
        Content(delta)


def parse(deltas, format):
    feed = (stream := toolgraft.stream(format, tools=workloads.TOOLS)).feed
    for delta in deltas:
        feed(delta)
    stream.finish()


def microseconds(action, count, repeats=REPEATS):
    def once():
        start = time.process_time()
        action()
        return time.process_time() - start

    return min(once() for _ in range(repeats)) / count * 1e6


def cost(message, format):
    deltas = workloads.deltas(message, format)
    return {
        "bare": microseconds(lambda: bare_loop(deltas), len(deltas)),
        "toolgraft": microseconds(lambda: parse(deltas, format), len(deltas)),
    }


def set_up(format):
    """Up to the first event, with 100 tools and a prompt of 1 MB."""
    tools, prompt = [workloads.tool(f"tool{n}") for n in range(100)], "word " * 200_000

    def many():
        for _ in range(1000):
            toolgraft.stream(format, tools=tools, prompt=prompt).feed("<think>Plan")

    return microseconds(many, 1000)


def peak_bytes(format, megabytes):
    """The most memory in use while an argument of this size passes."""
    deltas = workloads.deltas(workloads.argument(200_000), format)
    head = "".join(deltas[:100])
    # One stretch of the value over and over, cut where no escape is.
    middle = "".join(deltas[100:-100])
    start, end = middle.index(" "), middle.rindex(" ")
    pieces = re.findall("(?s).{1,256}", middle[start:end])
    stream = toolgraft.stream(format, tools=workloads.TOOLS)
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


def measure(format):
    messages = workloads.messages() | {"4 MB": workloads.argument(4_000_000)}
    return {
        "rows": {name: cost(message, format) for name, message in messages.items()},
        "set_up": set_up(format),
        "peak_bytes": {f"{size} MB": peak_bytes(format, size) for size in (1, 40)},
    }
