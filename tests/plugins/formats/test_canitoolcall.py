"""The outside conformance suite, judged by its own checks."""

import random
import re
from collections import Counter
from itertools import pairwise

from canitoolcall.checks import case_status, run_checks
from canitoolcall.fixtures import load_families, load_fixtures
from canitoolcall.results import Observation, ParsedToolCall, ParseResult

import toolgraft
from support import ROOT
from toolgraft import CallArguments, CallStart, Message

FAMILIES = load_families()


def as_a_client_sees_it(events):
    """Calls that never ended count too: the client has them."""
    calls = {}
    for event in events:
        if isinstance(event, CallStart):
            calls[event.index] = [event.name, ""]
        elif isinstance(event, CallArguments):
            calls[event.index][1] += event.text
    message = Message.from_events(events)
    return ParseResult(
        message.content, message.reasoning, tuple(ParsedToolCall(*call) for call in calls.values())
    )


def splits(text):
    yield "one", [text]
    yield "token", list(text)
    for seed in range(1, 4):
        cuts = random.Random(seed).sample(range(len(text)), len(text) // 5)
        yield f"rand:{seed}:8", [text[a:b] for a, b in pairwise([0, *sorted(cuts), len(text)])]


def judge(fixture, truncated):
    family, model = FAMILIES[fixture.family], fixture.models[0]
    prompt = fixture.generation_prompt
    if prompt is None:
        defaults = {each.repo: each.default_generation_prompt for each in family.reference_models}
        prompt = defaults.get(model)
    options = {"model": model, "tools": fixture.tools, "prompt": prompt}

    def run(pieces, **more):
        stream = toolgraft.stream(**options, **more)
        events = [event for piece in pieces for event in stream.feed(piece)]
        return as_a_client_sees_it(events + stream.finish(truncated))

    streams = {name: run(pieces) for name, pieces in splits(fixture.raw_output)}
    whole = run([fixture.raw_output], hold="whole")
    return case_status(run_checks(fixture, family, Observation(whole, streams))).value


def test_the_docs_list_each_fixture_that_differs():
    statuses = {
        fixture.id: judge(fixture, "truncated" in fixture.tags) for fixture in load_fixtures()
    }
    page = (ROOT / "docs" / "compat.md").read_text()
    listed = dict(re.findall(r"^\| `(\S+/\S+)` \| (\w+) \|", page, re.MULTILINE))
    assert {id: status for id, status in statuses.items() if status != "pass"} == listed

    counts = Counter(statuses.values())
    assert counts["pass"] >= 440
    assert counts["pass"] + counts["soft_pass"] >= 465
    assert f"{counts['pass']} of its {len(statuses)} fixtures" in page
