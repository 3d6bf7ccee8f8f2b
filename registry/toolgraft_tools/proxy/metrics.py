"""`/metrics`: the runtime's counters and the proxy's own, after those of the upstream."""

import os
from contextlib import suppress
from functools import cache
from typing import Any

from toolgraft_tools.proxy.errors import Failure
from toolgraft_tools.proxy.exchange import Exchange
from toolgraft_tools.proxy.upstream import CONNECT_SECONDS, Upstream, end_to_end

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
"""prometheus_client reads it as it is imported, so that is done late."""
UNPARSED = ("media", "option", "constraint", "forced", "malformed")
ERRORS = ("upstream_unreachable", "upstream_timeout", "upstream_disconnected")
_COUNTERS = {
    "unparsed": ("Chat requests that went to the upstream's own chat route.", ["reason"]),
    "refused_grammars": ("Requests with strict tools that were retried with no grammar.", []),
    "errors": ("Requests that ended in an error of the proxy's own.", ["code"]),
}
_OURS = (b"toolgraft_", b"# HELP toolgraft_", b"# TYPE toolgraft_")


@cache
def counter(name: str, *labels: str) -> Any:
    if labels:
        return counter(name).labels(*labels)
    from prometheus_client import Counter

    return Counter(f"toolgraft_proxy_{name}_total", *_COUNTERS[name])


def start_counters() -> None:
    counter("refused_grammars")
    for name, labels in {"unparsed": UNPARSED, "errors": ERRORS}.items():
        for label in labels:
            counter(name, label)


async def show_metrics(exchange: Exchange, upstream: Upstream) -> None:
    """A scheduler that reads the engine's queue length at the serving port still finds it."""
    theirs, headers = b"", end_to_end(exchange.headers, "accept", "accept-encoding")
    with suppress(Failure):
        for path in ("/metrics", "/metrics/"):  # some servers redirect to the second
            async with upstream.open("GET", path, headers, seconds=CONNECT_SECONDS) as response:
                if response.status in (401, 403):  # whoever may not see those may not see ours
                    await response.check()
                if response.status == 200:
                    theirs = await response.read()
                    break
    lines = [line for line in theirs.splitlines() if not line.startswith(_OURS)]
    lines += (line for line in _own().splitlines() if line.startswith(_OURS))
    kind = "content-type", "text/plain; version=0.0.4; charset=utf-8"
    await exchange.respond(200, [kind], b"\n".join(lines) + b"\n")


def _own() -> bytes:
    from prometheus_client import REGISTRY, CollectorRegistry, generate_latest, multiprocess

    if SHARED_FOLDER not in os.environ:
        return generate_latest(REGISTRY)
    collector: Any = multiprocess.MultiProcessCollector
    collector(registry := CollectorRegistry())
    return generate_latest(registry)
