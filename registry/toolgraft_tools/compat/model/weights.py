"""Runs the model's real weights beside the servers, for `--generate`."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from toolgraft._errors import ToolgraftError
from toolgraft_tools.compat.environment import Environment, log_path
from toolgraft_tools.compat.launch import base_variables, socket_folder
from toolgraft_tools.compat.model.tested_model import TestedModel
from toolgraft_tools.compat.process import running

_PROGRAM = Path(__file__).with_name("weights_process.py")


@contextmanager
def loaded(environment: Environment, model: TestedModel) -> Iterator[str]:
    """Yields the socket of a process that runs them with this environment's Transformers."""
    log = log_path(f"{environment.folder.name}-weights")
    variables = base_variables(environment) | {"OMP_NUM_THREADS": str(os.cpu_count() or 1)}
    with socket_folder() as folder:
        socket = Path(folder, "weights")
        trust = ["--trust-remote-code"] * model.trust_remote_code
        command = [environment.python, "-P", _PROGRAM, model.folder, socket, *trust]
        with running(list(map(str, command)), log, variables) as process:
            while not socket.exists():
                if process.poll() is not None:
                    raise ToolgraftError(
                        f"The Transformers of {environment.release} cannot load {model.name}; "
                        f"name a newer release first, or see the log in {log}."
                    )
                time.sleep(0.25)
            yield str(socket)
