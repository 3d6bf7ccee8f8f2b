"""An HTTP client that has the user's certificates, proxy and logins."""

import netrc
import os
import ssl
from collections.abc import Generator
from contextlib import suppress
from pathlib import Path
from urllib.parse import SplitResult, urlsplit

import httpx

from toolgraft._errors import ToolgraftError, UsageError

TIMEOUT_SECONDS = 60
CONNECT_SECONDS = 10


class _Netrc(httpx.Auth):
    """Unlike httpx's own, this works without a .netrc file, and prefers a login in the URL."""

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response, None]:
        login = None
        if request.url.username:
            login = request.url.username, request.url.password
        elif "Authorization" not in request.headers:
            with suppress(OSError, netrc.NetrcParseError):
                entry = netrc.netrc(os.environ.get("NETRC")).authenticators(request.url.host)
                login = (entry[0], entry[2] or "") if entry else None
        yield from (httpx.BasicAuth(*login) if login else httpx.Auth()).auth_flow(request)


def client(certificate: str | None = None, proxy: str | None = None) -> httpx.Client:
    verify: ssl.SSLContext | bool = True
    try:
        if certificate:
            kind = "capath" if Path(certificate).is_dir() else "cafile"
            verify = ssl.create_default_context(**{kind: certificate})  # type: ignore[arg-type]
        return httpx.Client(
            verify=verify,
            proxy=proxy if not proxy or "://" in proxy else f"http://{proxy}",
            auth=_Netrc(),
            follow_redirects=True,
            timeout=httpx.Timeout(TIMEOUT_SECONDS, connect=CONNECT_SECONDS),
        )
    except (OSError, ValueError, ImportError) as error:
        raise UsageError(
            f"Your certificate or proxy setting is unusable ({error}); fix it."
        ) from None


def read_limited(response: httpx.Response, limit: int) -> bytes:
    """The body of a streamed response."""
    body = bytearray()
    for piece in response.iter_bytes():
        body += piece
        if len(body) > limit:
            raise ToolgraftError(f"{shown(str(response.url))} is over {limit >> 20} MB, the limit.")
    return bytes(body)


def split(address: str) -> SplitResult:
    try:
        return urlsplit(address)
    except ValueError:  # whose text may quote a login
        raise UsageError(
            "The host in an address is not valid; fix the URL that you gave, or pip's or uv's "
            "settings."
        ) from None


def shown(address: str) -> str:
    """A URL without its login and query, which may contain secrets."""
    parts = split(address)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query="", fragment="").geturl()


def reason(error: Exception) -> str:
    if isinstance(error, httpx.HTTPStatusError):
        return f"HTTP {error.response.status_code}"
    return str(error).partition("\n")[0].rstrip(".") or type(error).__name__
