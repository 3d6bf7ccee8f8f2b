"""The tables of seams, against every release's source and against the running engines."""

from importlib import import_module

import pytest
from packaging.version import Version

from engine_support import run_inside
from source_lookup import Source
from toolgraft._registry import installed
from toolgraft_tools.releases import Mirror

pytestmark = pytest.mark.engine


def table_of(engine):
    return import_module(f"toolgraft_{engine.name}.seams")


@pytest.mark.parametrize("name", ["vllm", "sglang"], ids=["of-vllm", "of-sglang"])
def test_every_release_has_its_seams(name):
    engine, mirror = installed().engines[name], Mirror(print)
    releases = mirror.releases(engine, f">={engine.server.oldest}")
    assert set(map(Version, engine.tested)) < {release.version for release in releases}
    seams, used, missing = table_of(engine).SEAMS, set(), []
    for snapshot in mirror.open_all(releases):
        source = Source(snapshot)
        wanted = [seam for seam in seams if seam.is_for(snapshot.release.version)]
        used.update(wanted)
        missing += [f"{snapshot.release} {s.target}" for s in wanted if not source.has(s.target)]
        assert not source.has(f"{wanted[0].target}_that_is_not_there")
    assert missing == []
    assert used == set(seams)


@pytest.fixture(scope="session")
def seen(environment, tmp_path_factory):
    folder = tmp_path_factory.mktemp("seams")
    return run_inside(environment, folder, "seams.py", environment.release.engine.name)


def test_with_no_graft_named_only_the_name_lookups_are_wrapped(release, seen):
    assert seen["without_graft"] == sorted(s.name for s in table_of(release.engine).NAME_SEAMS)


def test_all_that_a_graft_replaces_is_in_the_table(release, seen):
    seams = table_of(release.engine).SEAMS
    assert seen["absent"] == []
    assert "OpenAIServingChat.__init__" in seen["with_graft"]
    unlisted = set(seen["with_graft"]) - {s.name for s in seams if s.is_for(release.version)}
    # vLLM fills a cache on its models as they are used, and an instance's flag becomes a property.
    assert {name.partition(".")[2] for name in unlisted} <= {"field_names", "use_harmony"}


def test_a_missing_seam_refuses_the_start_or_names_what_is_lost(seen):
    assert "which toolgraft needs for" in seen["required"]["refused"]
    (line,) = seen["optional"]["logged"]
    assert line.endswith(
        tuple(f"{lost}; continuing without it." for lost in ("call ids", "skip reasoning"))
    )
