"""A real server that has toolgraft only from a bundle, and no patch on disk."""

import json
import subprocess
from dataclasses import replace

import pytest

from bundle_support import add_scripted_generator, make_bundle, without_overlay, write_files
from engine_support import VOCABULARY, cases_of, startup_lines
from support import cli
from toolgraft._patches.known import known_patches
from toolgraft._patches.patch import series
from toolgraft._patches.tree import Tree, from_root
from toolgraft_tools.compat.compare import grafted_setup, patch_names
from toolgraft_tools.compat.launch import base_variables
from toolgraft_tools.compat.replay import score
from toolgraft_tools.compat.server import serving
from toolgraft_tools.patching.draft import Draft

OWN_SITECUSTOMIZE = """
import os
open(os.path.join(os.path.dirname(__file__), f"{os.getpid()}.ran"), "w").close()
"""
SOURCES = """
import importlib.util, json, sys
specs = map(importlib.util.find_spec, sys.argv[1:])
print(json.dumps([spec.loader.get_source(spec.name) for spec in specs]))
"""


@pytest.mark.engine(only=("vllm==0.13.0", "sglang==0.5.9"))
def test_python_imports_what_patch_apply_would_write(environment, tmp_path):
    release = environment.release
    draft = Draft(Tree(release, environment.site_packages).read)
    for patch in series(known_patches(), release):
        assert draft.apply(patch) is None
    expected = {from_root(release.engine, path): new for path, (_, new) in draft.changes().items()}
    modules = [path.removesuffix(".py").replace("/", ".") for path in expected]
    variables = {**base_variables(environment), **environment.server.environment}
    variables["PYTHONPATH"] = str(make_bundle(tmp_path / "bundle"))
    command = [environment.python, "-c", SOURCES, *modules]
    printed = subprocess.check_output(command, env=variables, cwd=tmp_path)
    assert json.loads(printed.splitlines()[-1]) == list(expected.values()) != []


@pytest.mark.engine
@pytest.mark.slow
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
