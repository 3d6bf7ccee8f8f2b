"""Requests to a proxy in front of `fake_upstream`."""

import json
import time

from prometheus_client.parser import text_string_to_metric_families

from support import tool
from toolgraft_tools.compat.client import collect

CHAT = "/v1/chat/completions"


def chat(*script, **fields):
    messages = [{"role": "user", "content": "Hi"}]
    usual = {"model": "served", "messages": messages, "tools": [tool("f", "a")]}
    return usual | {"script": script, **fields}


def events_of(response):
    lines = (line.removeprefix("data: ") for line in response.text.split("\n\n") if line)
    return [line if line == "[DONE]" else json.loads(line) for line in lines]


def reply_of(response):
    assert response.status_code == 200, response.text
    if response.headers["content-type"] == "application/json":
        return collect([response.json()])
    *chunks, last = events_of(response)
    assert last == "[DONE]"
    return collect(chunks)


def count(http, name, **labels):
    families = text_string_to_metric_families(http.get("/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    (value,) = (s.value for s in samples if (s.name, s.labels) == (name, labels))
    return value


def eventually(condition):
    for _ in range(3000):
        if condition():
            return
        time.sleep(0.01)
    raise AssertionError("It did not happen in time.")
