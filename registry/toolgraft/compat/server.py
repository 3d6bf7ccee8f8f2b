"""Starts an engine's real server on loopback, and stops it."""

import json
import os
import socket
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import asdict, dataclass, field
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from subprocess import Popen
from tempfile import TemporaryDirectory

from toolgraft._cache import cache_folder
from toolgraft._errors import ToolgraftError
from toolgraft.adapter._script import PORT_VARIABLE, SERVE_PATH
from toolgraft.catalog import ParserNames
from toolgraft.compat import overlay
from toolgraft.compat.client import MODEL_NAME, Client
from toolgraft.compat.environment import Environment, log_path
from toolgraft.compat.process import running
from toolgraft.compat.standin import StandIn
from toolgraft.compat.vocabulary import Vocabulary
from toolgraft.patching.patch import Patch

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
# The rest of the user's environment stays out: it could switch plugins or parsers on or off.
_INHERITED = ("LANG", "LC_ALL", "LD_LIBRARY_PATH", "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")


@dataclass(frozen=True)
class Setup:
    """How a server differs from the stock one."""

    label: str
    model: StandIn
    parsers: ParserNames
    with_toolgraft: bool = False
    patches: Sequence[str] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    arguments: Sequence[str] = ()
    """More of the engine's flags."""
    python_path: Sequence[Path] = ()
    own_patches: Sequence[Patch] = ()
    """Patches to apply that no plugin offers."""
    special_markers: bool = False
    """Whether markers are special tokens. That is harder, and a stock parser may not expect it."""


@dataclass
class Server:
    name: str
    environment: Environment
    port: int
    log: Path
    client: Client
    process: "Popen[bytes]"
    serving: tuple[StandIn, ParserNames] | None
    """None after a refusal, which may have come halfway."""

    def answers(self) -> bool:
        probe = HTTPConnection("127.0.0.1", self.port, timeout=30)
        with suppress(OSError, HTTPException), closing(probe):
            probe.request("GET", "/v1/models")
            return probe.getresponse().status == 200
        return False

    def serve(self, model: StandIn, parsers: ParserNames) -> str | None:
        """Have the engine build its serving objects anew. Returns its reason, if it refuses."""
        wanted = {**asdict(parsers), **model.identity, "chat_template": model.template}
        connection = HTTPConnection("127.0.0.1", self.port, timeout=START_SECONDS)
        with suppress(OSError, HTTPException), closing(connection):
            connection.request(
                "POST", SERVE_PATH, json.dumps(wanted), {"Content-Type": "application/json"}
            )
            response = connection.getresponse()
            self.client.model = model
            self.serving = (model, parsers) if response.status == 200 else None
            if response.status in (200, 400):
                return None if response.status == 200 else response.read().decode()
        raise ToolgraftError(f"{self.name} failed to take up {model.format}; see {self.log}.")

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        while not self.answers():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise ToolgraftError(f"{self.name} did not start; see why in {self.log}.")
            time.sleep(0.25)


@contextmanager
def serving(
    environment: Environment, vocabulary: Vocabulary, *setups: Setup
) -> Iterator[list[Server]]:
    """A server for each setup, all started at once."""
    with ExitStack() as stack:
        servers = [stack.enter_context(_launch(environment, vocabulary, setup)) for setup in setups]
        for server in servers:
            server.wait_until_ready()
        yield servers


@contextmanager
def _launch(environment: Environment, vocabulary: Vocabulary, setup: Setup) -> Iterator[Server]:
    runs = cache_folder() / "runs"
    runs.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(dir=runs)))
        # Engines put Unix sockets here, whose paths must be short.
        sockets = stack.enter_context(TemporaryDirectory(prefix="toolgraft-", dir="/tmp"))
        path = folder / "path"
        path.mkdir()
        overlay.add_code(path)
        overlay.add_entry_points(path, environment, setup.with_toolgraft)
        if setup.patches or setup.own_patches:
            overlay.add_patched_engine(path, environment, list(setup.patches), setup.own_patches)
        known = vocabulary.with_tokens(environment.server.prompt_tokens)
        setup.model.write(folder / MODEL_NAME, known, setup.special_markers)

        with socket.create_server(("127.0.0.1", 0)) as unused:
            port = unused.getsockname()[1]
        recipe = environment.server
        variables = {
            **{name: os.environ[name] for name in _INHERITED if name in os.environ},
            **_SETTINGS,
            **recipe.environment,
            **setup.variables,
            "PATH": os.pathsep.join([*os.get_exec_path(), os.defpath]),
            "HOME": str(environment.home),
            "TMPDIR": sockets,
            # The first is relative, since the cache's own path may hold a colon.
            "PYTHONPATH": os.pathsep.join(["path", *map(str, setup.python_path)]),
            PORT_VARIABLE: str(port),
        }
        command = [
            str(environment.python),
            *recipe.arguments(Path(MODEL_NAME), port, setup.parsers),
            *setup.arguments,
        ]
        log = log_path(f"{environment.folder.name}-{setup.label}")
        process = stack.enter_context(running(command, log, variables, folder))
        client = Client(port, vocabulary, setup.model, recipe.script_field)
        stack.callback(client.openai.close)
        name = f"The {setup.label} server of {environment.release}"
        yield Server(name, environment, port, log, client, process, (setup.model, setup.parsers))
