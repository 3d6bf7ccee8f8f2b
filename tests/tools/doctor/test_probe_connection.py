"""Reaching a server, the probe's bounds, and its secrets."""

import json
import socket
import time
from contextlib import suppress

import pytest

from doctor_support import http_server
from probe_support import KIMI, chat, codes, probed
from toolgraft import ToolgraftError, UsageError
from toolgraft_tools.doctor.probe import connection, probe

KEY = 'sk-hunter2/"x'


@pytest.mark.parametrize(
    ("ending", "path"),
    [
        *((ending, "/v1/models") for ending in ("", "/", "/v1", "/v1/", "/v1/models")),
        ("/v1/chat/completions", "/v1/models"),
        ("/team/a?version=2", "/team/a/v1/models?version=2"),
    ],
)
def test_urls_as_people_write_them(ending, path):
    seen = []
    with http_server(chat(seen=seen)) as url:
        assert probe(url.removeprefix("http://") + ending).findings == []
    assert seen[0][:2] == (path, None)


@pytest.mark.parametrize(
    "url",
    ["", "ftp://127.0.0.1", "http://", "http://127.0.0.1:99999", "http://127.0.0.1:1/hunter2@x"],
)
def test_an_invalid_url_is_refused_and_not_printed(url):
    with pytest.raises(UsageError, match="write it like") as error:
        probe(url)
    assert "hunter2" not in str(error.value)


def test_choosing_a_model():
    two = [{"id": "a"}, {"id": "b"}]
    assert probed(chat(models=two), model="b").model == "b"
    assert probed(chat(models=two)).notes[0] == "The server has a, b; a was probed."
    with pytest.raises(UsageError, match="no model c; choose from a, b"):
        probed(chat(models=two), model="c")
    found = probed(chat(models=two[:1]), model=KIMI)
    assert (found.model, found.format) == ("a", "kimi_k2")


def test_a_named_model_needs_no_list():
    def respond(handler, request):
        return chat()(handler, request) if request else handler.answer(b"", 404)

    assert probed(respond, model=KIMI).findings == []


@pytest.mark.parametrize(
    ("status", "body", "words"),
    [
        (401, {"error": "Unauthorized"}, "HTTP 401; it needs an API key"),
        (404, {"detail": "Not Found"}, r"HTTP 404 \(Not Found\); check that the URL"),
        (503, b"<html>", "HTTP 503; try again"),
        (200, b"<html>", "text that is not JSON"),
        (200, b"[" * 100_000, "text that is not JSON"),
        (200, b"", "an empty body"),
        (200, [], "lists no model"),
        (200, {"data": [{"id": "a"}]}, "JSON with no choices"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_server_that_answers_nothing_is_an_error(status, body, words):
    with pytest.raises(ToolgraftError, match=words):
        probed(lambda handler, _: handler.answer(body, status))


def test_a_refused_connection():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        where = f"127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(ToolgraftError) as error:
            probe(f"http://me:hunter2@{where}?key=hunter2")
    assert f"Cannot connect to http://{where}/v1 (connection refused)" in str(error.value)


def endless(piece, pause):
    def respond(handler, request):
        if not (request and request["stream"]):
            return chat()(handler, request)
        handler.answer(b"")
        with suppress(OSError):
            for _ in range(1000):
                handler.wfile.write(piece)
                time.sleep(pause)
        return None

    return respond


def test_a_reply_is_bounded_in_size():
    found = probed(endless(b"x" * 2**16, 0))
    assert codes(found) == ["request-failed"]
    assert "over 4 MB" in found.findings[0].problem


def test_a_slow_reply_is_bounded_in_time(monkeypatch):
    monkeypatch.setattr(connection, "REQUEST_SECONDS", 0.2)
    with http_server(endless(b" ", 0.02)) as url:
        server = connection.Connection(connection.Address(url, None))
        with pytest.raises(ToolgraftError, match="did not finish"):
            server.send("chat/completions", {"stream": True})


def test_the_key_goes_to_no_proxy_and_follows_no_redirect(monkeypatch):
    elsewhere, seen = [], []
    with http_server(chat(seen=elsewhere)) as other:
        for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
            monkeypatch.setenv(name, other)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        probed(chat(seen=seen), api_key=KEY + "\n")
        with pytest.raises(ToolgraftError, match="redirect"):
            probed(lambda handler, _: handler.answer(b"", 307, Location=other), api_key=KEY)
    assert {authorization for _, authorization, _ in seen} == {f"Bearer {KEY}"}
    assert elsewhere == []


def test_a_key_that_is_invalid_in_a_header_is_not_printed():
    with http_server(chat()) as url, pytest.raises(UsageError) as error:
        probe(url, api_key="hunter2\nX: y")
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize("place", ["key", "login", "query"])
@pytest.mark.parametrize("how", ["401", "500", "text", "fields"])
def test_secrets_that_a_server_echoes_are_never_shown(place, how):
    def respond(handler, request):
        echo = f"{handler.headers['Authorization']} {handler.path}"
        if how == "fields":
            call = {"id": echo, "function": {"name": echo, "arguments": json.dumps(echo)}}
            changed = {"tool_calls": [call, call], "finish_reason": echo, "content": echo}
            return chat(lambda *_: changed, [{"id": echo}, {"id": "b"}])(handler, request)
        if how == "text":  # where the quotation is cut
            return handler.answer(f"{'x' * 143}{echo}".encode())
        return handler.answer({"error": {"message": echo[:-1] if how == "401" else echo}}, int(how))

    lines = []
    with http_server(respond) as url:
        url = {
            "login": url.replace("//", "//me:hunter2%21@"),
            "query": f"{url}?key=hunter2%21",
        }.get(place, url)
        try:
            result = probe(url, api_key=KEY if place == "key" else None, report=lines.append)
        except ToolgraftError as error:
            result = error
    shown = repr((result, lines))
    assert "hunt" not in shown
    assert "bWU6aHVu" not in shown  # the login, in base 64
    assert ("HTTP 401" if how == "401" else "***") in shown
