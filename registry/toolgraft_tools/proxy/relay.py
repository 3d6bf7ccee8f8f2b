"""Passes a request to the upstream and its response back, both unchanged."""

from toolgraft_tools.proxy.exchange import Exchange
from toolgraft_tools.proxy.upstream import Upstream


async def relay(exchange: Exchange, upstream: Upstream, body: bytes) -> None:
    target = exchange.path + exchange.query
    async with upstream.open(exchange.method, target, exchange.headers, body) as response:
        headers = response.headers()
        named = dict(headers)
        is_events = named.get("content-type", "").startswith("text/event-stream")
        is_events &= named.keys().isdisjoint(("content-length", "content-encoding"))
        await exchange.start(response.status, headers)
        exchange.takes_error_event = is_events
        while piece := await response.next_piece():
            exchange.takes_error_event = is_events and piece.endswith(b"\n\n")
            await exchange.write(piece)
    await exchange.end()
