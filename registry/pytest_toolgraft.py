"""The command-line option of `toolgraft.testing`.

Every pytest run in the environment loads this module. It is outside the package so that a
project that does not test formats imports nothing of toolgraft.
"""

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("toolgraft").addoption(
        "--toolgraft-engine",
        action="append",
        metavar="ENGINE==VERSION",
        help="also run toolgraft.testing's scenarios through this release's real server; "
        "needs no GPU, and may be repeated",
    )


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("toolgraft_engine"):
        config.pluginmanager.import_plugin("toolgraft_tools.testing._servers")
