"""`invalid_calls="call"`: a malformed call reaches the client, which must refuse it."""

import json

import jiter
import pytest
from packaging.version import Version

import toolgraft
from toolgraft import CallArguments, CallEnd, CallStart, Message, UsageError
from toolgraft._registry import installed
from toolgraft_tools.compat.cases import shipped_cases
from toolgraft_tools.testing._mutations import mutants
from toolgraft_tools.testing._wire import feed, tools_for, write

FORMATS = sorted(installed().tool_calls)
SAVE = "save", {"path": "a.py", "rows": [["x"]], "text": 'say "hi" [{\\ ' * 100}
TOOLS = tools_for(SAVE, ("list", {}))


def hermes(arguments, name="save"):
    return f'<tool_call>\n{{"name": "{name}", "arguments": {arguments}}}\n</tool_call>'


def parse(text, format="hermes", **options):
    return toolgraft.parse(text, format, **{"tools": TOOLS, "invalid_calls": "call", **options})


def received(text, format, step, truncated=False, **options):
    """What a client has of each call, and whether toolgraft ended it as valid."""
    stream = toolgraft.stream(format, **{"tools": TOOLS, "invalid_calls": "call", **options})
    events = feed(stream, (text[at : at + step] for at in range(0, len(text), step)), truncated)
    return [
        (
            "".join(e.text for e in events if isinstance(e, CallArguments) and e.index == index),
            CallEnd(index) in events,
        )
        for index in (e.index for e in events if isinstance(e, CallStart))
    ]


def assert_refused(arguments):
    """LangChain's parser, which is lenient too, is tried with the real clients."""
    # Older versions stop at any error in partial mode; docs/agents.md has that limit.
    is_checked = Version(jiter.__version__) >= Version("0.20")
    for partial_mode in (False, True, "trailing-strings") if is_checked else (False,):
        with pytest.raises(ValueError, match="line"):
            jiter.from_json(arguments.encode(), partial_mode=partial_mode)


@pytest.mark.parametrize(
    ("written", "sent"),
    [
        ('{"text": "say "hi" now"}', '{"text": "say "]hi" now"}}\n'),
        ('{"rows": [1 2]}', '{"rows": [1 }2]}}\n'),
        ('{"path": }', '{"path": ]}}\n'),
        ('{"path": NaN}', '{"path": ]NaN}}\n'),
        ("path=a.py", "{]path=a.py}\n"),
        ('{"path": "a"}, "text": "b"', '{"path": "a"]"b"}\n'),
    ],
)
def test_a_malformed_call_is_returned_with_all_its_text(written, sent):
    text = f"Saving.{hermes(written)}{hermes('{}', 'list')}Done."
    message = parse(text)
    assert [(c.name, c.arguments, c.invalid) for c in message.tool_calls] == [
        ("save", sent, True),
        ("list", "{}", False),
    ]
    assert message.content == "Saving.Done."
    assert_refused(sent)
    assert received(text, "hermes", 1) == [(sent, False), ("{}", True)]


def test_the_default_is_text():
    text = hermes('{"path": }')
    assert toolgraft.parse(text, "hermes", tools=TOOLS) == Message(content=text)


@pytest.mark.parametrize(
    ("text", "format"),
    [
        (hermes('{"path": }', "unknown"), "hermes"),
        ('Write <tool_call>{"name": "save", then the rest.', "hermes"),
        (f"Write {hermes('{...}')} for that.", "hermes"),
        ('Write [TOOL_CALLS]save[ARGS]{"path": and then the rest.', "mistral"),
        (f"Like so:\n```\n{hermes('{1}')}\n```\nOk.", "hermes"),
        ('{"name": "save", "description": "Saves a file."}', "llama3_json"),
    ],
)
def test_what_may_be_no_call_stays_text(text, format):
    assert parse(text, format) == Message(content=text)


@pytest.mark.parametrize("format", ["hermes", "kimi_k2", "mistral", "deepseek_v31"])
@pytest.mark.parametrize("length", [1, 5000])
def test_a_malformed_call_that_ends_a_sentence_is_an_attempt(format, length):
    call = write(format, ("save", {"path": "@", "text": "x" * length})).replace("@", 'a"b')
    message = parse(f"Saving: {call}", format)
    assert (message.content, [call.invalid for call in message.tool_calls]) == ("Saving: ", [True])
    assert received(f"Saving: {call}", format, 3) == [(message.tool_calls[0].arguments, False)]


def test_a_sample_in_a_malformed_call_is_part_of_it():
    sample = hermes("{}", "list")
    (call,) = parse(hermes(f'{{"text": "A = "x" {sample}"}}')).tool_calls
    assert (call.invalid, sample in call.arguments) == (True, True)


@pytest.mark.parametrize("format", FORMATS)
def test_no_client_can_complete_a_call_that_stops_early(format):
    text = write(format, SAVE)
    for end in range(0, text.rindex("hi"), 37):
        for truncated in (False, True):
            calls = received(text[:end], format, 5, truncated, hold=0)
            assert calls == received(text[:end], format, len(text), truncated, hold=0)
            for arguments, is_valid in calls:
                assert not (is_valid and truncated)
                if not is_valid:
                    assert_refused(arguments)
    assert [is_valid for _, is_valid in calls] == [False]
    assert parse(text[:end], format, truncated=True) == Message()


def test_a_streamed_call_that_fails_with_its_list_is_refused_too():
    text = '[list(), save(path="a'
    for arguments, _ in received(text, "pythonic", 1, truncated=True, hold=0):
        assert_refused(arguments)


@pytest.mark.parametrize("format", ["hermes", "qwen3_xml", "kimi_k2", "gemma4", "glm47"])
def test_damage_that_can_be_repaired_still_is(format):
    for mutant in mutants(format):
        tools = tools_for(*mutant.calls)
        valid = [
            [(c.name, c.arguments) for c in message.tool_calls if not c.invalid]
            for mode in ("text", "call")
            for message in [parse(mutant.text, format, tools=tools, invalid_calls=mode)]
        ]
        assert valid[0] == valid[1], mutant.text


def test_every_case_has_the_same_valid_calls():
    """So it is enough that real servers replay the cases with `text`."""
    for case in shipped_cases():
        options = {"tools": case.tools, "thinking": case.thinking, "truncated": case.truncated}
        calls = parse(case.text, case.format, **options).tool_calls
        valid = [(each.name, json.loads(each.arguments)) for each in calls if not each.invalid]
        assert valid == [(each.name, each.arguments) for each in case.tool_calls], case.id


def test_an_unknown_mode_is_refused():
    with pytest.raises(UsageError, match="choose from call, text"):
        parse("", invalid_calls="retry")
