"""A real server that has toolgraft only from a bundle, and no patch on disk."""

import json
from dataclasses import replace

import pytest

from bundle_support import add_scripted_generator, make_bundle, without_overlay, write_files
from engine_support import VOCABULARY, cases_of, startup_lines
from support import cli
from toolgraft_tools.compat.compare import grafted_setup, patch_names
from toolgraft_tools.compat.replay import score
from toolgraft_tools.compat.server import serving

OWN_SITECUSTOMIZE = """
import os
open(os.path.join(os.path.dirname(__file__), f"{os.getpid()}.ran"), "w").close()
"""


@pytest.mark.engine(slow_on=("vllm", "sglang==0.5.1", "sglang==0.5.2", "sglang==1"))
def test_an_untouched_engine_passes_from_a_bundle(environment, tmp_path):
    release, bundle = environment.release, make_bundle(tmp_path / "bundle")
    add_scripted_generator(bundle, release.engine)
    own = write_files(tmp_path / "own", {"sitecustomize.py": OWN_SITECUSTOMIZE})
    assert not list(environment.site_packages.glob("toolgraft*"))

    setup = grafted_setup(release, "kimi_k2", patches=[])
    setup = replace(setup, label="bundle", python_path=[bundle, own])
    with without_overlay(), serving(environment, VOCABULARY, setup) as (server,):
        assert startup_lines(server)[0].endswith(f"{release.engine.name} {release.version}")
        result = score(server, cases_of("kimi_k2"), grafted=True)
    assert (result.refused, result.failures) == (None, ())
    assert "toolgraft: " not in server.log.read_text()
    assert len(list(own.glob("*.ran"))) > 1

    status = cli("patch", "status", "--python", environment.python, "--json", PYTHONPATH=bundle)
    (target,) = json.loads(status.stdout)["targets"]
    lacking = [patch["name"] for patch in target["patches"] if patch["state"] == "not-applied"]
    assert lacking == patch_names(release)
