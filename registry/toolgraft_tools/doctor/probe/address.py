"""A server's URL and credentials. The credentials go only to that server and are never printed."""

import base64
import json
import re
from urllib.parse import quote, unquote

import httpx

from toolgraft._errors import UsageError

MAX_QUOTED = 200
_ENDPOINT = re.compile(r"(/chat/completions|/completions|(?<=/v1)/models)?/*$")
_SHORT = 4
"""A secret shorter than this occurs inside many words by chance."""


class Address:
    def __init__(self, url: str, api_key: str | None) -> None:
        parsed = _parse(url.strip())
        key = (api_key or "").strip()
        if not (key.isascii() and key.isprintable()):
            raise UsageError("The API key has characters that are invalid in an HTTP header.")
        path = _ENDPOINT.sub("", parsed.path, count=1)
        self._base = parsed.copy_with(
            path=path if re.search(r"/v\d+$", path) else f"{path}/v1", userinfo=b"", fragment=None
        )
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
    return {
        *plain,
        *escaped,
        *(each.replace("/", "\\/") for each in escaped),
        *(repr(each)[1:-1] for each in plain),
        *(quote(each, safe=safe) for each in plain for safe in ("", "/")),
    }
