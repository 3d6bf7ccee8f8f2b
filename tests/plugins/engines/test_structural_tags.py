"""Every format's structural tag, under the xgrammar that each release ships."""

import json
import re

import pytest
from canitoolcall.fixtures import load_fixtures
from jsonschema import Draft202012Validator

from engine_support import run_inside
from model_folders import from_wheel, model_folder
from strict_support import (
    FORMATS,
    TOOLS,
    TRIP_CALL,
    WEATHER,
    WEATHER_CALL,
    markers_of,
    named,
    written,
)
from support import ROOT
from toolgraft import Message, Stream, parse, structural_tag
from toolgraft._registry import installed
from toolgraft.catalog._models import find_family
from toolgraft.grammar._structural_tag import build
from toolgraft_tools.identify.conversations import TOOLS as SAMPLE_TOOLS
from toolgraft_tools.identify.conversations import render_samples
from toolgraft_tools.identify.model_files import parse_files
from toolgraft_tools.identify.roundtrip import round_trip

# SGLang's releases ship the same versions of xgrammar.
pytestmark = pytest.mark.engine(slow_on="sglang")
NOW, PROSE = ("now", {}), "It is sunny, I think."
WITH_OLD_XGRAMMAR = ("vllm==0.13.0", "sglang==0.5.9")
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
                "walks": 12,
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
def test_random_walks_parse_to_valid_calls(found, release, format):
    faults = []
    for options, _, _ in examples(format):
        walks = found[f"{format} {options}"]["walks"]
        ended = [text for text in walks if text is not None]
        assert len(ended) > len(walks) / 2, options
        thinking, is_forced = options.get("thinking", "auto"), "tool_choice" in options
        faults += (f for text in ended for f in faults_in(text, format, TOOLS, thinking, is_forced))
    # xgrammar 0.1.27 cannot keep markers out of free text, and these walks put them everywhere.
    assert len(faults) <= (str(release) in WITH_OLD_XGRAMMAR), faults


REAL_TOKENIZERS = {"glm47": "GLM-4.6", "gemma4": "gemma-4-31B-it", "qwen3_xml": "Qwen3-8B"}


@pytest.mark.slow
@pytest.mark.parametrize(("format", "model"), REAL_TOKENIZERS.items())
def test_markers_that_are_special_tokens(environment, tmp_path, format, model):
    check_with_tokenizer(environment, tmp_path, format, model, TOOLS, [TRIP_CALL, WEATHER_CALL])


@pytest.mark.slow
def test_mistral_s_own_control_tokens(environment, tmp_path):
    model = "Mistral-Medium-3.5"
    check_with_tokenizer(environment, tmp_path, "mistral", model, [WEATHER], [WEATHER_CALL] * 2)


def check_with_tokenizer(environment, folder, format, model, tools, calls):
    job = {
        "tag": structural_tag(format, tools, "required", "off"),
        "model": str(model_folder(model)),
        "texts": [written(format, *calls), written(format, WRONG_CALLS["a wrong type"])],
        "markers": markers_of(format),
        "walks": 20,
    }
    found = run_jobs(environment, folder, {"": job})[""]
    assert found["accepted"] == [True, False]
    ended = [text for text in found["walks"] if text is not None]
    assert len(ended) >= 10
    assert [fault for text in ended for fault in faults_in(text, format, tools, "off")] == []


def turns_of_real_templates():
    """Calls as trl's chat templates write them, and as a conformance suite rendered them."""
    for path in sorted(from_wheel("trl/chat_templates").glob("*.jinja")):
        files = parse_files({"chat_template.jinja": path.read_bytes()}, path.stem)
        found = "training" not in path.stem and round_trip(render_samples(files).transcripts)
        if found and found.closest[0] in FORMATS:
            yield path.stem, found.closest[0], SAMPLE_TOOLS, found.turn
    for fixture in load_fixtures():
        format = find_family(fixture.models[0], installed().models.values()).format
        is_rendered = fixture.provenance.kind == "template_render" and not fixture.truncated
        if is_rendered and format in FORMATS and fixture.expected and fixture.expected.tool_calls:
            yield fixture.id, format, fixture.tools, fixture.raw_output


@pytest.mark.slow
@pytest.mark.engine(only="vllm==0.35")
def test_what_real_chat_templates_write_is_accepted(environment, tmp_path):
    jobs = {}
    for name, format, tools, turn in turns_of_real_templates():
        # From the first call on, so that the tag for required calls must take all of it.
        detector = installed().format(format).tool_calls
        starts = [turn.find(each) for each in detector.openers if each and each in turn]
        tag = structural_tag(format, tools, "required", "off")
        jobs[name] = {"tag": tag, "texts": [turn[min(starts, default=0) :]]}
    found = run_jobs(environment, tmp_path, jobs)
    refused = {name: jobs[name]["texts"] for name in jobs if found[name]["accepted"] != [True]}
    print(f"{len(jobs) - len(refused)} of {len(jobs)} are accepted")
    assert len(jobs) > 200
    # A value cannot contain its own closer, and an array is JSON even if a template writes Python.
    expected = [name for name, (text,) in refused.items() if "marker" in name or "['" in text]
    assert list(refused) == expected
    assert len(refused) <= 5


@pytest.mark.slow
def test_the_grammar_of_the_reader_in_the_docs(environment, tmp_path):
    plugin = {}
    exec(
        re.search(r"(?s)```python\n(.*?)```", (ROOT / "docs/add-a-reader.md").read_text())[1],
        plugin,
    )
    (detector,) = plugin["toolgraft_tool_call_detectors"]()
    schema = WEATHER["function"]["parameters"]
    job = {
        "tag": build(None, detector, {"get_weather": schema}, True, "off", False),
        "texts": [f'<act>(get_weather :city "Oslo" :days {days})</act>' for days in (2, '"two"')],
        "walks": 30,
    }
    found = run_jobs(environment, tmp_path, {"": job})[""]
    assert found["accepted"] == [True, False]
    for text in found["walks"]:
        stream = Stream(None, detector, tools=[WEATHER])
        (call,) = Message.from_events(stream.feed(text) + stream.finish()).tool_calls
        Draft202012Validator(schema).validate(json.loads(call.arguments))
