"""Pull requests and URLs, from a stand-in that answers as GitHub's documentation says."""

import json
import ssl
import time
from types import SimpleNamespace

import pytest

from in_memory import release
from patch_support import FIXED, ORIGINAL, diff, http_server, use_index
from toolgraft import ToolgraftError
from toolgraft_tools.backport.read_fix import read_fix

DIFF = diff("a.py", ORIGINAL, FIXED).encode()


@pytest.fixture
def github(monkeypatch, tmp_path):
    about = {"title": "Keep ids", "state": "closed", "merged": True}
    state = SimpleNamespace(about=about, errors=[], tokens=[], waits=[])

    def answer(path, headers):
        state.tokens.append(headers["Authorization"])
        if state.errors:
            return state.errors.pop(0)
        if path.partition("?")[0] == "/fix.diff":
            return 200, {}, DIFF
        if path != "/api/v3/repos/owner/engine/pulls/7":
            return 404, {}, b'{"message": "Not Found"}'
        is_diff = headers["Accept"] == "application/vnd.github.diff"
        return 200, {}, DIFF if is_diff else json.dumps(state.about).encode()

    use_index(tmp_path, monkeypatch)
    monkeypatch.delenv("GITHUB_TOKEN", raising=False)
    monkeypatch.setenv("GH_TOKEN", "secret")
    monkeypatch.setenv("NETRC", str(tmp_path / "none"))
    monkeypatch.setattr(time, "sleep", state.waits.append)
    # Loading the certificates would be most of each test's time.
    monkeypatch.setattr(ssl.SSLContext, "load_verify_locations", lambda *_, **__: None)
    with http_server(answer) as state.address:
        monkeypatch.setenv("GITHUB_API_URL", f"{state.address}/api/v3")
        yield state


def read(source="owner/engine#7"):
    return read_fix(source, None, release(1).engine)


def test_a_merged_pull_request(github):
    fix = read()
    assert (fix.name, fix.title, fix.state, fix.warnings) == ("pr-7", "Keep ids", "merged", [])
    assert fix.link == "https://github.com/owner/engine/pull/7"
    assert [each.path for each in fix.diffs] == ["python/sglang/a.py"]
    assert set(github.tokens) == {"Bearer secret"}


def test_an_open_pull_request_gives_a_warning(github):
    github.about |= {"state": "open", "merged": False}
    assert "is open and not merged" in read().warnings[0]


def test_a_server_that_the_user_has_not_set_gets_no_token(github, monkeypatch):
    monkeypatch.delenv("GITHUB_API_URL")
    assert read(f"{github.address}/owner/engine/pull/7/files").title == "Keep ids"
    assert set(github.tokens) == {None}


def test_a_plain_url(github):
    fix = read(f"{github.address}/fix.diff?token=secret")
    assert (fix.name, fix.link, github.tokens) == ("fix", f"{github.address}/fix.diff", [None])
    with pytest.raises(ToolgraftError, match=r"gone\.diff \(HTTP 404\)"):
        read(f"{github.address}/gone.diff")


def test_a_short_limit_and_a_server_error_are_waited_out(github):
    github.errors = [(429, {"Retry-After": 2}, b""), (502, {}, b"")]
    assert (read().title, github.waits) == ("Keep ids", [2, 1])


@pytest.mark.parametrize(
    ("status", "headers", "body", "complaint"),
    [
        (401, {}, b"Bad credentials", "did not accept the login"),
        (403, {}, b"Resource not accessible", "denies access to owner/engine#7"),
        (404, {}, b"Not Found", "has no pull request owner/engine#7"),
        (406, {}, b"too_large", "too large .* use --repo"),
        (503, {}, b"", "HTTP 503"),
        (403, {}, b"You have exceeded a secondary rate limit", "try in 1 min"),
        (429, {"Retry-After": 300}, b"", "try in 5 min"),
        (200, {}, b"<html>", "does not respond like GitHub's API"),
    ],
)
def test_errors(github, status, headers, body, complaint):
    github.errors = [(status, headers, body)] * 3
    with pytest.raises(ToolgraftError, match=complaint):
        read()


def test_the_primary_rate_limit_is_not_retried(github, monkeypatch):
    monkeypatch.delenv("GH_TOKEN")
    monkeypatch.setattr(time, "time", lambda: 1000)
    github.errors = [(403, {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": 2800}, b"")]
    with pytest.raises(ToolgraftError, match="try in 30 min, or set GH_TOKEN"):
        read()
    assert github.tokens == [None]
