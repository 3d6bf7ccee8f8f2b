import os
import signal

import pytest
from hypothesis import settings

pytest.register_assert_rewrite("support", "engine_support", "wire")

# A shell's background job ignores Ctrl-C, and so would the children that tests send it to.
# A handler, unlike "ignore", is not inherited.
if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
    signal.signal(signal.SIGINT, lambda *_: None)


def pytest_addoption(parser):
    parser.addoption(
        "--release",
        action="append",
        metavar="ENGINE==VERSION",
        help="a release for the engine tests (default: the oldest and newest pinned ones)",
    )


def pytest_xdist_auto_num_workers(config):
    """Engine tests share servers, so they stay in one process."""
    return (
        min(os.cpu_count() or 1, 4) if config.getoption("markexpr").startswith("not engine") else 0
    )


settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=300
)
settings.register_profile("thorough", settings.get_profile("seeded"), max_examples=20_000)
settings.load_profile("seeded")
