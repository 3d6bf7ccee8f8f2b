"""Limited HTTP requests to one address. Its credentials go only there, and are never printed."""

import asyncio
import base64
import json
import os
import re
import ssl
from typing import Any
from urllib.parse import quote, unquote

import httpx

from toolgraft._errors import ToolgraftError, UsageError

MAX_QUOTED = 200
_ENDPOINT = re.compile(r"(/chat/completions|/completions|(?<=/v1)/models)?/*$")
_SHORT = 4
"""A secret shorter than this occurs inside many words by chance."""
CONNECT_SECONDS = 10
REQUEST_SECONDS = 60
MAX_REPLY_BYTES = 4 << 20
END_OF_STREAM = "[DONE]"


class Address:
    def __init__(self, url: str, api_key: str | None) -> None:
        parsed = _parse(url.strip())
        key = (api_key or "").strip()
        if not (key.isascii() and key.isprintable()):
            raise UsageError("The API key has characters that are invalid in an HTTP header.")
        path = _ENDPOINT.sub("", parsed.path, count=1)
        path = path if re.search(r"/v\d+$", path) else f"{path}/v1"
        self._base = parsed.copy_with(path=path, userinfo=b"", fragment=None)
        login = base64.b64encode(f"{parsed.username}:{parsed.password}".encode()).decode()
        self.headers: dict[str, str] = {}
        if key or parsed.userinfo:
            self.headers["Authorization"] = f"Bearer {key}" if key else f"Basic {login}"

        secrets = [key, *parsed.userinfo.decode().split(":", 1), login if parsed.userinfo else ""]
        values = (pair.split("=", 1)[-1] for pair in parsed.query.decode().split("&"))
        secrets += (value for value in values if len(value) >= _SHORT)
        spellings = {each for secret in secrets if secret for each in _spellings(secret)}
        patterns = (
            re.escape(each) if len(each) >= _SHORT else rf"(?<!\w){re.escape(each)}(?!\w)"
            for each in sorted(spellings, key=len, reverse=True)
        )
        self._secrets = re.compile("|".join(patterns) or "(?!)")

    def __str__(self) -> str:
        return str(self._base.copy_with(query=None))

    def of(self, endpoint: str) -> httpx.URL:
        return self._base.copy_with(path=f"{self._base.path}/{endpoint}")

    def shown(self, text: str) -> str:
        """Make text from the server safe to print: short, on one line, with secrets masked."""
        text = " ".join(self._secrets.sub("***", text).split())
        return text if len(text) <= MAX_QUOTED else text[:MAX_QUOTED] + "..."


def _parse(url: str) -> httpx.URL:
    """Parse the URL. The error never repeats it, because any part of it could be a secret."""
    try:
        parsed = httpx.URL(url if "://" in url else f"http://{url}")
        is_http = parsed.scheme in ("http", "https") and parsed.host
        # An @ after the host is the end of a password that has a /, ? or # in it.
        has_raw_password = b"@" in parsed.raw_path or "@" in parsed.fragment
        if is_http and not has_raw_password and 0 <= (parsed.port or 0) < 65536:
            return parsed
    except (httpx.InvalidURL, ValueError):
        pass
    raise UsageError(
        "The URL is not a valid HTTP URL; write it like http://127.0.0.1:8000, "
        "with any password in it percent-encoded."
    )


def _spellings(secret: str) -> set[str]:
    """Return the forms in which a server may echo the secret."""
    plain = {secret, unquote(secret)}
    escaped = {json.dumps(each)[1:-1] for each in plain}
    escaped |= {each.replace("/", "\\/") for each in escaped} | {repr(each)[1:-1] for each in plain}
    return plain | escaped | {quote(each, safe=safe) for each in plain for safe in ("", "/")}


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
            problem = f"{where} did not finish its response in {REQUEST_SECONDS} s"
            raise ToolgraftError(f"{problem}; try again when the server is less busy.") from None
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
            lacks = "it needs an API key, so name the variable that holds one with --api-key-env"
            advice = "check the API key or password" if self.address.headers else lacks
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
