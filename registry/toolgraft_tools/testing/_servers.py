"""Adds a test through real servers to each suite. pytest loads it only for `--toolgraft-engine`."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import pytest

from toolgraft._errors import ToolgraftError
from toolgraft._registry import installed
from toolgraft.catalog import Release
from toolgraft_tools.compat.cases import Case, ExpectedCall
from toolgraft_tools.testing._families import describe, own_cases
from toolgraft_tools.testing._scenarios import scenarios
from toolgraft_tools.testing._suite import FormatTests, plain_failure
from toolgraft_tools.testing._wire import tools_for

try:
    from toolgraft_tools.compat.compare import grafted_setup, patch_names
    from toolgraft_tools.compat.environment import check_runnable, ensure_environment
    from toolgraft_tools.compat.replay import score
    from toolgraft_tools.compat.server import Server, serving
    from toolgraft_tools.compat.vocabulary import Vocabulary
except ModuleNotFoundError as error:
    raise pytest.UsageError(
        f"--toolgraft-engine needs {error.name}; in the clone, run: pip install '.[compat]'"
    ) from None

_RELEASES = pytest.StashKey[list[Release]]()


def pytest_configure(config: pytest.Config) -> None:
    try:
        releases = dict.fromkeys(map(installed().release, config.getoption("toolgraft_engine")))
        for release in releases:
            check_runnable(release)
    except ToolgraftError as error:
        raise pytest.UsageError(f"--toolgraft-engine: {error}") from None
    config.stash[_RELEASES] = list(releases)


@pytest.hookimpl(tryfirst=True)
def pytest_pycollect_makeitem(obj: Any) -> None:
    if isinstance(obj, type) and issubclass(obj, FormatTests):
        setattr(obj, test_on_a_real_server.__name__, test_on_a_real_server)


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if metafunc.function is test_on_a_real_server:
        assert metafunc.cls is not None
        releases = metafunc.config.stash[_RELEASES]
        metafunc.parametrize("toolgraft_server", releases, ids=str, indirect=True, scope="session")
        metafunc.parametrize("format", metafunc.cls.formats)


def test_on_a_real_server(
    self: FormatTests, toolgraft_server: tuple[Release, Server], format: str
) -> None:
    release, server = toolgraft_server
    with plain_failure():
        cases = _scenario_cases(format) + own_cases(format)
        result = score(server, cases, grafted=True)
    if result.refused:
        pytest.fail(f"{release} does not start with {format}: {result.refused}", pytrace=False)
    lines = [
        line
        for failure in result.failures
        for line in describe(failure.case, ", ".join(failure.modes), failure.differences)
    ]
    if lines:
        pytest.fail("\n".join([*lines, f"The server's log is {server.log}."]), pytrace=False)


@pytest.fixture(scope="session")
def toolgraft_server(request: pytest.FixtureRequest) -> Iterator[tuple[Release, Server]]:
    """One server of a release, with toolgraft and its patches. It takes up each format in turn."""
    release: Release = request.param
    formats = dict.fromkeys(
        str(item.callspec.params["format"])
        for item in request.session.items
        if isinstance(item, pytest.Function) and item.function is test_on_a_real_server
    )
    with plain_failure():
        environment = ensure_environment(release, partial(_report, request.config))
        vocabulary = Vocabulary(case.text for each in formats for case in _scenario_cases(each))
        setup = grafted_setup(release, next(iter(formats)), patch_names(release))
        with serving(environment, vocabulary, replace(setup, label="pytest")) as (server,):
            yield release, server


def _scenario_cases(format: str) -> list[Case]:
    return [
        Case(
            id=f"scenario/{name}",
            format=format,
            text=scenario.text(format),
            thinking=scenario.thinking,
            tools=tools_for(*scenario.calls),
            prior_calls=0,
            truncated=False,
            reasoning=scenario.reasoning,
            content=scenario.content,
            tool_calls=[ExpectedCall(*call, id=None) for call in scenario.calls],
        )
        for name, scenario in scenarios(format).items()
    ]


def _report(config: pytest.Config, line: str) -> None:
    """A first build takes minutes, so its progress must get past pytest's capture."""
    capture, terminal = map(config.pluginmanager.get_plugin, ("capturemanager", "terminalreporter"))
    with capture.global_and_fixture_disabled() if capture else nullcontext():
        if terminal:
            terminal.write_line(line)
