"""toolgraft as a user gets it: installed outside the checkout, and run as a command."""

import json
import signal
import subprocess
import sys
from functools import partial

import pytest
from uv import find_uv_bin

from support import ROOT, assert_refused, cli, processes_in
from toolgraft_tools.compat.uv_settings import uv_environment

pytestmark = pytest.mark.engine


def uv(*arguments):
    command = [find_uv_bin(), *arguments]
    result = subprocess.run(command, env=uv_environment(), capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stderr


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    uv("build", "--out-dir", folder, ROOT)  # the wheel is built from the sdist
    return next(folder.glob("*.whl"))


def test_installing_changes_no_package_of_the_engine(environment, wheel):
    plan = uv("pip", "install", "--dry-run", "--python", environment.python, wheel).splitlines()
    assert any(line.startswith(" + toolgraft") for line in plan)
    assert [line for line in plan if line.startswith(" - ")] == []


def installed_from(folder, requirement):
    uv("venv", "--no-project", "--python", sys.executable, folder / "venv")
    uv("pip", "install", "--python", folder / "venv", requirement)
    return partial(cli, cwd=folder, program=[folder / "venv" / "bin" / "toolgraft"])


def test_a_copy_from_git_has_the_scores_and_the_patches(tmp_path):
    toolgraft = installed_from(tmp_path, f"toolgraft @ git+{ROOT.as_uri()}")
    result = toolgraft("which", "kimi-k2.5", "--engine", "sglang==0.5.9", "--json")
    (release,) = json.loads(result.stdout)["releases"]
    assert release["patches"]
    assert release["stock"]["passed"] < release["toolgraft"]["passed"]


@pytest.mark.slow
def test_compat_from_the_wheel(wheel, tmp_path):
    toolgraft = installed_from(tmp_path, f"toolgraft[compat] @ {wheel.as_uri()}")
    result = toolgraft("compat", "sglang==0.5.9", "--format", "kimi_k2", "--json")
    assert result.returncode == 0, result.stderr
    (run,) = json.loads(result.stdout)["results"]
    assert run["toolgraft"]["patches"]
    assert run["stock"]["passed"] < run["toolgraft"]["passed"] == run["toolgraft"]["total"]
    lost = next(each for each in run["stock"]["failures"] if each["case"] == "no-closing-think")
    assert lost["differences"][0] == {"field": "calls", "expected": ["get_weather"], "actual": []}


@pytest.fixture
def own_cache(environment, tmp_path):
    """With the built environments, but none of the servers of other tests."""
    (tmp_path / "envs").symlink_to(environment.folder.parent)
    return tmp_path


@pytest.mark.engine(only="sglang==0.5.9")
def test_a_server_that_will_not_start(release, own_cache):
    result = cli("compat", release, "--format", "kimi", "--no-patches", TOOLGRAFT_CACHE=own_cache)
    assert_refused(result, "did not start", own_cache / "logs" / "sglang-0.5.9-toolgraft.log")
    assert processes_in(own_cache / "runs") == []


@pytest.mark.engine(only="vllm==0.13")
def test_ctrl_c_leaves_nothing_behind(release, own_cache, monkeypatch):
    monkeypatch.setenv("TOOLGRAFT_CACHE", str(own_cache))
    command = [sys.executable, "-m", "toolgraft", "compat", str(release), "--format", "kimi_k2"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as compat:
        assert any("replaying" in line for line in compat.stderr)
        assert len(processes_in(own_cache / "runs")) > 4
        compat.send_signal(signal.SIGINT)
        assert "Traceback" not in compat.stderr.read()
    assert compat.returncode == 130
    assert processes_in(own_cache / "runs") == []
