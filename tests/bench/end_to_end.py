"""What serving costs end to end: stock Python, a graft, the Rust frontend, and the proxy.

    PYTHONPATH=tests/helpers python tests/bench/end_to_end.py [vllm==VERSION]

The servers run one at a time, with scripted tokens. It takes about 6 minutes.
"""

import json
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace
from http.client import HTTPConnection
from itertools import pairwise
from pathlib import Path

from engine_support import on_rust
from toolgraft import Message, ToolCall, render
from toolgraft._registry import installed
from toolgraft.adapter._script import PACE_VARIABLE
from toolgraft_tools.compat.cases import Case, ExpectedCall
from toolgraft_tools.compat.client import collect
from toolgraft_tools.compat.compare import grafted_setup, patch_names, stock_setup
from toolgraft_tools.compat.environment import ensure_environment
from toolgraft_tools.compat.judge import differences
from toolgraft_tools.compat.launch import reserved_port
from toolgraft_tools.compat.proxied import running_proxy
from toolgraft_tools.compat.replay import stock_names
from toolgraft_tools.compat.server import serving
from toolgraft_tools.compat.vocabulary import Vocabulary

FORMAT = "hermes"
STREAMS, SECONDS_A_STEP = 8, 0.005
ROUNDS, SHORT_REQUESTS = 3, 100


def cases():
    """Reasoning and then a file write, and a short answer to a request with the same tool."""
    thought = "The file needs one more function, so I will write all of it again. " * 15
    arguments = {"text": 'def add(a, b):\n    """The sum."""\n    return a + b\n\n' * 40}
    text = render(Message(thought, None, [ToolCall("", "write", json.dumps(arguments))]), FORMAT)
    schema = {"type": "object", "properties": {"text": {"type": "string"}}}
    tools = [{"type": "function", "function": {"name": "write", "parameters": schema}}]
    calls = [ExpectedCall("write", arguments, None)]
    long = Case("long", FORMAT, text, "auto", tools, 0, False, thought.strip(), None, calls)
    return long, replace(long, text="Hello there, and welcome.", thinking="off")


def cpu_seconds(pid):
    """Of a process and its descendants, without the engine core, which generates the tokens."""
    total = 0
    with suppress(FileNotFoundError):
        is_core = "EngineCor" in Path(f"/proc/{pid}/comm").read_text()
        for task in () if is_core else Path(f"/proc/{pid}/task").iterdir():
            total += int((task / "schedstat").read_text().split()[0]) / 1e9
            total += sum(map(cpu_seconds, (task / "children").read_text().split()))
    return total


def stream(connection, body):
    """Each event, with the seconds after which it came."""
    start = time.perf_counter()
    connection.request("POST", "/v1/chat/completions", body, {"Content-Type": "application/json"})
    response = connection.getresponse()
    assert response.status == 200, response.read()
    lines = [(time.perf_counter() - start, line) for line in response if line[:7] == b"data: {"]
    return [(seconds, line[6:]) for seconds, line in lines]


class Side:
    def __init__(self, title, server, port, proxy=None):
        self.title, self._server, self._port, self._proxy = title, server, port, proxy
        self._first_tokens, self._rounds = [], {1: [], STREAMS: []}

    def _body(self, case):
        request = self._server.client.request(case, "step-1")
        return json.dumps(request | request.pop("extra_body")).encode()

    def _connect(self):
        connection = HTTPConnection("127.0.0.1", self._port, timeout=600)
        connection.connect()
        return closing(connection)

    def _cpu(self):
        return cpu_seconds(self._server.process.pid), self._proxy and cpu_seconds(self._proxy.pid)

    def time_first_token(self, case):
        with self._connect() as connection:
            events = stream(connection, self._body(case))
        self._first_tokens.append(next(seconds for seconds, line in events if b"Hello" in line))

    def load(self, case, streams, tokens):
        body = self._body(case)

        def one(_):
            with self._connect() as connection:
                return stream(connection, body)

        before = self._cpu()
        with ThreadPoolExecutor(streams) as pool:
            results = list(pool.map(one, range(streams)))
        server, proxy = (
            (end or 0) - (start or 0) for start, end in zip(before, self._cpu(), strict=True)
        )
        replies = (collect(json.loads(line) for _, line in events) for events in results)
        # The wait for a call's first chunk is the parser's hold, in which the server keeps working.
        pairs = (pair for events in results for pair in pairwise(events))
        gaps = (end - start for (start, _), (end, line) in pairs if b'"name"' not in line)
        self._rounds[streams].append(
            {
                "token": 1e6 * (server + proxy) / (streams * tokens),
                "chunk": 1e6 * proxy / sum(map(len, results)),
                "stall": 1e3 * max(gaps),
                "is_right": not any(differences(case, reply) for reply in replies),
            }
        )

    def row(self):
        def both(name):
            medians = (statistics.median(r[name] for r in each) for each in self._rounds.values())
            return " / ".join(f"{each:.0f}" for each in medians)

        rounds = [each for group in self._rounds.values() for each in group]
        return [
            self.title + ("" if all(each["is_right"] for each in rounds) else " (misparses)"),
            both("token"),
            both("chunk") if self._proxy else "",
            f"{1e3 * statistics.median(self._first_tokens):.1f}",
            f"{max(each['stall'] for each in rounds):.0f}",
        ]


def measure(sides, long, short, tokens):
    """The sides of one server take turns, so that a busy moment affects them alike."""
    for _ in range(SHORT_REQUESTS):
        for side in sides:
            side.time_first_token(short)
    for streams in (1, STREAMS) * ROUNDS:
        for side in sides:
            side.load(long, streams, tokens)
    for side in sides:
        print("|", " | ".join(side.row()), "|", flush=True)


def main():
    release = installed().release(sys.argv[1] if sys.argv[1:] else "vllm==0.35.0")
    environment = ensure_environment(release, lambda line: print(line, file=sys.stderr))
    long, short = cases()
    vocabulary = Vocabulary([long.text, short.text])
    tokens = len(vocabulary.encode(long.text)) + 1
    stock = stock_setup(release, FORMAT)
    stock = replace(stock, parsers=next(stock_names(stock.model, release.engine.name)))
    setups = {
        "Stock Python": stock,
        "Graft": grafted_setup(release, FORMAT, patch_names(release)),
        "Stock Rust": on_rust(stock),
    }
    print(f"{release}, {tokens} tokens a response, 1 / {STREAMS} streams\n")
    print("| | CPU µs a token | The proxy's, a chunk | First token, ms | Worst stall, ms |")
    print("|---" * 5 + "|")
    for title, setup in setups.items():
        variables = {**setup.variables, PACE_VARIABLE: str(SECONDS_A_STEP)}
        paced = replace(setup, label=f"bench-{title.split()[-1].lower()}", variables=variables)
        with serving(environment, vocabulary, paced) as (server,), reserved_port() as port:
            direct = Side(title, server, server.port)
            if setup.with_toolgraft:
                measure([direct], long, short, tokens)
                continue
            with running_proxy(server.port, port, ["--format", FORMAT], {}, server.log) as proxy:
                proxied = Side(f"Proxy on {title.split()[-1]}", server, port, proxy)
                measure([direct, proxied], long, short, tokens)


if __name__ == "__main__":
    main()
