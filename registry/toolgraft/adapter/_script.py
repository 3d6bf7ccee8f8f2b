"""The tokens that a scripted test server generates in place of a model's."""

import asyncio
import json
import os
import socket
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from functools import cache

PORT_VARIABLE = "TOOLGRAFT_SCRIPTED_PORT"
PACE_VARIABLE = "TOOLGRAFT_SCRIPTED_PACE"
"""Seconds per step. If it is set, tokens come at that pace even if the server falls behind."""
SERVE_PATH = "/scripted/serve"
"""The route that makes a scripted server switch to another model and other parsers."""
_KEY = "toolgraft_script"


def write_script(steps: Sequence[Sequence[int]]) -> dict[str, str]:
    """The extra parameters of a request whose response is these token ids, step by step."""
    return {_KEY: json.dumps(steps)}


def write_script_as_text(steps: Sequence[Sequence[int]]) -> str:
    """The same for a prompt, on an endpoint that has no extra parameters."""
    return f"{_KEY}{json.dumps(steps)}{_KEY}"


def read_script(parameters: dict[str, str] | None, prompt: Sequence[int] = ()) -> deque[list[int]]:
    if parameters and _KEY in parameters:
        steps = json.loads(parameters[_KEY])
    else:  # the stand-in tokenizer gives each byte of a prompt's text its own value as its id
        steps = json.loads(bytes(token for token in prompt if token < 256).split(_KEY.encode())[-2])
    # An empty step stands for the prompt's ids as JSON, which lets a test see what was rendered.
    return deque(step or list(json.dumps(list(prompt)).encode()) for step in steps)


def let_server_catch_up(query: str = "") -> None:
    """Wait for the server's event loop, which merges steps when it falls behind.

    `query` may tell the server what it must have received before it answers.
    """
    time.sleep(float(os.environ.get(PACE_VARIABLE, 0.002)))
    if PACE_VARIABLE not in os.environ and not _ping(query):
        _connection.cache_clear()  # the server closes an idle connection
        _ping(query)


async def catch_up() -> None:
    """The server's side of that wait. Each queue that an output passes takes a loop iteration."""
    for _ in range(8):
        await asyncio.sleep(0)


def _ping(query: str) -> bool:
    """Any response is enough. An HTTP client would cost more than the step itself."""
    with suppress(ConnectionError):
        request = f"HEAD {SERVE_PATH}?{query} HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n"
        _connection().sendall(request.encode())
        return bool(_connection().recv(2**16))
    return False


@cache
def _connection() -> socket.socket:
    return socket.create_connection(("127.0.0.1", int(os.environ[PORT_VARIABLE])), timeout=60)
