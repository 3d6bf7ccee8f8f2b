"""Every format's structural tag, under the xgrammar that each release ships."""

import json

import pytest
from jsonschema import Draft202012Validator

from engine_support import run_inside
from strict_support import (
    FORMATS,
    TOOLS,
    TRIP_CALL,
    WEATHER_CALL,
    markers_of,
    named,
    written,
)
from toolgraft import parse, structural_tag
from toolgraft._registry import installed

# SGLang's releases ship the same versions of xgrammar.
pytestmark = pytest.mark.engine(slow_on="sglang")
NOW, PROSE = ("now", {}), "It is sunny, I think."
WRONG_CALLS = {
    "an unknown tool": ("get_time", {"city": "Rome", "days": 3}),
    "a missing key": ("get_weather", {"city": "Rome"}),
    "a wrong type": ("get_weather", {"city": "Rome", "days": "three"}),
    "a value outside the enum": ("get_weather", {"city": "Rome", "days": 3, "unit": "k"}),
    "a wrong nested type": ("plan-trip", {"stops": [{"late": 7}]}),
    "too few items": ("plan-trip", {"stops": []}),
    "a number out of range": ("plan-trip", {"people": 10, "stops": [{"at": "x"}]}),
}


def examples(format):
    """For each way to ask for a tag: the texts that it must accept, and those it must refuse."""
    detectors = installed().format(format)
    one, two = written(format, WEATHER_CALL), written(format, TRIP_CALL, NOW, WEATHER_CALL)
    wrong = [written(format, call) for call in WRONG_CALLS.values()]
    prose, thought = written(format, content=PROSE), []
    if detectors.reasoning:
        thought = [written(format, WEATHER_CALL, reasoning="Hm.\nCall it.")]
        opened = written(format, NOW, reasoning="Hm.", thinking="open")
        yield {"tool_choice": "required", "thinking": "open"}, [opened], ["Hm."]
        yield {"thinking": "open"}, [opened], []
    yield {"tool_choice": "required"}, [one, two, *thought], [*wrong, prose, PROSE, ""]
    yield {"tool_choice": "required", "parallel": False}, [one], [two]
    yield {"tool_choice": named("get_weather")}, [one, *thought], [written(format, NOW), prose]
    if "" in detectors.tool_calls.bare:
        yield {}, [one, two, prose, PROSE, '{"name": "Bob"}', "[1, 2]"], []
    else:
        both = written(format, WEATHER_CALL, content=PROSE)
        yield {}, [one, two, prose, PROSE, both, *thought], wrong
        yield {"parallel": False}, [one, prose], [two]


def run_jobs(environment, folder, jobs):
    (folder / "jobs.json").write_text(json.dumps(jobs))
    found = run_inside(environment, folder, "grammars.py", "jobs.json")
    assert {name: each["error"] for name, each in found.items() if "error" in each} == {}
    return found


@pytest.fixture(scope="session")
def found(environment, tmp_path_factory):
    jobs = {}
    for format in FORMATS:
        for options, good, bad in examples(format):
            jobs[f"{format} {options}"] = {
                "tag": structural_tag(format, TOOLS, **options),
                "texts": good + bad,
                "markers": markers_of(format),
                "walks": 40,
            }
    return run_jobs(environment, tmp_path_factory.mktemp("grammars"), jobs)


def faults_in(text, format, tools, thinking="auto", needs_a_call=True):
    if not isinstance(text, str):
        return [text]
    message = parse(text, format, tools=tools, thinking=thinking, invalid_calls="call")
    schemas = {each["function"]["name"]: each["function"]["parameters"] for each in tools}
    is_valid = all(
        not call.invalid
        and call.name in schemas
        and Draft202012Validator(schemas[call.name]).is_valid(json.loads(call.arguments))
        for call in message.tool_calls
    )
    return [] if is_valid and (message.tool_calls or not needs_a_call) else [(text, message)]


@pytest.mark.parametrize("format", FORMATS)
def test_right_calls_are_accepted_and_wrong_ones_refused(found, format):
    for options, good, bad in examples(format):
        accepted = dict(zip(good + bad, found[f"{format} {options}"]["accepted"], strict=True))
        assert [text for text in good if not accepted[text]] == [], options
        assert [text for text in bad if accepted[text]] == [], options


@pytest.mark.parametrize("format", FORMATS)
def test_random_walks_parse_to_valid_calls(found, format):
    for options, _, _ in examples(format):
        walks = found[f"{format} {options}"]["walks"]
        ended = [text for text in walks if text is not None]
        assert len(ended) > len(walks) / 2, options
        thinking, forced = (
            options.get("thinking", "auto"),
            options.get("tool_choice", "auto") != "auto",
        )
        assert [f for t in ended for f in faults_in(t, format, TOOLS, thinking, forced)] == [], (
            options
        )
