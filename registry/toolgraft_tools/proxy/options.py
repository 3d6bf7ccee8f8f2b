"""What the command line sets. Worker processes get it through the environment."""

import json
import os
from dataclasses import asdict, dataclass
from urllib.parse import urlsplit

from toolgraft._errors import UsageError

_VARIABLE = "_TOOLGRAFT_PROXY_OPTIONS"


@dataclass(frozen=True, kw_only=True)
class Options:
    upstream: str
    model: str | None
    format: str | None
    engine: str | None
    timeout: float
    max_body_bytes: int
    announced: str = ""
    """What the parent process has logged about the upstream, so that workers do not repeat it."""

    def export(self) -> None:
        os.environ[_VARIABLE] = json.dumps(asdict(self))

    @classmethod
    def exported(cls) -> "Options":
        return cls(**json.loads(os.environ[_VARIABLE]))


def base_url(url: str) -> str:
    """The upstream's root. An error never repeats the URL, which could hold a secret."""
    url = url.strip()
    if "@" in url or "?" in url:
        raise UsageError(
            "--upstream must have no credentials and no query; the proxy holds none, and "
            "forwards each client's own."
        )
    try:
        parts = urlsplit(url if "://" in url else f"http://{url}")
        is_plain = url.isascii() and url.isprintable() and " " not in url
        if is_plain and parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            path = parts.path.rstrip("/").removesuffix("/chat/completions").removesuffix("/v1")
            return f"{parts.scheme}://{parts.netloc}{path}"
    except ValueError:
        pass
    raise UsageError("--upstream is not a valid HTTP URL; write it like http://127.0.0.1:8000.")
