"""The mirror and environment builds look for packages where uv itself would."""

import os
import subprocess
import sys
from zipfile import ZipFile

import pytest
from uv import find_uv_bin

from support import assert_refused, cli
from toolgraft._errors import UsageError
from toolgraft_tools.compat.uv_settings import uv_environment, uv_workplace
from toolgraft_tools.releases.package_index import Index

PROJECT = '[project]\nname = "{}"\nversion = "1"\n'
WORKSPACE = '[tool.uv.workspace]\nmembers = ["apps/*"]\nexclude = ["apps/out"]\n'


def own(number, table=""):
    return f'{table}\nindex-url = "ROOT/index{number}"\n'


def tool(number, name="app"):
    return PROJECT.format(name) + own(number, "[tool.uv]")


def entry(number, more=""):
    return f'[[index]]\nurl = "ROOT/index{number}"\n{more}\n'


@pytest.fixture
def lay_out(tmp_path, monkeypatch):
    """Index N has only version N of one package. The user's own file names index 9."""
    for name in [name for name in os.environ if name.startswith(("UV_", "PIP_"))]:
        monkeypatch.delenv(name)
    for name, folder in ("XDG_CONFIG_HOME", "user"), ("XDG_CONFIG_DIRS", "system"):
        monkeypatch.setenv(name, str(tmp_path / folder))
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "cache"))
    for number in 1, 2, 9:
        folder, name = tmp_path / f"index{number}" / "toy", f"toy-{number}-py3-none-any.whl"
        folder.mkdir(parents=True)
        (folder / "index.html").write_text(f'<a href="{name}">{name}</a>')
        with ZipFile(folder / name, "w") as wheel:
            metadata = f"Metadata-Version: 2.1\nName: toy\nVersion: {number}\n"
            wheel.writestr(f"toy-{number}.dist-info/METADATA", metadata)

    def write(files, start="p"):
        for name, text in {"user/uv/uv.toml": own(9), "system/uv/uv.toml": "", **files}.items():
            if name.startswith("UV_"):
                monkeypatch.setenv(name, text)
            else:
                (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
                (tmp_path / name).write_text(text.replace("ROOT", tmp_path.as_uri()))
        (tmp_path / start).mkdir(parents=True, exist_ok=True)
        monkeypatch.chdir(tmp_path / start)

    return write


def by_uv(folder=None, variables=None):
    command = find_uv_bin(), "pip", "compile", "-", "--no-header", "--python", sys.executable
    result = subprocess.run(
        command, input="toy", cwd=folder, env=variables, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


LAYOUTS = {
    "no project": ({}, "p", 9),
    "uv.toml": ({"p/uv.toml": own(1)}, "p", 1),
    "tool.uv": ({"p/pyproject.toml": tool(1)}, "p/src", 1),
    "uv.toml first": ({"p/uv.toml": own(1), "p/pyproject.toml": tool(2)}, "p", 1),
    "only the nearest": ({"p/uv.toml": own(1), "p/q/uv.toml": "offline = true"}, "p/q", 9),
    "no table": ({"p/uv.toml": own(1), "p/q/pyproject.toml": PROJECT.format("q")}, "p/q", 1),
    "broken": ({"p/uv.toml": own(1), "p/q/pyproject.toml": "[[["}, "p/q", 1),
    "below a project": ({"p/pyproject.toml": tool(1), "p/q/uv.toml": own(2)}, "p/q", 1),
    "member": (
        {"p/pyproject.toml": tool(1) + WORKSPACE, "p/apps/in/pyproject.toml": tool(2, "in")},
        "p/apps/in",
        1,
    ),
    "excluded": (
        {"p/pyproject.toml": tool(1) + WORKSPACE, "p/apps/out/pyproject.toml": tool(2, "out")},
        "p/apps/out",
        2,
    ),
    "relative": ({"p/uv.toml": '[[index]]\nurl = "../index2"'}, "p/q", 2),
    "links": ({"p/uv.toml": 'no-index = true\nfind-links = ["../index2/toy"]'}, "p/q", 2),
    "explicit": ({"p/uv.toml": entry(1, 'name = "a"\nexplicit = true')}, "p", 9),
    "first index": ({"p/uv.toml": entry(1) + entry(2)}, "p", 1),
    "best match": ({"p/uv.toml": 'index-strategy = "unsafe-best-match"\n' + entry(1)}, "p", 9),
    "a default entry": ({"p/uv.toml": own(1), "user/uv/uv.toml": entry(2, "default=true")}, "p", 2),
    "pip table": ({"p/uv.toml": own(1) + own(2, "[pip]")}, "p", 2),
    "system": ({"user/uv/uv.toml": "", "system/uv/uv.toml": own(2)}, "p", 2),
    "chosen": ({"p/uv.toml": own(1), "p/b.toml": own(2), "UV_CONFIG_FILE": "b.toml"}, "p", 2),
    "another project": ({"p/uv.toml": own(1), "q/uv.toml": own(2), "UV_PROJECT": "../q"}, "p", 2),
}


@pytest.mark.parametrize(("files", "start", "version"), LAYOUTS.values(), ids=LAYOUTS)
def test_the_same_index_as_uv(lay_out, files, start, version):
    lay_out(files, start)
    assert by_uv() == f"toy=={version}"
    assert str(max(Index().wheels("toy"))) == str(version)
    with uv_workplace() as (folder, variables):
        assert by_uv(folder, variables) == f"toy=={version}"
    assert not folder.exists()


def test_a_project_s_pins_stay_out_of_an_environment(lay_out):
    pins = 'override-dependencies = ["toy==5"]\nconstraint-dependencies = ["toy<1"]\n'
    lay_out({"p/pyproject.toml": tool(1) + pins + "[tool.uv.pip]\nrequire-hashes = true"})
    with uv_workplace() as (folder, variables):
        assert by_uv(folder, variables) == "toy==1"


@pytest.mark.parametrize(
    "files",
    [
        {"p/uv.toml": own(1), "UV_NO_CONFIG": "1"},
        {"p/uv.toml": entry(1, 'name = "torch"\nexplicit = true')},
        {"p/pyproject.toml": PROJECT.format("index") + "[tool.uv]\npackage = false"},
    ],
)
def test_pip_s_index_stands_where_uv_s_files_name_none(lay_out, monkeypatch, tmp_path, files):
    lay_out({"user/uv/uv.toml": "", **files})
    monkeypatch.setenv("PIP_INDEX_URL", (tmp_path / "index2").as_uri())
    assert list(map(str, Index().wheels("toy"))) == ["2"]
    assert uv_environment()["UV_INDEX_URL"] == os.environ["PIP_INDEX_URL"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("uv.toml", "index-url = "),
        ("uv.toml", "index-url = 3"),
        ("uv.toml", 'find-links = "wheels"'),
        ("uv.toml", '[[index]]\nname = "no url"'),
        ("pyproject.toml", "[tool.uv]\nindex-url = "),
        ("pyproject.toml", "[tool]\nuv = 3"),
    ],
)
def test_a_broken_file_is_named(lay_out, name, text):
    lay_out({f"p/{name}": text})
    with pytest.raises(UsageError, match=f"p/{name} is not a valid uv configuration"):
        Index()


@pytest.mark.skipif(sys.platform != "linux", reason="compat runs only on Linux")
def test_a_build_looks_where_the_project_says(lay_out, tmp_path):
    lay_out({"p/uv.toml": 'no-index = true\nfind-links = ["no such wheels"]'})
    result = cli("compat", "vllm==9.9", cwd=tmp_path / "p", TOOLGRAFT_CACHE=tmp_path / "ours")
    log = tmp_path / "ours" / "logs" / "vllm-9.9-build.log"
    assert_refused(result, log)
    assert str(tmp_path / "p" / "no such wheels") in " ".join(log.read_text().split())
