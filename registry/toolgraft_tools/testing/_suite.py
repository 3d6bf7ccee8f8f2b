"""Builds a test class from the checks that apply to some formats."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec

import pytest

from toolgraft._errors import ToolgraftError, UsageError
from toolgraft._registry import installed
from toolgraft_tools.testing import _families, _hostile, _mutations, _rules, _scenarios
from toolgraft_tools.testing._wire import has_both, has_calls

Check = Callable[[str], None]


def _always(format: str) -> bool:
    return True


_CHECKS: dict[Check, Callable[[str], bool]] = {
    _families.each_case_is_right: _families.has_cases,
    _families.each_model_id_resolves_to_its_family: _families.has_models,
    _scenarios.each_scenario_comes_back: _always,
    _rules.marker_text_in_a_value_is_text: has_calls,
    _rules.numbers_stay_as_spelled: has_calls,
    _rules.text_after_calls_is_kept: has_calls,
    _rules.a_call_ends_unclosed_reasoning: has_both,
    _rules.short_calls_that_more_reasoning_follows_were_drafts: has_both,
    _rules.a_call_in_reasoning_that_never_closes_is_real: has_both,
    _rules.a_call_in_code_is_quoted: has_calls,
    _rules.a_call_in_a_fence_that_never_closes_is_real: has_calls,
    _rules.a_call_right_after_code_is_real: has_calls,
    _rules.an_opening_that_prose_names_swallows_nothing: has_calls,
    _rules.samples_in_a_value_neither_end_it_nor_run: has_calls,
    _rules.a_complete_call_needs_no_closer: has_calls,
    _rules.the_last_brace_comes_with_the_end_of_the_call: has_calls,
    _rules.a_well_formed_call_is_not_marked_as_repaired: has_calls,
    _mutations.a_damaged_marker_gives_no_wrong_call_and_loses_none: has_calls,
    _rules.a_marker_that_no_call_follows_is_prose: has_calls,
    _rules.a_tool_that_was_not_offered: has_calls,
    _rules.a_cut_call_is_left_out_and_never_closed: has_calls,
    _rules.a_long_string_streams_as_it_arrives: has_calls,
    _rules.every_prefix_is_safe: has_calls,
    _rules.nesting_is_limited: has_calls,
    _hostile.little_text_waits_unread: has_calls,
}
# By name, so that all else runs where hypothesis is absent.
_PROPERTIES = {
    "no_split_changes_the_result": _always,
    "a_rendered_message_comes_back_exact": has_calls,
    "two_stages_agree_with_one_machine": has_both,
}


class FormatTests:
    formats: Sequence[str]

    def test_every_plugin_loads(self) -> None:
        """One that only adds models to another's format would otherwise go untested in silence."""
        if problems := _load_failures():
            pytest.fail("\n".join(problems), pytrace=False)


def format_tests(*formats: str) -> type:
    """A pytest class that tests these registered formats. Assign it to a name in a test module.

    It has the shared scenarios, the rules of parsing, the property tests, and the cases and ids of
    the formats' model families. `--toolgraft-engine ENGINE==VERSION` adds a real server.
    """
    with plain_failure():
        _check_installed(formats)
    formats = tuple(dict.fromkeys(formats))
    tests: dict[str, object] = {"formats": formats, "__test__": True}
    chosen = {check: list(filter(applies, formats)) for check, applies in _CHECKS.items()}
    chosen[_hostile.memory_stays_flat] = _hostile.one_for_each_reader(formats)
    for check, fitting in chosen.items():
        if fitting:
            tests[f"test_{check.__name__}"] = _for_each(check, fitting)
    for name, applies in _PROPERTIES.items():
        if fitting := list(filter(applies, formats)):
            tests[f"test_{name}"] = _searching(name, fitting)
    return type("FormatTests", (FormatTests,), tests)


def _for_each(check: Check, formats: Sequence[str]) -> object:
    def test(self: FormatTests, format: str) -> None:
        __tracebackhide__ = True
        with plain_failure():
            check(format)

    return pytest.mark.parametrize("format", formats)(test)


def _searching(name: str, formats: Sequence[str]) -> object:
    def test(self: FormatTests) -> None:
        __tracebackhide__ = True
        if find_spec("hypothesis") is None:
            message = "This test needs hypothesis; install toolgraft with its `testing` extra."
            pytest.fail(message, pytrace=False)
        from toolgraft_tools.testing import _properties

        _properties.search(getattr(_properties, name), formats)

    return test


def _check_installed(formats: Sequence[str]) -> None:
    if not formats or not all(isinstance(format, str) for format in formats):
        raise UsageError('Give the name of each format, as in format_tests("my_format").')
    registry = installed()
    for format in formats:
        try:
            registry.format(format)
        except UsageError as error:
            causes = _load_failures() or [
                "A new format's package must be installed, with an entry point in the group "
                "`toolgraft`; try `pip install -e .`."
            ]
            raise UsageError("\n".join([str(error), *causes])) from None


def _load_failures() -> list[str]:
    return [f"The plugin {name} failed to load: {why}" for name, why in installed().broken.items()]


@contextmanager
def plain_failure() -> Iterator[None]:
    """toolgraft's errors say all there is to say, so they fail a test with no traceback."""
    try:
        yield
    except ToolgraftError as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None
