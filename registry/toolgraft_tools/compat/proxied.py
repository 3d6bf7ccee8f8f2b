"""Runs `toolgraft proxy` in front of a test server."""

import os
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from subprocess import Popen

from toolgraft._errors import ToolgraftError
from toolgraft_tools.compat.process import running

START_SECONDS = 120


@contextmanager
def running_proxy(
    upstream: int, port: int, arguments: Sequence[str], settings: Mapping[str, str], log: Path
) -> Iterator["Popen[bytes]"]:
    """Both ports are on loopback. It waits until the proxy answers."""
    command = [sys.executable, "-m", "toolgraft", "proxy", *arguments]
    command += ["--upstream", f"http://127.0.0.1:{upstream}", "--port", str(port)]
    with running(command, log, {**os.environ, "HF_HUB_OFFLINE": "1", **settings}) as process:
        deadline = time.monotonic() + START_SECONDS
        while not _answers(port):
            if process.poll() is not None or time.monotonic() > deadline:
                raise ToolgraftError(f"The proxy did not start; for details, see {log}.")
            time.sleep(0.05)
        yield process


def _answers(port: int) -> bool:
    connection = HTTPConnection("127.0.0.1", port, timeout=START_SECONDS)
    try:
        with suppress(OSError, HTTPException):
            connection.request("GET", "/health")
            return bool(connection.getresponse())
        return False
    finally:
        connection.close()
