"""Each shared check fails for a format that has its fault, and none for a sound one."""

import json
from contextlib import suppress
from dataclasses import replace
from itertools import count

import pytest
from hypothesis import Phase, settings

from toolgraft._registry import installed
from toolgraft.catalog import Model, ModelFamily
from toolgraft.grammar import (
    JsonList,
    JsonObject,
    NestedXml,
    ReasoningDetector,
    TaggedParameters,
    Tags,
    ToolCallDetector,
)
from toolgraft.grammar._source import Cut, Malformed
from toolgraft.testing import format_tests

PLAN = ReasoningDetector(format="odd", tags=Tags("[plan]", "[/plan]"))
DO = ToolCallDetector(format="odd", call=Tags("[do]", "[/do]"), body=JsonObject())
FAMILY = ModelFamily(name="Odd", ids=(r"odd-\d",), format="odd", models=(Model("v/Odd-1"),))
CASE = {"id": "one", "format": "odd", "text": "[plan]a[/plan]", "expected": {"reasoning": "a"}}


@pytest.fixture(autouse=True)
def _short_searches():
    usual = settings.default
    settings.register_profile("short", usual, max_examples=40, phases=[Phase.generate])
    settings.register_profile("usual", usual)
    settings.load_profile("short")
    yield
    settings.load_profile("usual")


@pytest.fixture
def suite(monkeypatch, tmp_path):
    def of(reasoning=PLAN, calls=DO, family=FAMILY, case=CASE):
        if case:
            (tmp_path / "cases").write_text(json.dumps(case))
            family = replace(family, cases=tmp_path / "cases")
        for table, item in (("reasoning", reasoning), ("tool_calls", calls), ("models", family)):
            if item:
                monkeypatch.setitem(getattr(installed(), table), "odd", item)
        return format_tests("odd")

    return of


def names(tests):
    return [name.removeprefix("test_") for name in vars(tests) if name.startswith("test_")]


def run(tests, name):
    test = getattr(tests(), f"test_{name}")
    return test("odd") if hasattr(test, "pytestmark") else test()


class Mute(JsonObject):
    def read(self, source, calls):
        yield from source.space()
        raise Malformed


class Rounding(JsonObject):
    def render(self, call, number):
        return (
            super()
            .render(replace(call, arguments=json.dumps(json.loads(call.arguments))), number)
            .replace("Infinity", "1")
        )


class Trimming(JsonObject):
    def render(self, call, number):
        return super().render(call, number).replace('\\n"', '"')


class Waiting(JsonObject):
    def read(self, source, calls):
        while "[/do]" not in source.text:
            yield
        yield from super().read(source, calls)


class Hoarding(JsonObject):
    def read(self, source, calls):
        seen, reading = [], super().read(source, calls)
        with suppress(StopIteration):
            while True:
                yield next(reading)
                seen.append(source.text + ".")


class Impatient(JsonObject):
    """It expects the name to come in the same delta as the marker."""

    def read(self, source, calls):
        if "name" not in source.text[source.at :]:
            raise Malformed
        yield from super().read(source, calls)


class Stateful(JsonObject):
    turns = count()

    def read(self, source, calls):
        yield from super().read(source, calls)
        calls.current.name += str(next(self.turns))


class Trusting(JsonObject):
    """It makes a call of whatever it has read."""

    def read(self, source, calls):
        with suppress(Malformed, Cut):
            yield from super().read(source, calls)
        calls.current.arguments = ["{}"]
        calls.complete()


class Padding(JsonObject):
    def read(self, source, calls):
        yield from super().read(source, calls)
        calls.current.arguments.append(" ")


FAULTS = {
    "each_scenario_comes_back": Trimming,
    "marker_text_in_a_value_is_text": Mute,
    "numbers_stay_as_spelled": Rounding,
    "text_after_calls_is_kept": Mute,
    "a_call_ends_unclosed_reasoning": Mute,
    "short_calls_that_more_reasoning_follows_were_drafts": Mute,
    "a_marker_that_no_call_follows_is_prose": Mute,
    "a_call_in_reasoning_that_never_closes_is_real": Mute,
    "a_call_in_code_is_quoted": Mute,
    "a_call_in_a_fence_that_never_closes_is_real": Mute,
    "a_call_right_after_code_is_real": Mute,
    "an_opening_that_prose_names_swallows_nothing": Trusting,
    "samples_in_a_value_neither_end_it_nor_run": Mute,
    "a_complete_call_needs_no_closer": Mute,
    "the_last_brace_comes_with_the_end_of_the_call": Padding,
    "a_well_formed_call_is_not_marked_as_repaired": Mute,
    "a_damaged_marker_gives_no_wrong_call_and_loses_none": Stateful,
    "a_tool_that_was_not_offered": Mute,
    "a_cut_call_is_left_out_and_never_closed": Mute,
    "a_long_string_streams_as_it_arrives": Waiting,
    "every_prefix_is_safe": Mute,
    "nesting_is_limited": Mute,
    "little_text_waits_unread": Waiting,
    "memory_stays_flat": Hoarding,
    "no_split_changes_the_result": Impatient,
    "a_rendered_message_comes_back_exact": Mute,
    "two_stages_agree_with_one_machine": Stateful,
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_check_fails_for_a_broken_body(suite, name):
    with pytest.raises(AssertionError):
        run(suite(calls=replace(DO, body=FAULTS[name]())), name)


def test_no_check_lacks_a_fault_here(suite):
    others = {"each_case_is_right", "each_model_id_resolves_to_its_family"}
    assert set(names(suite())) == others | FAULTS.keys()


def test_a_case_shows_a_misspelt_marker(suite):
    tests = suite(reasoning=replace(PLAN, tags=Tags("[plan]", "[\\plan]")))
    run(tests, "each_scenario_comes_back")
    with pytest.raises(pytest.fail.Exception, match=r'expected "a", actual "a\[/plan\]"'):
        run(tests, "each_case_is_right")


@pytest.mark.parametrize(
    ("change", "words"), [({"format": "ood"}, "No case in .* 'odd'"), ({"text": 1}, "Line 1 of")]
)
def test_a_case_file_that_is_of_no_use(suite, change, words):
    with pytest.raises(pytest.fail.Exception, match=words):
        run(suite(case=CASE | change), "each_case_is_right")


@pytest.mark.parametrize("model", ["v/Odd-One", "v/Qwen3-Odd-1"])
def test_an_id_that_leads_to_no_family_or_to_another(suite, model):
    tests = suite(family=replace(FAMILY, models=(Model(model),)))
    with pytest.raises(AssertionError, match=f"must match {model}"):
        run(tests, "each_model_id_resolves_to_its_family")


TAGGED = TaggedParameters(head="{name}\n", parameter=Tags("<set {key}>", "<stop>"))
NESTED = NestedXml(head="{name}", prefix="§", item="li")
SOUND = {
    "only reasoning": (PLAN, None),
    "only calls": (None, replace(DO, call=Tags("@@", "@."), body=JsonList())),
    "tagged": (PLAN, replace(DO, call=Tags("«run»", "«done»"), body=TAGGED)),
    "nested": (None, replace(DO, call=Tags("§<do>", "§</do>"), body=NESTED)),
}


@pytest.mark.parametrize("kind", SOUND)
def test_a_sound_format_unlike_the_built_in_ones_passes(suite, kind):
    tests = suite(*SOUND[kind], case=None)
    assert ("numbers_stay_as_spelled" in names(tests)) == (kind != "only reasoning")
    for name in names(tests):
        run(tests, name)
