"""The shipped patches, on the real trees and in the real servers."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from engine_support import case_named, cases_of, patch_names, startup_lines
from support import cli
from toolgraft import ToolgraftError
from toolgraft._registry import installed
from toolgraft.compat.environment import ensure_environment
from toolgraft.compat.run import grafted_setup, replay, stand_in
from toolgraft.compat.server import serving
from toolgraft.patching.known import known_patches
from toolgraft.releases import Mirror

pytestmark = pytest.mark.engine


def releases_with_a_server(patch):
    tested = installed().engines[patch.engine].tested
    releases = (installed().release(f"{patch.engine}=={version}") for version in tested)
    return list(filter(patch.fits, releases))


def each(patches):
    return pytest.mark.parametrize("patch", list(patches), ids=lambda patch: patch.path.stem)


@each(filter(releases_with_a_server, known_patches()))
def test_its_cases_fail_without_it(patch):
    environment = ensure_environment(releases_with_a_server(patch)[0], print)
    others = [name for name in patch_names(environment.release) if name != patch.name]
    model = stand_in("kimi_k2", cases_of("kimi_k2"))
    starting = serving(environment, model, grafted_setup("kimi_k2", others))
    if patch.name == "plugin-loader":
        with pytest.raises(ToolgraftError, match="did not start") as refusal, starting:
            pass
        log = Path(re.search(r"in (.*\.log)", str(refusal.value))[1])
        assert "invalid choice: 'graft_kimi_k2'" in log.read_text()
        return
    with starting as (server,):
        assert f"it lacks the patches {patch.name} (" in startup_lines(server)[0]
        for name in patch.cases:
            assert replay(server, case_named("kimi_k2", name))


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
