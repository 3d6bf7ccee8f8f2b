"""Runs in an engine's environment: the same deltas through the stock parser and through ours.

Its argument is a job file. It prints the results as one line of JSON, last.
"""

import gc
import json
import sys
import time
from functools import partial
from importlib import import_module
from itertools import starmap
from pathlib import Path

SLICE = 64
"""Deltas between two readings of the clock, which costs as much as one of them."""
CAP_SECONDS, CAP_RATIO = 2, 20
"""A parser is stopped once it has taken this long, and this many times as long as ours."""
ENOUGH_SECONDS, MOST_ROUNDS = 0.6, 9


class Collected:
    def __init__(self):
        self.reasoning, self.content, self.calls = [], [], {}

    def call(self, index, name, arguments):
        names, pieces = self.calls.setdefault(index, ([], []))
        names.append(name or "")
        pieces.append(arguments or "")

    def matches(self, row):
        try:
            calls = [("".join(n), json.loads("".join(a))) for n, a in self.calls.values()]
        except ValueError:
            return False
        texts = "".join(self.reasoning).strip(), "".join(self.content).strip()
        return texts == (row["reasoning"], row["content"] or "") and calls == [
            (call["name"], json.loads(call["arguments"])) for call in row["tool_calls"]
        ]


class Run:
    """One parser on one row. Only the time inside it counts, not the server's joining of text."""

    def __init__(self, peer, row):
        self.peer, self.row, self.collected = peer, row, Collected()
        self.seconds, self.fed = [], 0

    def feed_slice(self):
        peer, deltas = self.peer, self.row["deltas"]
        numbered = enumerate(deltas[self.fed : self.fed + SLICE], start=self.fed + 1)
        steps = [peer.prepare(delta, number == len(deltas)) for number, delta in numbered]
        start = time.thread_time()
        results = list(starmap(peer.step, steps))
        self.seconds.append(time.thread_time() - start)
        self.fed += len(steps)
        for result in results:
            peer.collect(result, self.collected)


def one_round(peers, row):
    """The sides take turns, so that all meet the same load on the machine."""
    runs = {side: Run(new_peer(), row) for side, new_peer in peers.items()}
    spent, going = dict.fromkeys(runs, 0.0), list(runs)
    for _ in range(0, len(row["deltas"]), SLICE):
        for side in going:
            runs[side].feed_slice()
            spent[side] += runs[side].seconds[-1]
        cap = max(CAP_SECONDS, CAP_RATIO * spent["toolgraft"])
        going = [side for side in reversed(going) if spent[side] < cap]
    return runs, sum(spent.values())


def compare(peers, row):
    rounds, total = [], 0.0
    while total < ENOUGH_SECONDS and len(rounds) < MOST_ROUNDS:
        runs, spent = one_round(peers, row)
        rounds.append(runs)
        total += spent
    results = {}
    for side, last in rounds[-1].items():
        best = map(min, zip(*(runs[side].seconds for runs in rounds), strict=False))
        capped = last.fed < len(row["deltas"])
        right = None if capped else last.collected.matches(row)
        results[side] = {"us": sum(best) / last.fed * 1e6, "capped": capped, "right": right}
    return results


def main(job):
    engine = import_module(f"peers_{job['engine']}").Engine(job["model"], job["tools"])
    others = import_module("peers_transformers") if job["transformers"] else None
    gc.collect()
    gc.freeze()  # otherwise one side or the other pays for a collection of the engine's objects
    results = []
    for row in job["rows"]:
        format = row["format"]
        names = {"stock": job["stock"][format], "toolgraft": [f"graft_{format}"] * 2}
        peers = {
            side: partial(engine.peer, *pair) for side, pair in names.items() if engine.has(*pair)
        }
        if others and format in others.TYPES:
            peers["transformers"] = partial(others.Peer, format)
        results.append({"format": format, "row": row["row"], **compare(peers, row)})
    print(json.dumps(results))


if __name__ == "__main__":
    main(json.loads(Path(sys.argv[1]).read_text()))
