"""Starts the measurements that need an engine's environment."""

import json
import os
import subprocess
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import workloads

from toolgraft_tools.compat import overlay
from toolgraft_tools.compat.replay import stock_names
from toolgraft_tools.compat.standin import stand_in
from toolgraft_tools.compat.vocabulary import Vocabulary

HERE = Path(__file__).parent
WITH_TRANSFORMERS = "vllm==0.35.0"


@contextmanager
def python_of(environment):
    """Yields a folder, and a function that runs a script and returns the JSON that it prints."""

    def run(script, *arguments):
        variables = {
            **environment.server.environment,
            "PATH": os.defpath,
            "HOME": str(environment.home),
            "PYTHONPATH": name,
            "HF_HUB_OFFLINE": "1",
            "DO_NOT_TRACK": "1",
            "VLLM_PLUGINS": "",  # the scripts load ours themselves
            "SGLANG_PLUGINS": "none",
        }
        command = [environment.python, HERE / script, *arguments]
        done = subprocess.run(command, env=variables, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout.splitlines()[-1])

    with TemporaryDirectory() as name:
        overlay.add_code(Path(name))
        overlay.add_entry_points(Path(name), environment, with_toolgraft=True)
        yield Path(name), run


def entry_point_milliseconds(environment):
    with python_of(environment) as (_, run):
        return min(run("entry_point.py", environment.release.engine.name) for _ in range(2))


def parsers(environment):
    engine = environment.release.engine.name
    stock = {name: next(stock_names(stand_in(name, engine), engine)) for name in workloads.FORMATS}
    with python_of(environment) as (folder, run):
        stand_in("hermes", engine, "auto").write(folder / "model", Vocabulary([]), False)
        job = {
            "engine": engine,
            "model": str(folder / "model"),
            "tools": workloads.TOOLS,
            "stock": {format: (names.tool, names.reasoning) for format, names in stock.items()},
            "transformers": str(environment.release) == WITH_TRANSFORMERS,
            "rows": workloads.rows(),
        }
        (folder / "job.json").write_text(json.dumps(job))
        return run("in_engine.py", folder / "job.json")
