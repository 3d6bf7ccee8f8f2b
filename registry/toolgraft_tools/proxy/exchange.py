"""One client's request and the response to it, over ASGI."""

from collections.abc import Awaitable, Callable
from typing import Any
from urllib.parse import unquote

from toolgraft_tools.proxy.errors import Failure, Headers, Refusal
from toolgraft_tools.proxy.upstream import end_to_end

Event = dict[str, Any]
Receive = Callable[[], Awaitable[Event]]
Send = Callable[[Event], Awaitable[None]]

JSON_TYPE = ("content-type", "application/json")


class Exchange:
    def __init__(self, scope: Event, receive: Receive, send: Send) -> None:
        self.method: str = scope["method"]
        self.path: str = scope["raw_path"].decode("latin-1")
        self.query = f"?{scope['query_string'].decode('latin-1')}" if scope["query_string"] else ""
        self.body = b""
        self.takes_error_event = False
        """Whether an event stream has been sent up to the end of an event."""
        self._scope, self._receive, self._send = scope, receive, send
        self.has_started = False

    @property
    def headers(self) -> Headers:
        """What the upstream gets. It may trust loopback, so it is told who the client really is."""
        given = [(name.decode(), value.decode(errors="replace")) for name, value in self._given]
        kept = end_to_end(given, "host", "content-length", "expect", "x-forwarded-for")
        earlier = [value for name, value in given if name == "x-forwarded-for"]
        client = self._scope["client"][0] if self._scope.get("client") else "unknown"
        return [*kept, ("x-forwarded-for", ", ".join([*earlier, client]))]

    @property
    def _given(self) -> list[tuple[bytes, bytes]]:
        return list(self._scope["headers"])

    def check_path(self) -> None:
        """The upstream's URL may have a path of its own, which `..` would leave."""
        segments = unquote(self.path).replace("\\", "/").split("/")
        if segments[0] or ".." in segments:
            raise Failure(400, "invalid_path", "A path must start with / and have no `..` in it.")

    async def read_body(self, limit: int) -> bool:
        """False if the client has gone."""
        too_large = Failure(
            413,
            "body_too_large",
            f"The request is over the limit of {limit / 2**20:g} MB; shorten it, or raise "
            "--max-body-mb.",
        )
        if int(dict(self._given).get(b"content-length", 0)) > limit:
            raise too_large
        body = bytearray()
        while (event := await self._receive())["type"] == "http.request":
            body += event.get("body", b"")
            if len(body) > limit:
                raise too_large
            if not event.get("more_body"):
                self.body = bytes(body)
                return True
        return False

    async def disconnected(self) -> None:
        await self._receive()  # after the body, there is no other event

    async def start(self, status: int, headers: Headers) -> None:
        self.has_started = True
        encoded = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers]
        await self._send({"type": "http.response.start", "status": status, "headers": encoded})

    def write(self, data: bytes) -> Awaitable[None]:
        """It waits while the client is behind, and so the upstream is not read either."""
        return self._send({"type": "http.response.body", "body": data, "more_body": True})

    async def end(self, data: bytes = b"") -> None:
        await self._send({"type": "http.response.body", "body": data})

    async def respond(self, status: int, headers: Headers, body: bytes) -> None:
        await self.start(status, [*headers, ("content-length", str(len(body)))])
        await self.end(body)

    async def fail(self, error: Failure | Refusal) -> None:
        """A response that can take no error is left unfinished, and the server then breaks it."""
        if not self.has_started:
            headers = error.headers if isinstance(error, Refusal) else [JSON_TYPE]
            await self.respond(error.status, headers, error.body)
        elif self.takes_error_event:
            await self.end(b"data: " + error.body + b"\n\n")
