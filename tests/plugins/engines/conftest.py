"""These tests run real engines. One that cannot run fails; it does not skip.

A server takes long to start, so the tests of one release run together and share two.
"""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pytest

from engine_support import VOCABULARY, switch
from loop_support import with_grammars
from support import install_plugin
from toolgraft._registry import installed
from toolgraft_tools.compat.compare import grafted_setup, patch_names, stock_setup
from toolgraft_tools.compat.environment import ensure_environment
from toolgraft_tools.compat.server import Server, proxied, serving
from toolgraft_tools.compat.standin import stand_in
from toolgraft_tools.matrix.parser_names import grafted_names

ENDS_OF_THE_RANGE = ["vllm==0.13.0", "vllm==0.35.0", "sglang==0.5.9", "sglang==1.0.1"]


class Servers(NamedTuple):
    grafted: Server
    """Started with the patches and `graft_kimi_k2`. Switch it to the format that you need."""
    stock: Server


def pytest_generate_tests(metafunc):
    if "release" in metafunc.fixturenames:
        names = metafunc.config.getoption("release") or ENDS_OF_THE_RANGE
        metafunc.parametrize("release", names, indirect=True, scope="session")


def release_of(item):
    return getattr(item, "callspec", None) and item.callspec.params.get("release")


def pytest_itemcollected(item):
    """`slow_on` keeps a test that starts servers of its own in CI, but on fewer releases."""
    release, marker = release_of(item), item.get_closest_marker("engine")
    if release and marker and release.startswith(marker.kwargs.get("slow_on", ())):
        item.add_marker("slow")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    def is_wanted(item):
        release, marker = release_of(item), item.get_closest_marker("engine")
        return not (release and marker) or release.startswith(marker.kwargs.get("only", ""))

    config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item)])
    items[:] = sorted(filter(is_wanted, items), key=lambda item: release_of(item) or "")


@pytest.fixture(scope="session")
def release(request):
    return installed().release(request.param)


@pytest.fixture(scope="session")
def environment(release):
    return ensure_environment(release, print)


@pytest.fixture(scope="session")
def servers(environment, tmp_path_factory):
    release, plugins = environment.release, tmp_path_factory.mktemp("plugins")
    install_plugin(plugins, "vendor", (Path(__file__).parent / "vendor_plugin.py").read_text())
    grafted = grafted_setup(release, "kimi_k2", patch_names(release))
    grafted = replace(grafted, label="shared-toolgraft", python_path=[plugins])
    stock = replace(stock_setup(release, "kimi_k2"), label="shared-stock")
    with serving(environment, VOCABULARY, grafted, stock) as started:
        yield Servers(*started)


@pytest.fixture(scope="session")
def behind_proxy(servers):
    """The shared stock server. Its `serve` removes the parsers, and starts a proxy."""
    with proxied(servers.stock) as server:
        yield server


@pytest.fixture
def strict_kimi(servers):
    """Like `kimi`, with tool grammars on as they are in production."""
    with with_grammars(servers.grafted, "kimi_k2") as server:
        yield server


@pytest.fixture
def kimi(servers, release):
    """The shared toolgraft server, serving Kimi K2.5."""
    server = servers.grafted
    if server.serving != (stand_in("kimi_k2", release.engine.name), grafted_names("kimi_k2")):
        switch(server, release, "kimi_k2")
    return server
