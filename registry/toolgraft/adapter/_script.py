"""The tokens that a scripted server gives in place of a model's."""

import json
import os
import time
from collections import deque
from collections.abc import Sequence
from contextlib import closing

PORT_VARIABLE = "TOOLGRAFT_SCRIPTED_PORT"
PACE_VARIABLE = "TOOLGRAFT_SCRIPTED_PACE"
"""Seconds a step. With it, tokens come as a GPU's do, whether or not the server keeps up."""
SERVE_PATH = "/scripted/serve"
"""Where a scripted server is told to serve another model with other parsers."""
_KEY = "toolgraft_script"


def write_script(steps: Sequence[Sequence[int]]) -> dict[str, str]:
    """The extra parameters of a request whose answer is these token ids, step by step."""
    return {_KEY: json.dumps(steps)}


def write_script_as_text(steps: Sequence[Sequence[int]]) -> str:
    """The same for a prompt, on an endpoint that has no extra parameters."""
    return f"{_KEY}{json.dumps(steps)}{_KEY}"


def read_script(parameters: dict[str, str] | None, prompt: Sequence[int] = ()) -> deque[list[int]]:
    if parameters and _KEY in parameters:
        return deque(json.loads(parameters[_KEY]))
    # The stand-in tokenizer gives each byte of a prompt's text its own value as its id.
    text = bytes(token for token in prompt if token < 256)
    return deque(json.loads(text.split(_KEY.encode())[-2]))


def let_server_catch_up() -> None:
    """Wait for one turn of the server's event loop; it merges steps when it falls behind."""
    from http.client import HTTPConnection  # slow to import, and no real server needs it here

    time.sleep(float(os.environ.get(PACE_VARIABLE, 0.002)))
    if PACE_VARIABLE in os.environ:
        return
    with closing(HTTPConnection("127.0.0.1", int(os.environ[PORT_VARIABLE]), timeout=60)) as server:
        server.request("GET", "/v1/models")
        server.getresponse().read()
