import httpx
import pytest

from fake_upstream import FakeUpstream, proxy_to
from toolgraft_tools.compat.launch import reserved_port


@pytest.fixture
def free_port():
    with reserved_port() as port:
        yield port


@pytest.fixture(scope="session")
def upstream():
    with reserved_port() as port, FakeUpstream(port).running() as running:
        yield running


@pytest.fixture(scope="session")
def proxy(upstream, tmp_path_factory):
    folder = tmp_path_factory.mktemp("proxy")
    settings = {"TOOLGRAFT_CAPTURE": str(folder)}
    with proxy_to(upstream.port, folder, "--max-body-mb", "1", **settings) as running:
        yield running


@pytest.fixture(scope="session")
def http(proxy):
    with httpx.Client(base_url=proxy.url, trust_env=False, timeout=60) as client:
        yield client
