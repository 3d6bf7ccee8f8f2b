"""Runs `vllm serve` with the Rust frontend, and starts it anew for each choice of parsers.

That frontend takes no middleware, so it cannot switch them while it runs. Each server is a fork
of this process, which saves the time that importing vLLM takes.
"""

import json
import os
import re
import sys
import time
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib import import_module
from multiprocessing import get_context
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

import psutil

from toolgraft.catalog import ParserNames
from toolgraft_vllm.scripted import parser_flags

_START_SECONDS = 300
_PRELOADED = (
    *("vllm.entrypoints.cli.main", "vllm.entrypoints.cli.serve", "vllm.v1.engine.core"),
    *("vllm.model_executor.models.llama", "toolgraft_vllm.scripted.worker"),
)
_RUST_ERROR = re.compile(r"process failed with error: (.+(?:\n\nCaused by.*(?:\n +.+)+)?)")
_PYTHON_ERROR = re.compile(r"\wError: (?:.+ validation error for .+\n.*?Value error, )?(.+)")
# Their parsers rely on the frontend's own prompt for the model. Other types are shown as a Llama.
_ALWAYS_NATIVE, _NATIVE_WITH_A_PARSER = ("gpt_oss",), ("kimi_k3",)
_OUTPUT, _TEMPLATE = Path("frontend.log"), Path("frontend.jinja")


class _Supervisor(HTTPServer):
    def __init__(self, control_port: int, command: list[str]) -> None:
        super().__init__(("127.0.0.1", control_port), _Handler)
        self._command = command
        self._port = int(command[command.index("--port") + 1])
        self._config = Path(command[1], "config.json")
        self._plain_config = self._config.read_bytes()
        self._child: BaseProcess | None = None
        self._serving: object = None

    def is_up(self) -> bool:
        return self._serving is None or self._answers()

    def switch(self, wanted: dict[str, Any]) -> str | None:
        """Returns vLLM's reason if it does not start."""
        names = ParserNames(tool=wanted["tool"], reasoning=wanted["reasoning"])
        native = (*_ALWAYS_NATIVE, *(_NATIVE_WITH_A_PARSER if names.tool else ()))
        own_type = wanted["model_type"] if wanted["model_type"] in native else None
        serving = names, wanted["chat_template"], own_type
        if self._serving == serving:
            return None
        self._stop()
        _OUTPUT.write_bytes(b"")
        _TEMPLATE.write_text(wanted["chat_template"], "utf-8")
        prompts = ["--language-model-only"] if own_type else ["--chat-template", str(_TEMPLATE)]
        command = [*self._command, *parser_flags(names), *prompts]
        self._config.write_bytes(self._plain_config)
        self._child = get_context("fork").Process(
            target=_run, args=[command, self._config, own_type]
        )
        self._child.start()
        deadline = time.monotonic() + _START_SECONDS
        while not self._answers():
            output = _OUTPUT.read_text("utf-8")
            if failure := _RUST_ERROR.search(output):  # vLLM itself would go on waiting for it
                return failure[1]
            if not self._child.is_alive() or time.monotonic() > deadline:
                return ["It did not start.", *_PYTHON_ERROR.findall(output)][-1]
            time.sleep(0.05)
        self._serving = serving
        return None

    def _stop(self) -> None:
        children = psutil.Process().children(recursive=True)
        for each in children:
            with suppress(psutil.NoSuchProcess):
                each.kill()
        if self._child:
            self._child.join()
            print(_OUTPUT.read_text("utf-8"), end="")
        self._serving = None

    def _answers(self) -> bool:
        connection = HTTPConnection("127.0.0.1", self._port, timeout=1)
        with suppress(OSError, HTTPException), closing(connection):
            connection.request("GET", "/health")
            return connection.getresponse().status == 200
        return False


class _Handler(BaseHTTPRequestHandler):
    server: _Supervisor

    def do_GET(self) -> None:
        self._reply(None if self.server.is_up() else "The server has stopped.")

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self._reply(self.server.switch(json.loads(body)))

    def _reply(self, refusal: str | None) -> None:
        body = (refusal or "").encode()
        self.send_response(400 if refusal else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def _show_type(config: Path, model_type: str) -> None:
    """To the frontend only. Python, which could not load it, has read the file by then."""
    manager = import_module("vllm.v1.utils").RustFrontendProcessManager
    start = manager.__init__

    def start_as_type(*args: Any, **kwargs: Any) -> None:
        config.write_text(json.dumps(json.loads(config.read_bytes()) | {"model_type": model_type}))
        start(*args, **kwargs)

    manager.__init__ = start_as_type


def _run(command: list[str], config: Path, own_type: str | None) -> None:
    if own_type:
        _show_type(config, own_type)
    with _OUTPUT.open("ab") as output:
        for stream in sys.stdout, sys.stderr:
            os.dup2(output.fileno(), stream.fileno())
    sys.argv = ["vllm", *command]
    import_module(_PRELOADED[0]).main()


if __name__ == "__main__":
    # The Rust frontend refuses to run with its tool grammars off.
    os.environ.pop("VLLM_ENFORCE_STRICT_TOOL_CALLING", None)
    os.environ["VLLM_WORKER_MULTIPROC_METHOD"] = "fork"
    for name in _PRELOADED:
        import_module(name)
    _Supervisor(int(sys.argv[1]), sys.argv[2:]).serve_forever()
