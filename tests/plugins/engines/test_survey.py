"""The shipped survey, against the registries as the engine really imports them."""

import re

import pytest

from engine_support import run_inside
from toolgraft_tools.matrix.survey import surveyed

pytestmark = pytest.mark.engine

MOST_SKIPPED = 10


@pytest.fixture(scope="session")
def declared(release):
    survey = surveyed(release.engine)
    assert release.version in survey, "run: toolgraft survey"
    return survey[release.version]


@pytest.fixture(scope="session")
def imported(environment, declared, tmp_path_factory):
    folder, engine = tmp_path_factory.mktemp("registries"), environment.release.engine.name
    return run_inside(
        environment, folder, "registries.py", engine, *declared.architectures, with_toolgraft=False
    )


@pytest.mark.parametrize("table", ["tool_parsers", "reasoning_parsers"])
def test_the_parsers_are_those_of_the_registry(declared, imported, table):
    assert getattr(declared, table) == set(imported[table])


def test_the_architectures_are_those_of_the_registry(environment, declared, imported):
    """A few are renamed on the way there, and SGLang skips modules whose imports are missing."""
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
