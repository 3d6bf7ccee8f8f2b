"""Kimi K2.5 under systemd with no parser flags: found, fixed, and restarted from its unit."""

import json
import os
import shlex
import socket
from contextlib import contextmanager
from tempfile import TemporaryDirectory

import pytest

from doctor_support import scripted_relay
from engine_support import VOCABULARY
from launch_support import write
from support import cli
from toolgraft.adapter._script import PORT_VARIABLE
from toolgraft_tools.compat import overlay
from toolgraft_tools.compat.compare import patch_names
from toolgraft_tools.compat.environment import log_path
from toolgraft_tools.compat.launch import _INHERITED, _SETTINGS, Running
from toolgraft_tools.compat.process import running
from toolgraft_tools.compat.standin import stand_in

pytestmark = pytest.mark.engine(only="sglang==0.5.9")

# It scripts the scheduler from outside, so that the unit can be as an operator would write it.
SITE_CUSTOMIZE = """
from toolgraft.adapter import when_imported
from toolgraft_sglang.scripted.launch import _use_scripted_scheduler

when_imported("sglang.srt.entrypoints.http_server", _use_scripted_scheduler)
"""


@pytest.fixture
def unit(environment, tmp_path):
    path = write(tmp_path / "path/sitecustomize.py", SITE_CUSTOMIZE).parent
    overlay.add_code(path)
    overlay.add_entry_points(path, environment, with_toolgraft=True)
    overlay.add_patched_engine(path, environment, patch_names(environment.release))
    vocabulary = VOCABULARY.with_tokens(environment.server.prompt_tokens)
    stand_in("kimi_k2", "sglang").write(tmp_path / "Kimi-K2.5", vocabulary, special_markers=False)
    text = rf"""
        [Service]
        WorkingDirectory={tmp_path}
        Environment=PYTHONPATH={path}
        ExecStart={environment.python} -m sglang.launch_server \
            --model-path Kimi-K2.5 \
            --device cpu --attention-backend torch_native --skip-server-warmup \
            --host 127.0.0.1 --port ${{{PORT_VARIABLE}}}
        """
    return write(tmp_path / "kimi.service", text)


@contextmanager
def started(unit, environment):
    """Yields a URL. It reads the unit as systemd would, and with none of the doctor's code."""
    lines = unit.read_text().replace("\\\n", " ").splitlines()
    service = dict(line.split("=", 1) for line in lines if "=" in line)
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    command = shlex.split(service["ExecStart"].replace(f"${{{PORT_VARIABLE}}}", str(port)))
    log = log_path("sglang-0.5.9-doctor")
    with TemporaryDirectory(prefix="toolgraft-", dir="/tmp") as sockets:
        variables = {
            **{name: os.environ[name] for name in (*_INHERITED, "PATH") if name in os.environ},
            **_SETTINGS,
            **environment.server.environment,
            **dict([service["Environment"].split("=", 1)]),
            "HOME": str(environment.home),
            "TMPDIR": sockets,
            PORT_VARIABLE: str(port),
        }
        with running(command, log, variables, service["WorkingDirectory"]) as process:
            server = Running("The unit's server", environment, port, log, process, None, port)
            server.wait_until_ready()
            with scripted_relay(port, VOCABULARY, environment.server.script_field) as url:
                yield url


def doctor(*arguments):
    result = cli("doctor", *arguments, "--json")
    (server,) = json.loads(result.stdout)["servers"]
    assert server["format"] == "kimi_k2"
    return result.returncode, sorted(each["code"] for each in server["findings"]), server


@pytest.mark.slow
def test_missing_parser_flags_are_found_fixed_and_gone_after_a_restart(unit, environment):
    status, codes, server = doctor(unit)
    assert (status, codes, server["version"]) == (1, ["missing-parser"] * 2, "0.5.9")
    with started(unit, environment) as url:
        assert doctor("--url", url)[:2] == (1, ["leaked-call", "leaked-reasoning"])

    assert doctor(unit, "--fix")[:2] == (0, [])
    assert unit.read_text().count("-parser graft_kimi_k2") == 2

    with started(unit, environment) as url:
        status, codes, server = doctor("--url", url)
    assert (status, codes) == (0, [])
    assert not any("unchecked" in note for note in server["notes"])
