"""How the proxy treats connections, headers and faults."""

import asyncio
import json
import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

import aiohttp
import httpx
import openai
import pytest

import fake_upstream as faults
from fake_upstream import FakeUpstream, proxy_to
from proxy_support import CHAT, chat, count, events_of, eventually, reply_of
from support import hermes_call
from toolgraft_tools.compat.client import collect, connect


def client_of(proxy):
    return httpx.Client(base_url=proxy.url, trust_env=False, timeout=60)


def sent_by_hand(proxy, request):
    """A connection that has sent this request, and reads nothing."""
    body = json.dumps(request).encode()
    head = f"POST {CHAT} HTTP/1.1\r\nHost: x\r\nContent-Length: {len(body)}\r\n\r\n"
    connection = socket.create_connection(("127.0.0.1", proxy.port))
    connection.sendall(head.encode() + body)
    return connection


def test_other_routes_pass_through(proxy, upstream):
    headers = {"Authorization": "Bearer k", "Connection": "X-Hop", "X-Hop": "1", "Host": "other"}
    with client_of(proxy) as http:
        response = http.put("/v1/a%2Fb?x=%20y", content=b"\x00\xff", headers=headers)
    assert (response.status_code, response.content) == (418, b"\x00\xff")
    method, target, seen, _ = upstream.last("/v1/a")
    assert (method, target, seen["Authorization"]) == ("PUT", "/v1/a%2Fb?x=%20y", "Bearer k")
    assert (seen["Host"], seen["X-Forwarded-For"]) == (f"127.0.0.1:{upstream.port}", "127.0.0.1")
    assert "X-Hop" not in seen
    with client_of(proxy) as another:
        another.get("/v1/again")
    assert {"Cookie", "Authorization"}.isdisjoint(upstream.last("/v1/again")[2])


def test_a_redirect_is_not_followed_and_leads_to_the_proxy(http):
    response = http.get("/moved")
    assert (response.status_code, response.headers["location"]) == (307, "/there")


@pytest.mark.parametrize(
    ("target", "status"),
    [("http://127.0.0.1:{}/a", 418), ("//127.0.0.1:{}/a", 418), ("/a/%2e%2e/b", 400), ("*", 400)],
)
def test_a_client_cannot_choose_the_upstream(proxy, free_port, target, status):
    with FakeUpstream(free_port).running() as other:
        connection = HTTPConnection("127.0.0.1", proxy.port, timeout=60)
        connection.request("GET", target.format(other.port))
        assert connection.getresponse().status == status
        connection.close()
    assert not other.seen


@pytest.mark.parametrize("stream", [False, True])
def test_an_upstream_s_error_keeps_its_status(http, stream):
    response = http.post(CHAT, json=chat(status=429, stream=stream))
    assert (response.status_code, response.json()) == (429, {"error": "No."})
    assert response.headers["retry-after"] == "7"


@pytest.mark.parametrize("path", [CHAT, "/other"])
@pytest.mark.parametrize("is_chunked", [False, True])
def test_the_limit_on_a_body(http, path, is_chunked):
    body = b" " * (2**20 + 1)
    response = http.post(path, content=iter([body]) if is_chunked else body)
    assert (response.status_code, "--max-body-mb" in response.text) == (413, True)


def test_the_metrics_include_the_upstream_s(http):
    assert count(http, "engine_queue_length") == 3


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (faults.DIE, "before it was complete"),
        (faults.END, "before it was complete"),
        (faults.GARBAGE, "unknown form"),
        (faults.ERROR, "The engine is dead."),
    ],
)
def test_a_broken_stream_never_looks_complete(http, proxy, fault, message):
    request = chat("So", hermes_call("f")[:-15], fault, stream=True)
    *chunks, last = events_of(http.post(CHAT, json=request))
    assert message in last["error"]["message"]
    assert (collect(chunks).finish_reason, collect(chunks).tool_calls) == (None, [])
    with connect(proxy.port) as client, pytest.raises(openai.APIError, match=message):
        list(client.chat.completions.create(model="", messages=[], stream=True, extra_body=request))


def test_a_stream_that_lacks_a_choice_is_not_complete(http):
    assert "error" in events_of(http.post(CHAT, json=chat("Hi", n=2, stream=True)))[-1]


def test_a_death_before_the_response(http):
    response = http.post(CHAT, json=chat(faults.DIE))
    assert (response.status_code, response.json()["error"]["code"]) == (
        502,
        "upstream_disconnected",
    )


def test_a_passed_through_stream_that_breaks(http):
    response = http.post("/v1/completions", json=chat("Hi", faults.DIE, stream=True))
    assert events_of(response)[-1]["error"]["code"] == "upstream_disconnected"


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_leaves_cancels_the_request(proxy, upstream, stream):
    eventually(lambda: upstream.generating == 0)
    with sent_by_hand(proxy, chat("Hi", faults.STALL, stream=stream)):
        eventually(lambda: upstream.generating == 1)
    eventually(lambda: upstream.generating == 0)


def test_a_slow_client_slows_the_upstream_down(http, proxy, upstream):
    before, amounts = proxy.resident_mb, [0]

    def has_stopped():
        http.get("/health")  # both event loops have had their turn
        amounts.append(upstream.flooded)
        return amounts[-1] and amounts[-20:] == [amounts[-1]] * 20

    with sent_by_hand(proxy, chat(faults.FLOOD, stream=True)):
        eventually(has_stopped)
        assert upstream.flooded < faults.FLOOD_BYTES / 4  # what the kernel's buffers hold
        assert proxy.resident_mb - before < 16


