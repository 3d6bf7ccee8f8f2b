"""Starts an engine's real server on loopback, and stops it."""

import json
import os
import socket
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from subprocess import Popen
from tempfile import TemporaryDirectory
from typing import Any

from toolgraft._errors import ToolgraftError
from toolgraft._patches.patch import Patch
from toolgraft.adapter._script import PORT_VARIABLE, SERVE_PATH
from toolgraft.catalog import ParserNames
from toolgraft_tools.cache import cache_folder
from toolgraft_tools.compat import overlay
from toolgraft_tools.compat.environment import Environment, log_path
from toolgraft_tools.compat.process import running
from toolgraft_tools.engine_facts import Frontend

START_SECONDS = 600

_SETTINGS = {
    "DO_NOT_TRACK": "1",
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "CUDA_VISIBLE_DEVICES": "",
    "GLOO_SOCKET_IFNAME": "lo",
    "OMP_NUM_THREADS": "1",
    "TOKENIZERS_PARALLELISM": "false",
    "PYTHONNOUSERSITE": "1",
    "PYTHONUNBUFFERED": "1",
}
# No other variables are inherited, because they could switch plugins or parsers on or off.
_INHERITED = ("LANG", "LC_ALL", "LD_LIBRARY_PATH", "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")


@dataclass(frozen=True, kw_only=True)
class Plan:
    label: str
    model_name: str
    """The name of the model's folder, which is also the name that it is served under."""
    write_model: Callable[[Path], None]
    parsers: ParserNames
    with_toolgraft: bool
    variables: Mapping[str, str]
    with_tools: bool = False
    """Whether the server can import `toolgraft_tools`."""
    arguments: Sequence[str] = ()
    without: Sequence[str] = ()
    patches: Sequence[str] = ()
    own_patches: Sequence[Patch] = ()
    python_path: Sequence[Path] = ()
    frontend: Frontend | None = None


@dataclass
class Running:
    name: str
    environment: Environment
    port: int
    log: Path
    process: "Popen[bytes]"
    frontend: Frontend | None
    control_port: int
    """Where it is told to switch parsers. Except with a `frontend`, this is `port`."""

    def get(self, path: str) -> str | None:
        """None unless the server answers with status 200."""
        connection = HTTPConnection("127.0.0.1", self.control_port, timeout=30)
        with suppress(OSError, HTTPException), closing(connection):
            connection.request("GET", path)
            response = connection.getresponse()
            return response.read().decode() if response.status == 200 else None
        return None

    def answers(self) -> bool:
        return self.get("/v1/models") is not None

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        while not self.answers():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise ToolgraftError(f"{self.name} did not start; for details, see {self.log}.")
            time.sleep(0.25)

    def rebuild(self, wanted: Mapping[str, Any], model: str) -> str | None:
        """Makes the engine rebuild its serving objects. Returns its reason if it refuses."""
        connection = HTTPConnection("127.0.0.1", self.control_port, timeout=START_SECONDS)
        with suppress(OSError, HTTPException), closing(connection):
            connection.request(
                "POST", SERVE_PATH, json.dumps(wanted), {"Content-Type": "application/json"}
            )
            response = connection.getresponse()
            if response.status in (200, 400):
                return None if response.status == 200 else response.read().decode()
        raise ToolgraftError(
            f"{self.name} failed to switch to {model}; for details, see {self.log}."
        )


def base_variables(environment: Environment) -> dict[str, str]:
    """The environment variables for any Python process in an engine's environment."""
    return {
        **{name: os.environ[name] for name in _INHERITED if name in os.environ},
        **_SETTINGS,
        "PATH": os.pathsep.join([*os.get_exec_path(), os.defpath]),
        "HOME": str(environment.home),
    }


def socket_folder() -> TemporaryDirectory[str]:
    """The path of a Unix socket must be short."""
    return TemporaryDirectory(prefix="toolgraft-", dir="/tmp")


@contextmanager
def reserved_port() -> Iterator[int]:
    """Reserves a free port, so that nothing else takes it during the server's slow start.

    Linux lets the server bind it too, because this socket does not listen.
    """
    with socket.socket() as reserved:
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


@contextmanager
def launch(environment: Environment, plan: Plan) -> Iterator[Running]:
    """Does not wait until the server is ready, so that several can start at once."""
    runs = cache_folder() / "runs"
    runs.mkdir(parents=True, exist_ok=True)
    with (
        TemporaryDirectory(dir=runs) as scratch,
        socket_folder() as sockets,
        reserved_port() as port,
        reserved_port() if plan.frontend else nullcontext(port) as control_port,
    ):
        folder = Path(scratch)
        path = folder / "path"
        path.mkdir()
        overlay.add_code(path, plan.with_tools)
        overlay.add_entry_points(path, environment, plan.with_toolgraft)
        if plan.patches or plan.own_patches:
            overlay.add_patched_engine(path, environment, list(plan.patches), plan.own_patches)
        plan.write_model(folder / plan.model_name)

        variables = {
            **base_variables(environment),
            **plan.variables,
            "TMPDIR": sockets,
            # The first is relative, since the cache's own path may contain a colon.
            "PYTHONPATH": os.pathsep.join(["path", *map(str, plan.python_path)]),
            PORT_VARIABLE: str(port),
        }
        if plan.frontend:
            variables[plan.frontend.variable] = "1"
            arguments = plan.frontend.arguments(Path(plan.model_name), port, control_port)
        else:
            arguments = environment.server.arguments(Path(plan.model_name), port, plan.parsers)
        command = [str(environment.python), *arguments, *plan.arguments]
        for flag in plan.without:
            del command[command.index(flag) : command.index(flag) + 2]
        log = log_path(f"{environment.folder.name}-{plan.label}")
        name = f"The {plan.label} server of {environment.release}"
        with running(command, log, variables, folder) as process:
            yield Running(name, environment, port, log, process, plan.frontend, control_port)
