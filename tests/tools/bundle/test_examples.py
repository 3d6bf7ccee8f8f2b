"""The examples of docs/bundle.md. A folder stands in for each container's file system."""

import re
import shlex
from argparse import ArgumentParser

import pytest
import yaml

from bundle_support import run_bare
from patch_support import run_in_process
from support import ROOT

PAGE = (ROOT / "docs/bundle.md").read_text("utf-8")
FINDS_THE_PARSERS = """
import os, sys
os.environ.update({variables})
from importlib.metadata import entry_points
(plugin,) = entry_points(group="vllm.general_plugins")
plugin.load()()
from toolgraft.adapter import find_graft
print(*(find_graft("vllm", role, name).name for role, name in {names}.items()))
"""


def section(title):
    return PAGE.partition(f"### {title}\n")[2].partition("\n##")[0]


def block(title, language):
    return re.search(rf"(?s)```{language}\n(.*?)```", section(title))[1]


def options(words, *names):
    parser = ArgumentParser(allow_abbrev=False)
    for name in names:
        parser.add_argument(name, action="append")
    return vars(parser.parse_known_args(words)[0]).values()


@pytest.fixture
def run_command(capsys, monkeypatch, tmp_path):
    def run_command(program, *arguments):
        monkeypatch.chdir(tmp_path)
        assert program == "toolgraft"
        assert run_in_process(capsys, monkeypatch, *arguments).returncode == 0

    return run_command


@pytest.fixture
def assert_grafted(python, tmp_path):
    def assert_grafted(read_only_mounts, variables, arguments):
        (tool,), (reasoning,) = options(arguments, "--tool-call-parser", "--reasoning-parser")
        names = {"tool": tool, "reasoning": reasoning}
        program = FINDS_THE_PARSERS.format(variables=variables, names=names)
        result = run_bare(python, program, tmp_path / read_only_mounts[variables["PYTHONPATH"]])
        assert (result.stdout, result.stderr) == ("graft_kimi_k2 graft_kimi_k2\n", "")

    return assert_grafted


def read_only(volumes):
    parts = (volume.split(":") for volume in volumes)
    return {target: source for source, target, mode in parts if mode == "ro"}


def test_docker_run(run_command, assert_grafted):
    write, start = map(shlex.split, block("docker run", "sh").replace("\\\n", "").splitlines())
    run_command(*write)
    volumes, variables = options(start, "-v", "-e")
    assert_grafted(read_only(volumes), dict(each.split("=") for each in variables), start)


def test_compose(run_command, assert_grafted):
    name = re.search(r"Save this as `(.*?)`", section("Compose"))[1]
    assert re.fullmatch(r"(docker-)?compose\.override\.ya?ml", name)  # what Compose looks for
    run_command(*shlex.split(re.search(r"```sh\n(.*)", PAGE)[1]))
    (service,) = yaml.safe_load(block("Compose", "yaml"))["services"].values()
    stock = ["--tool-call-parser", "kimi_k2", "--reasoning-parser", "kimi_k2"]
    assert_grafted(read_only(service["volumes"]), service["environment"], stock)


def test_kubernetes(run_command, assert_grafted):
    pod = yaml.safe_load(block("Kubernetes", "yaml"))["spec"]
    (init,), (server,) = pod["initContainers"], pod["containers"]
    volumes = {each["mountPath"]: each["name"] for each in init["volumeMounts"]}
    assert set(volumes.values()) <= {each["name"] for each in pod["volumes"]}
    run_command(*(volumes.get(word, word) for word in init["command"]))
    mounts = {
        each["mountPath"]: each["name"] for each in server["volumeMounts"] if each.get("readOnly")
    }
    assert_grafted(mounts, {each["name"]: each["value"] for each in server["env"]}, server["args"])
