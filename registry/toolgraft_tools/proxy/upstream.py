"""The HTTP client. Every request goes to the one upstream, whatever a client sends."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, closing
from typing import Any

import aiohttp
from yarl import URL

from toolgraft_tools.proxy.errors import Failure, Headers, Refusal, unreadable
from toolgraft_tools.proxy.request import Json

CONNECT_SECONDS = 10
_IDLE_SECONDS = 2
"""Below the 5 seconds after which the engines close an idle connection."""
_HOP_BY_HOP = frozenset(
    {"connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade"}
    | {"proxy-authenticate", "proxy-authorization", "proxy-connection"}
)
_ABOUT_THE_BODY = ("content-length", "content-encoding", "content-type", "accept-encoding")


def end_to_end(headers: Iterable[tuple[str, str]], *dropped: str) -> Headers:
    """The headers that a proxy forwards, with their names in lower case."""
    lower = [(name.lower(), value) for name, value in headers]
    named = (word for name, value in lower if name == "connection" for word in value.split(","))
    left_out = _HOP_BY_HOP.union(dropped, (word.strip().lower() for word in named))
    return [(name, value) for name, value in lower if name not in left_out]


class Upstream:
    def __init__(self, url: str, timeout: float) -> None:
        self.url, self._seconds = url, timeout
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_IDLE_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),  # or one client's cookies would go with the next
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
            auto_decompress=False,
        )

    async def close(self) -> None:
        await self._session.close()

    @asynccontextmanager
    async def open(
        self,
        method: str,
        target: str,
        headers: Headers,
        body: bytes = b"",
        *,
        seconds: float | None = None,
        may_repeat: bool = False,
    ) -> AsyncIterator["Response"]:
        """Leaving the block early closes the connection, which makes the engine stop generating.

        `may_repeat` allows a second try, for when the server had just closed a pooled connection.
        """
        seconds = seconds or self._seconds
        timeout = aiohttp.ClientTimeout(sock_connect=min(seconds, CONNECT_SECONDS))
        request: Json = {"headers": headers, "data": body or None, "timeout": timeout}
        request |= {"url": URL(self.url + target, encoded=True), "allow_redirects": False}
        try:
            try:
                response = await asyncio.wait_for(self._session.request(method, **request), seconds)
            except (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError):
                if not may_repeat:
                    raise
                response = await asyncio.wait_for(self._session.request(method, **request), seconds)
            async with response:
                with closing(Response(response, self.url, seconds)) as watched:
                    yield watched
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError):
            cause = "The upstream cannot be reached; check that it is running, and --upstream."
            raise Failure(502, "upstream_unreachable", cause) from None
        except asyncio.TimeoutError:
            cause = f"The upstream sent nothing for {seconds:g} s; try again, or raise --timeout."
            raise Failure(504, "upstream_timeout", cause) from None
        except aiohttp.ClientError:
            raise broken_off() from None


def broken_off() -> Failure:
    cause = "The upstream ended its response before it was complete; try again."
    return Failure(502, "upstream_disconnected", cause)


class Response:
    def __init__(self, response: Any, root: str, seconds: float) -> None:
        self.status: int = response.status
        self._response, self._root, self._seconds = response, root, seconds
        self._waiting_since: float | None = None
        self._watch()

    def _watch(self) -> None:
        """aiohttp's own read timeout would cancel and set a timer for each chunk."""
        waited = 0.0 if self._waiting_since is None else time.monotonic() - self._waiting_since
        if waited >= self._seconds:
            self._response.content.set_exception(asyncio.TimeoutError())
        else:
            self._timer = asyncio.get_running_loop().call_later(self._seconds - waited, self._watch)

    def close(self) -> None:
        self._timer.cancel()

    async def next_piece(self) -> bytes:
        """Empty at the end of the body."""
        self._waiting_since = time.monotonic()
        piece: bytes = await self._response.content.readany()
        self._waiting_since = None
        return piece

    def headers(self, *dropped: str) -> Headers:
        """A redirect to the upstream's own address becomes relative, so it leads to the proxy."""
        raw = (
            tuple(part.decode("latin-1") for part in each) for each in self._response.raw_headers
        )
        kept = end_to_end(((name, value) for name, value in raw), "date", "server", *dropped)
        return [
            (name, "/" + value.removeprefix(self._root).lstrip("/"))
            if name == "location" and value.startswith(f"{self._root}/")
            else (name, value)
            for name, value in kept
        ]

    async def read(self) -> bytes:
        body = bytearray()
        while piece := await self.next_piece():
            body += piece
        return bytes(body)

    async def check(self) -> None:
        if self.status != 200:
            raise Refusal(self.status, self.headers("content-length"), await self.read())

    async def json(self) -> Json:
        await self.check()
        try:
            value = json.loads(await self.read())
        except ValueError:
            value = None
        if not isinstance(value, dict):
            raise unreadable("a response that is not a JSON object")
        return value


class ClientCaller:
    """The `Caller` of one request. The proxy's own calls carry the same headers as that request."""

    def __init__(self, upstream: Upstream, headers: Headers) -> None:
        self.upstream = upstream
        self._headers = [each for each in headers if each[0] not in _ABOUT_THE_BODY]

    async def get(self, path: str, seconds: float | None = None) -> Json:
        seconds = seconds or CONNECT_SECONDS
        async with self.upstream.open("GET", path, self._headers, seconds=seconds) as response:
            return await response.json()

    async def post(self, path: str, body: Json) -> Json:
        headers, data = [*self._headers, ("content-type", "application/json")], encode(body)
        async with self.upstream.open("POST", path, headers, data, may_repeat=True) as response:
            return await response.json()


def encode(value: Any) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()
