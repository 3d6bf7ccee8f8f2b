"""How long small requests take on a real server while another client streams a file write."""

import json
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import workloads

from toolgraft import render
from toolgraft.adapter._script import PACE_VARIABLE
from toolgraft_tools.compat.cases import Case, ExpectedCall
from toolgraft_tools.compat.compare import grafted_setup, patch_names, stock_setup
from toolgraft_tools.compat.judge import differences
from toolgraft_tools.compat.replay import stock_names
from toolgraft_tools.compat.server import serving
from toolgraft_tools.compat.vocabulary import Vocabulary

FORMAT, SIZE = "hermes", 60_000
SECONDS_A_STEP = 0.002
PAUSE, MOST_REQUESTS = 0.1, 2000


def cases():
    message = workloads.argument(SIZE)
    (call,) = message.tool_calls
    expected = [ExpectedCall(call.name, json.loads(call.arguments), None)]
    text, tools = render(message, FORMAT), workloads.TOOLS
    long = Case("long", FORMAT, text, "auto", tools, 0, False, message.reasoning, None, expected)
    return long, replace(long, text="Hi", tools=[])


def under_load(server, long, small):
    client, waits = server.client, []
    request = client.request(small, "unstreamed")
    client.send(request)  # the first one warms the server up
    with ThreadPoolExecutor(1) as pool:
        start = time.monotonic()
        writing = pool.submit(client.send, client.request(long, "step-3"))
        while not writing.done() and len(waits) < MOST_REQUESTS:
            before = time.monotonic()
            client.send(request)
            waits.append((time.monotonic() - before) * 1000)
            time.sleep(PAUSE)
    return {
        "median_ms": statistics.median(waits),
        "worst_ms": max(waits),
        "write_seconds": time.monotonic() - start,
        "right": not differences(long, writing.result()),
    }


def measure(environment):
    release, (long, small) = environment.release, cases()
    stock = stock_setup(release, FORMAT)
    setups = [
        replace(stock, parsers=next(stock_names(stock.model, release.engine.name))),
        grafted_setup(release, FORMAT, patch_names(release)),
    ]
    paced = (
        replace(each, label=f"speed-{each.label}", variables={PACE_VARIABLE: str(SECONDS_A_STEP)})
        for each in setups
    )
    with serving(environment, Vocabulary([long.text, small.text]), *paced) as servers:
        return {
            setup.label: under_load(server, long, small)
            for setup, server in zip(setups, servers, strict=True)
        }
