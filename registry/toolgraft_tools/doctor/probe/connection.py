"""HTTP requests that are limited in time and size, and that go to one address only."""

import asyncio
import json
import os
import ssl
from typing import Any

import httpx

from toolgraft._errors import ToolgraftError
from toolgraft_tools.doctor.probe.address import Address

CONNECT_SECONDS = 10
REQUEST_SECONDS = 60
MAX_REPLY_BYTES = 4 << 20
END_OF_STREAM = "[DONE]"


class Rejected(ToolgraftError):
    """The server answered with an error."""

    def __init__(self, message: str, status: int, reason: str) -> None:
        super().__init__(message)
        self.status = status
        self.reason = reason
        """The server's error message, safe to print."""


class Connection:
    def __init__(self, address: Address) -> None:
        self.address = address
        self._tls = ssl.create_default_context() if address.of("").scheme == "https" else False

    def send(self, endpoint: str, request: dict[str, Any] | None = None) -> str:
        """POST the request, or GET if there is none, and return the response body."""
        where = f"{self.address}/{endpoint}"
        try:
            # httpx's timeouts restart with each byte, so they do not limit the total time.
            exchange = asyncio.wait_for(self._exchange(endpoint, request), REQUEST_SECONDS)
            status, body = asyncio.run(exchange)
        except asyncio.TimeoutError:
            raise ToolgraftError(
                f"{where} did not finish its response in {REQUEST_SECONDS} s; "
                "try again when the server is less busy."
            ) from None
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            raise ToolgraftError(
                f"Cannot connect to {self.address} ({self._cause(error)}); "
                "check the URL, and that the server has finished starting."
            ) from None
        except (httpx.HTTPError, OSError) as error:
            raise ToolgraftError(
                f"The connection to {where} broke ({self._cause(error)}); "
                "check the URL's scheme and port, and the server's log."
            ) from None
        if status != 200:
            raise self._rejection(where, status, body)
        return body

    async def _exchange(self, endpoint: str, request: dict[str, Any] | None) -> tuple[int, str]:
        client = httpx.AsyncClient(
            # With no compression, the limit on bytes is a limit on memory.
            headers={**self.address.headers, "Accept-Encoding": "identity"},
            timeout=httpx.Timeout(None, connect=CONNECT_SECONDS),
            verify=self._tls,
            trust_env=False,
            follow_redirects=False,
        )
        method, body = "POST" if request else "GET", bytearray()
        async with client, client.stream(method, self.address.of(endpoint), json=request) as answer:
            async for piece in answer.aiter_raw():
                body += piece
                if len(body) > MAX_REPLY_BYTES:
                    raise ToolgraftError(
                        f"{self.address}/{endpoint} sent over {MAX_REPLY_BYTES >> 20} MB in one "
                        "response; check that the URL points to a chat server."
                    )
                # Some servers keep the connection open after the stream's last event.
                if body[-32:].rstrip().endswith(f"data: {END_OF_STREAM}".encode()):
                    break
        return answer.status_code, body.decode("utf-8-sig", "replace")

    def _cause(self, error: BaseException) -> str:
        """Return the operating system's error, which httpx wraps several times."""
        while inner := error.__cause__ or error.__context__:
            if (isinstance(error, OSError) and error.errno) or not isinstance(inner, Exception):
                break
            error = inner
        if isinstance(error, ConnectionError) and error.errno:
            return os.strerror(error.errno).lower()
        return self.address.shown(str(error)) or "timed out"

    def _rejection(self, where: str, status: int, body: str) -> Rejected:
        # A server that rejects a key often quotes part of it, which we could not mask.
        reason = "" if status in (401, 403) else self.address.shown(reason_in(body)).rstrip(".")
        if status in (401, 403):
            advice = (
                "check the API key or password"
                if self.address.headers
                else "it needs an API key, so name the variable that holds one with --api-key-env"
            )
        elif 300 <= status < 400:
            reason, advice = "a redirect", "redirects are not followed, so give the final URL"
        elif status in (404, 405):
            advice = "check that the URL points to an OpenAI-compatible server, and check the model"
        elif status in (429, 503):
            advice = "try again when the server is ready"
        else:
            advice = "see the server's log"
        detail = f" ({reason})" if reason else ""
        return Rejected(f"{where} returned HTTP {status}{detail}; {advice}.", status, reason)


def reason_in(body: str) -> str:
    """Extract the message from an error response, whichever field the server uses."""
    try:
        found = json.loads(body)
    except (ValueError, RecursionError):
        return "" if body.lstrip().startswith("<") else body
    while isinstance(found, dict):
        found = found.get("error") or found.get("message") or found.get("detail")
    return found if isinstance(found, str) else body
