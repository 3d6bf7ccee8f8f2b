"""The shipped patches, on the real trees and in the real servers."""

import json
import re
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from engine_support import VOCABULARY, case_named, cases_of, startup_lines
from support import cli
from toolgraft import ToolgraftError
from toolgraft._patches.known import known_patches
from toolgraft._patches.patch import series
from toolgraft._registry import installed
from toolgraft_tools.compat.compare import grafted_setup, patch_names
from toolgraft_tools.compat.replay import replay
from toolgraft_tools.compat.server import serving
from toolgraft_tools.releases import Mirror

pytestmark = pytest.mark.engine


def each(patches):
    return pytest.mark.parametrize("patch", list(patches), ids=lambda patch: patch.path.stem)


@pytest.mark.engine(slow_on="sglang")
def test_each_patch_s_cases_fail_without_it(environment):
    release, setups = environment.release, {}
    for patch in (each for each in series(known_patches(), release) if each.cases):
        others = [name for name in patch_names(release) if name != patch.name]
        setups[patch] = replace(grafted_setup(release, "kimi_k2", others), label=f"no-{patch.name}")
    for loader in [patch for patch in setups if patch.name == "plugin-loader"]:
        starting = serving(environment, VOCABULARY, setups.pop(loader))
        with pytest.raises(ToolgraftError, match="did not start") as refusal, starting:
            pass
        log = Path(re.search(r"in (.*\.log)", str(refusal.value))[1])
        assert "invalid choice: 'graft_kimi_k2'" in log.read_text()
    with serving(environment, VOCABULARY, *setups.values()) as servers:
        for patch, server in zip(setups, servers, strict=True):
            assert f"it lacks the patches {patch.name} (" in startup_lines(server)[0]
            failures = replay(server, [case_named("kimi_k2", name) for name in patch.cases])
            assert {failure.case for failure in failures} == set(patch.cases), patch.name


@pytest.mark.engine(only=("vllm==0.16", "vllm==0.17", "vllm==0.18"))
def test_concurrent_requests_need_their_own_tokenizer(environment):
    release, cases = environment.release, [x for x in cases_of("hermes") if len(x.text) < 200]
    patched = grafted_setup(release, "hermes", patch_names(release))
    with serving(
        environment, VOCABULARY, patched, replace(patched, label="race", patches=[])
    ) as both:
        fixed, racing = (repr([replay(server, cases) for _ in range(10)]) for server in both)
    assert "Already borrowed" in racing
    assert fixed == repr([[]] * 10)


@each(known_patches())
def test_plain_git_applies_it_to_a_checkout_and_toolgraft_reverts_it(patch, tmp_path):
    mirror, engine = Mirror(print), installed().engines[patch.engine]
    release = mirror.releases(engine, patch.versions)[-1]
    source = mirror.open(release)
    source.export(tmp_path, [f"{engine.source_prefix}{engine.name}/__init__.py", *patch.paths])
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    subprocess.run(["git", "apply", patch.path], cwd=tmp_path, check=True)

    result = cli("patch", "revert", patch.name, "--target", tmp_path, "--engine", release, "--json")
    assert json.loads(result.stdout)["targets"][0]["patches"][0]["changed"]
    for path in patch.paths:
        assert (tmp_path / path).read_bytes() == source.read(path)


def test_status_of_an_installed_engine(environment):
    result = cli("patch", "status", "--python", environment.python, "--json")
    (target,) = json.loads(result.stdout)["targets"]
    assert f"{target['engine']}=={target['version']}" == str(environment.release)
    lacking = [patch["name"] for patch in target["patches"] if patch["state"] == "not-applied"]
    assert lacking == patch_names(environment.release)
