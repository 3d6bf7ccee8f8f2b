"""These tests run real engines. One that cannot run fails; it does not skip."""

import pytest

from toolgraft._registry import installed
from toolgraft.compat.environment import ensure_environment


def pytest_generate_tests(metafunc):
    if "release" in metafunc.fixturenames:
        engines = installed().engines.values()
        tested = [f"{engine.name}=={version}" for engine in engines for version in engine.tested]
        names = metafunc.config.getoption("release") or tested
        if only := metafunc.definition.get_closest_marker("engine").kwargs.get("only"):
            names = [name for name in names if name.startswith(only)]
        metafunc.parametrize("release", names, indirect=True, scope="module")


@pytest.fixture(scope="module")
def release(request):
    return installed().release(request.param)


@pytest.fixture(scope="module")
def environment(release):
    return ensure_environment(release, print)