async def many_streams(proxy, numbers, at_once):
    async def one(session, number):
        text = f"<think>{number}</think>" + hermes_call("f", json.dumps({"a": number}))
        steps = (text[start : start + 6] for start in range(0, len(text), 6))
        async with session.post(proxy.url + CHAT, json=chat(*steps, stream=True)) as response:
            *lines, last, _ = (await response.text()).split("\n\n")
        reply = collect(json.loads(line[6:]) for line in lines)
        calls = [json.loads(call.arguments) for call in reply.tool_calls]
        assert (reply.reasoning, calls, last) == (str(number), [{"a": number}], "data: [DONE]")

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=at_once)) as session:
        await asyncio.gather(*(one(session, number) for number in numbers))


def test_concurrent_streams_cross_nothing(proxy):
    asyncio.run(many_streams(proxy, range(200), 200))


@pytest.mark.engine
@pytest.mark.slow
def test_memory_is_flat(proxy):
    sizes = []
    for start in range(0, 12_000, 1000):
        asyncio.run(many_streams(proxy, range(start, start + 1000), 50))
        sizes.append(proxy.resident_mb)
    print("MB after each 1,000 requests:", [round(size, 1) for size in sizes])
    assert sizes[-1] - sizes[1] < 3


def test_an_upstream_that_is_down_starts_stalls_and_changes(free_port, tmp_path):
    with proxy_to(free_port, tmp_path, "--timeout", "1") as proxy, client_of(proxy) as http:
        response = http.post(CHAT, json=chat("Hi"))
        assert (response.status_code, "cannot be reached" in response.text) == (502, True)
        assert http.get("/health").status_code == 503
        with FakeUpstream(free_port).running(), ThreadPoolExecutor(2) as pool:
            eventually(lambda: http.get("/health").status_code == 200)
            assert reply_of(http.post(CHAT, json=chat("Hi"))).content == "Hi"
            requests = (chat("Hi", faults.STALL, stream=stream) for stream in (False, True))
            whole, streamed = pool.map(lambda each: http.post(CHAT, json=each), requests)
        assert (whole.status_code, "sent nothing for 1 s" in whole.text) == (504, True)
        assert events_of(streamed)[-1]["error"]["code"] == "upstream_timeout"
        assert http.get("/health").status_code == 503
        with FakeUpstream(free_port, model="moonshotai/Kimi-K2.5").running():
            assert http.get("/health").status_code == 200
        assert "parsing as kimi_k2" in proxy.log.read_text()


def test_credentials_are_forwarded_and_never_kept_or_logged(free_port, tmp_path):
    with (
        FakeUpstream(free_port, key="s3cret").running(),
        proxy_to(free_port, tmp_path) as proxy,
        client_of(proxy) as http,
    ):
        assert http.get("/health").status_code == 200
        for key, status in ("wr0ng", 401), ("s3cret", 200), ("wr0ng", 401), (None, 401):
            headers = {"Authorization": f"Bearer {key}"} if key else {}
            response = http.post(f"{CHAT}?key={key}", json=chat("Hi"), headers=headers)
            assert response.status_code == status
        log = proxy.log.read_text()
    assert "parsing as hermes" in log
    assert "s3cret" not in log
    assert "wr0ng" not in log


def test_a_client_with_no_key_gets_nothing_from_the_open_routes(free_port, tmp_path):
    """The upstream starts after the proxy, and the first client that it sees has the key."""
    key = {"Authorization": "Bearer s3cret"}
    with (
        proxy_to(free_port, tmp_path) as proxy,
        client_of(proxy) as http,
        FakeUpstream(free_port, key="s3cret").running() as upstream,
    ):
        assert reply_of(http.post(CHAT, json=chat("Hi"), headers=key)).content == "Hi"
        upstream.seen.clear()
        for headers in {}, {"Authorization": "Bearer wr0ng"}:
            request = chat("Hi", chat_template_kwargs={"enable_thinking": False})
            response = http.post(CHAT, json=request, headers=headers)
            assert (response.status_code, response.json()) == (401, {"error": "Unauthorized"})
        assert {target for _, target, *_ in upstream.seen} == {"/v1/models"}
        upstream.guarded += ("/metrics",)
        assert http.get("/metrics").status_code == 401
        assert "toolgraft_responses_total" in http.get("/metrics", headers=key).text


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.mark.parametrize(
    "workers", ["1", pytest.param("2", marks=[pytest.mark.engine, pytest.mark.slow])]
)
def test_sigterm_drains(free_port, tmp_path, workers):
    with (
        FakeUpstream(free_port).running() as upstream,
        proxy_to(free_port, tmp_path, "--workers", workers, "--drain", "2") as proxy,
        client_of(proxy) as http,
        ThreadPoolExecutor(2) as pool,
    ):
        for _ in range(8):
            http.post(CHAT, json=chat("Hi"), headers={"Connection": "close"})
        assert count(http, "toolgraft_responses_total", format="hermes") == 8
        ends, hangs = (
            pool.submit(http.post, CHAT, json=chat("One", fault, " two", stream=True))
            for fault in (faults.WAIT, faults.STALL)
        )
        eventually(lambda: upstream.generating == 2)
        os.kill(proxy.pid, signal.SIGTERM)
        if workers == "1":  # with more, the parent process keeps the socket open
            eventually(lambda: not is_listening(proxy.port))
        upstream.may_go_on.set()
        assert reply_of(ends.result()).content == "One two"
        assert events_of(hangs.result())[-1]["error"]["code"] == "shutting_down"
        assert proxy.guard.wait(30) == 0
    assert proxy.log.read_text().count("parsing as") == 1
