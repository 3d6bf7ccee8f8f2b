"""Reads a pull request through GitHub's REST API."""

import json
import os
import re
import time
from dataclasses import dataclass
from typing import Any

import httpx

from toolgraft._errors import ToolgraftError, UsageError
from toolgraft._files import MAX_FILE_BYTES
from toolgraft_tools.backport.upstream_fix import Fix
from toolgraft_tools.patching.mail import Origin, squashed
from toolgraft_tools.releases import web

ATTEMPTS = 3
MAX_WAIT_SECONDS = 10
_PUBLIC_SITE, _PUBLIC_API = "https://github.com", "https://api.github.com"
_PULL = re.compile(
    r"(?:(?P<site>https?://[^/]+)/)?(?P<repository>[\w.-]+/[\w.-]+)(?:/pull/|#)(?P<number>\d+)"
    r"(?P<raw>\.diff|\.patch)?(?:/(?:files|changes|commits|checks)?)?(?:[?#].*)?"
)


@dataclass(frozen=True)
class Pull:
    api: str
    repository: str
    number: str
    link: str
    token: str | None

    def __str__(self) -> str:
        return f"{self.repository}#{self.number}"


def pull_request(source: str) -> Pull | None:
    match = _PULL.fullmatch(source)
    if match is None or match["raw"]:
        return None
    site = (match["site"] or _PUBLIC_SITE).replace("://www.", "://")
    is_public = site.partition("://")[2].lower() == _PUBLIC_SITE.partition("://")[2]
    chosen = os.environ.get("GITHUB_API_URL")
    # The token goes only to GitHub itself, or to the server that the user has set.
    token = os.environ.get("GH_TOKEN") or os.environ.get("GITHUB_TOKEN")
    return Pull(
        api=(chosen or (_PUBLIC_API if is_public else f"{site}/api/v3")).rstrip("/"),
        repository=match["repository"],
        number=match["number"],
        link=web.shown(f"{site}/{match['repository']}/pull/{match['number']}"),
        token=token.strip() if token and (chosen or is_public) else None,
    )


def read_pull(client: httpx.Client, pull: Pull) -> tuple[Fix, bytes]:
    """The fix's title and state, and its unparsed diff."""
    try:
        about = json.loads(_get(client, pull, "application/vnd.github+json"))
        state = "merged" if about.get("merged") or about.get("merged_at") else str(about["state"])
        fix = Fix(f"pr-{pull.number}", str(about["title"]), pull.link, state)
        fix.origin = _origin(about, state)
    except (json.JSONDecodeError, UnicodeError, RecursionError, LookupError, AttributeError):
        raise ToolgraftError(
            f"{web.shown(pull.api)} does not respond like GitHub's API; set GITHUB_API_URL."
        ) from None
    if state != "merged":
        fix.warnings.append(f"{pull} is {state} and not merged, so upstream has not accepted it.")
    return fix, _get(client, pull, "application/vnd.github.diff")


def _origin(about: dict[str, Any], state: str) -> Origin:
    """The API gives no address, so this is the one that GitHub's own commits use."""
    login = (about.get("user") or {}).get("login")
    commit = about.get("merge_commit_sha") if state == "merged" else None
    date = about.get("merged_at") or about.get("created_at")
    author = f"{login} <{login}@users.noreply.github.com>" if login else None
    message = str(about.get("body") or "").replace("\r\n", "\n").strip()
    return squashed([Origin("", author, date and str(date), message, commit and str(commit))])


def _get(client: httpx.Client, pull: Pull, media_type: str) -> bytes:
    address = f"{pull.api}/repos/{pull.repository}/pulls/{pull.number}"
    headers = {"Accept": media_type, "X-GitHub-Api-Version": "2022-11-28"}
    if pull.token:
        if not re.fullmatch(r"[!-~]+", pull.token):  # else the error would quote it
            raise UsageError("GH_TOKEN or GITHUB_TOKEN is not a valid token; fix or unset it.")
        headers["Authorization"] = f"Bearer {pull.token}"
    for attempt in range(1, ATTEMPTS + 1):
        with client.stream("GET", address, headers=headers) as response:
            body = web.read_limited(response, MAX_FILE_BYTES)
        if response.is_success:
            return body
        limit = _rate_limit_seconds(response, body)
        wait = attempt / 2 if limit is None and response.is_server_error else limit
        if wait is None or wait > MAX_WAIT_SECONDS or attempt == ATTEMPTS:
            break
        time.sleep(wait)
    raise _refusal(pull, response.status_code, limit)


def _rate_limit_seconds(response: httpx.Response, body: bytes) -> int | None:
    """How long GitHub asks us to wait, by the rules in its documentation."""
    headers = response.headers
    if response.status_code not in (403, 429):
        return None
    if headers.get("retry-after", "").isdecimal():
        return int(headers["retry-after"])
    reset = headers.get("x-ratelimit-reset", "")
    if headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return max(int(reset) - int(time.time()), 1)
    return 60 if response.status_code == 429 or b"rate limit" in body.lower() else None


def _refusal(pull: Pull, status: int, limit: int | None) -> ToolgraftError:
    if limit is not None:
        advice = "" if pull.token else ", or set GH_TOKEN for a higher limit"
        minutes = max(-(-limit // 60), 1)
        return ToolgraftError(f"GitHub's rate limit is exceeded; retry in {minutes} min{advice}.")
    too_large = f"{pull} is too large for GitHub to give as a diff; fetch it and use --repo."
    reasons = {
        401: "GitHub did not accept the login; set GH_TOKEN to a valid token.",
        403: f"GitHub denies access to {pull}; set GH_TOKEN to a token that may read it.",
        404: f"GitHub has no pull request {pull}; check it, or set GH_TOKEN if it is private.",
        406: too_large,
        422: too_large,
    }
    return ToolgraftError(reasons.get(status, f"GitHub answered HTTP {status}; try again later."))
