"""Runs in an engine's environment: the same deltas through the stock parser and through ours.

Its argument is a job file. It prints the results as one line of JSON, last.
"""

import json
import sys
import time
from importlib import import_module
from pathlib import Path

CAP_SECONDS = 3
"""For each run. A parser that is stopped there has only shown a lower bound."""
REPEAT_SECONDS = 0.5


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


def run(peer, row):
    """Only the time inside the parser counts, not the server's own joining of text."""
    collected, spent, deltas = Collected(), 0.0, row["deltas"]
    for number, delta in enumerate(deltas, start=1):
        arguments = peer.prepare(delta, number == len(deltas))
        start = time.thread_time()
        result = peer.step(*arguments)
        spent += time.thread_time() - start
        peer.collect(result, collected)
        if spent > CAP_SECONDS and number < len(deltas):
            return {"us": spent / number * 1e6, "capped": True, "right": None}, spent
    return {"us": spent / number * 1e6, "capped": False, "right": collected.matches(row)}, spent


def best(new_peer, row):
    results, total = [], 0.0
    while total < REPEAT_SECONDS and len(results) < 7:
        result, spent = run(new_peer(), row)
        results.append(result)
        total += spent
    return min(results, key=lambda result: result["us"])


def main(job):
    engine = import_module(f"peers_{job['engine']}").Engine(job["model"], job["tools"])
    results = []
    for row in job["rows"]:
        format, sides = row["format"], {}
        names = {"stock": job["stock"][format], "toolgraft": [f"graft_{format}"] * 2}
        for side, (tool, reasoning) in names.items():
            if engine.has(tool, reasoning):
                sides[side] = best(lambda: engine.peer(tool, reasoning), row)  # noqa: B023
        if job["transformers"] and format in (peers := import_module("peers_transformers")).TYPES:
            sides["transformers"] = best(lambda: peers.Peer(format), row)  # noqa: B023
        results.append({"format": format, "row": row["row"], **sides})
    print(json.dumps(results))


if __name__ == "__main__":
    main(json.loads(Path(sys.argv[1]).read_text()))
