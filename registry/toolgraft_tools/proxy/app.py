"""The ASGI application of one worker. It has no framework, which would add work to each chunk."""

import asyncio
import logging
from contextlib import suppress

from toolgraft._errors import ToolgraftError
from toolgraft_tools.proxy.chat import serve_chat
from toolgraft_tools.proxy.discovery import Discovery
from toolgraft_tools.proxy.errors import Failure, Refusal
from toolgraft_tools.proxy.exchange import JSON_TYPE, Event, Exchange, Receive, Send
from toolgraft_tools.proxy.metrics import counter, show_metrics, start_counters
from toolgraft_tools.proxy.options import Options
from toolgraft_tools.proxy.relay import relay
from toolgraft_tools.proxy.request import ChatRequest
from toolgraft_tools.proxy.upstream import ClientCaller, Upstream

logger = logging.getLogger("toolgraft")


class App:
    def __init__(self) -> None:
        self._options = Options.exported()
        self._discovery = Discovery(self._options)

    async def __call__(self, scope: Event, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._live(receive, send)
            return
        exchange = Exchange(scope, receive, send)
        try:
            await self._serve(exchange)
        except Refusal as refusal:
            await exchange.fail(refusal)
        except (Exception, asyncio.CancelledError) as error:
            failure = self._as_failure(error)
            counter("errors", failure.code).inc()
            await exchange.fail(failure)

    async def _live(self, receive: Receive, send: Send) -> None:
        await receive()
        start_counters()
        self._upstream = Upstream(self._options.upstream, self._options.timeout)
        warming = asyncio.create_task(self._warm_up())
        await send({"type": "lifespan.startup.complete"})
        await receive()
        warming.cancel()
        await self._upstream.close()
        await send({"type": "lifespan.shutdown.complete"})

    async def _warm_up(self) -> None:
        """Do now what the first request would wait for. If that fails, it is left to do."""
        caller = ClientCaller(self._upstream, [])
        with suppress(Failure, Refusal, ToolgraftError):
            served = await self._discovery.served(caller)
            await served.history.fixed(caller, ChatRequest({"messages": []}))

    async def _serve(self, exchange: Exchange) -> None:
        exchange.check_path()
        if not await exchange.read_body(self._options.max_body_bytes):
            return
        work = asyncio.create_task(self._route(exchange))
        watch = asyncio.create_task(exchange.disconnected())
        try:
            await asyncio.wait((work, watch), return_when=asyncio.FIRST_COMPLETED)
        finally:
            work.cancel()
            watch.cancel()
            await asyncio.wait((work, watch))
        if not work.cancelled():
            work.result()

    async def _route(self, exchange: Exchange) -> None:
        match exchange.method, exchange.path.rstrip("/"):
            case "POST", "/v1/chat/completions":
                await serve_chat(exchange, self._upstream, self._discovery)
            case "GET" | "HEAD", "/health":
                await self._health(exchange)
            case "GET", "/metrics":
                await show_metrics(exchange, self._upstream)
            case _:
                await relay(exchange, self._upstream, exchange.body)

    async def _health(self, exchange: Exchange) -> None:
        """An upstream that wants credentials is up, though a probe has none to identify it with."""
        caller = ClientCaller(self._upstream, exchange.headers)
        try:
            await caller.get("/v1/models")
            await self._discovery.served(caller)
        except Failure as failure:
            raise Failure(503, failure.code, str(failure)) from None
        except Refusal as refusal:
            if refusal.status not in (401, 403):
                cause = f"The upstream answers /v1/models with {refusal}; it may still be starting."
                raise Failure(503, "upstream_not_ready", cause) from None
        await exchange.respond(200, [JSON_TYPE], b'{"status":"ok"}')

    def _as_failure(self, error: BaseException) -> Failure:
        if isinstance(error, Failure):
            if error.code == "upstream_unreachable":
                self._discovery.forget()
            return error
        if isinstance(error, asyncio.CancelledError):  # the time to drain is over
            return Failure(503, "shutting_down", "The proxy is shutting down; try again.")
        if isinstance(error, ToolgraftError):
            self._discovery.announce(str(error), is_warning=True)
            return Failure(503, "upstream_unknown", "The upstream is not identified; see the log.")
        logger.error("A request failed.", exc_info=error)
        return Failure(500, "internal_error", "The request failed; see the proxy's log.")
