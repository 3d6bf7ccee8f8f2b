"""The shipped survey, against the registries as the engine really imports them."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from toolgraft.compat import overlay
from toolgraft.support.survey import surveyed

pytestmark = pytest.mark.engine

MOST_SKIPPED = 10


@pytest.fixture(scope="session")
def declared(release):
    survey = surveyed(release.engine)
    assert release.version in survey, "run: toolgraft survey"
    return survey[release.version]


@pytest.fixture(scope="session")
def imported(environment, declared, tmp_path_factory):
    path = tmp_path_factory.mktemp("registries")
    overlay.add_code(path)
    overlay.add_entry_points(path, environment, with_toolgraft=False)
    variables = {
        **{name: os.environ[name] for name in ("PATH", "LD_LIBRARY_PATH") if name in os.environ},
        **environment.server.environment,
        "HOME": str(environment.home),
        "HF_HUB_OFFLINE": "1",
        "CUDA_VISIBLE_DEVICES": "",
        "PYTHONPATH": str(path),
    }
    script, engine = Path(__file__).parent / "registries.py", environment.release.engine.name
    command = [environment.python, script, engine, "found.json", *declared.architectures]
    subprocess.run(command, cwd=path, env=variables, check=True, timeout=600)
    return json.loads((path / "found.json").read_text())


@pytest.mark.parametrize("table", ["tool_parsers", "reasoning_parsers"])
def test_the_parsers_are_those_of_the_registry(declared, imported, table):
    assert getattr(declared, table) == set(imported[table])


def test_the_architectures_are_those_of_the_registry(environment, declared, imported):
    """SGLang renames a few on the way there, and skips modules whose imports are not installed."""
    renamed, skipped = imported.get("renamed", {}), imported.get("skipped", {})
    print(f"{environment.release}: renamed {renamed}, skipped {skipped}")
    assert len(skipped) <= MOST_SKIPPED
    unimported = {name for module in skipped for name in entry_classes(environment, module)}
    assert declared.architectures == {*imported["architectures"], *renamed, *unimported}


def entry_classes(environment, module):
    """Read from the text, so as not to rest on the survey's own reader."""
    source = (environment.site_packages / f"{module.replace('.', '/')}.py").read_text("utf-8")
    entry = re.search(r"^EntryClass = (\[[^]]*\]|\w+)", source, re.MULTILINE)
    return re.findall(r"\w+", entry[1]) if entry else []
