"""The public reader API, as a plugin author uses it."""

import json
import re
import sys

import pytest

from support import ROOT, cli, install_plugin
from toolgraft import Message, Stream, UsageError
from toolgraft._registry import installed
from toolgraft.grammar import CustomBody, Malformed, Tags, ToolCallDetector

(LISP,) = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/add-a-reader.md").read_text("utf-8"))
TYPES = {"city": "string", "days": "integer", "hourly": "boolean"}
SCHEMA = {"properties": {key: {"type": kind} for key, kind in TYPES.items()}, "required": ["city"]}
TOOLS = [{"name": "weather", "parameters": SCHEMA}]
OSLO = {"city": "Oslo", "days": 3}


class Reads(CustomBody):
    def __init__(self, read, head="{name}", follows=()):
        self.read_arguments, self.head, self.follows = read, head, follows

    read_arguments = render_arguments = None


def flags(reader, key=" --{key}"):
    while (yield from reader.read_key(key)):
        if not (yield from reader.take("=")):
            reader.value(True)
        elif (yield from reader.take("'")):
            yield from reader.text_value("'", escapes={"''": "'"}, quoted=True)
            yield from reader.require("'")
        else:
            yield from reader.json_value()


def lines(reader):
    while (yield from reader.read_key(" {key}: ")):
        yield from reader.text_value("\n", "\r\n", escapes={"\\n": "\n"})


def positional(reader):
    for key in reader.parameters:
        reader.key(key)
        yield from reader.text_value("<next>", ";")
        if (yield from reader.peek()) == ";":
            break
        yield from reader.take("<next>")
    yield from reader.require(";")


def pairs(reader):
    while key := (yield from reader.word("[a-z]")):
        reader.key(key)
        yield from reader.require("<equals>")
        yield from reader.json_value()
        yield from reader.space()


def endless(reader):
    while not (yield from reader.take(";")):
        yield from reader.word()


def outside_detector():
    names = {}
    exec(LISP, names)
    return next(names["toolgraft_tool_call_detectors"]())


BODIES = {
    "lisp": outside_detector().body,
    "flags": Reads(flags, follows="--"),
    "lines": Reads(lines, "tool: {name}", "{key}:"),
    "positional": Reads(positional, "{name}|"),
    "quoted": Reads(lambda reader: flags(reader, ' "{key}"'), follows='"{key}"'),
    "endless": Reads(endless),
    "pairs": Reads(pairs, "{name}<with>"),
}


def parse(body, text, truncated=False):
    """The content and calls, which must be the same at every split."""
    detector = ToolCallDetector(format="own", call=Tags("<act>", "</act>"), body=body)
    results = []
    for pieces in (text, *([text[:cut], text[cut:]] for cut in range(len(text)))):
        stream = Stream(None, detector, tools=TOOLS)
        events = [event for piece in pieces for event in stream.feed(piece)]
        message = Message.from_events(events + stream.finish(truncated))
        calls = [(json.loads(call.arguments), call.repaired) for call in message.tool_calls]
        results.append((message.content, calls))
    assert all(result == results[0] for result in results)
    return results[0]


def test_the_documented_plugin_passes_the_test_kit(tmp_path):
    install_plugin(tmp_path, "vendor", LISP)
    suite = "from toolgraft.testing import format_tests\nTestLisp = format_tests('lisp')\n"
    (tmp_path / "test_it.py").write_text(suite)
    program = sys.executable, "-m", "pytest", "-q", "-p", "pytest_toolgraft"
    result = cli(cwd=tmp_path, program=program, PYTEST_DISABLE_PLUGIN_AUTOLOAD=1)
    assert re.search(r"^2\d passed in", result.stdout, re.MULTILINE), result.stdout


def test_no_built_in_body_reads_that_syntax():
    text = '<act>(weather :city "Oslo" :days 3)</act>'
    assert parse(BODIES["lisp"], text) == (None, [(OSLO, False)])
    for detector in installed().tool_calls.values():
        assert parse(detector.body, text) == (text, []), detector.format


@pytest.mark.parametrize(
    ("syntax", "text", "arguments"),
    [
        ("flags", "weather --city='O''Hare' --hourly", {"city": "O'Hare", "hourly": True}),
        ("flags", "weather --city='3' --days=3", {"city": "3", "days": 3}),
        ("flags", "weather --city='<act>f --a=1</act>'", {"city": "<act>f --a=1</act>"}),
        ("flags", "weather", {}),
        ("lines", "tool: weather\ncity: 3\\n4\ndays: 3\n", {"city": "3\n4", "days": 3}),
        ("lines", "tool: weather\ncity: an <act> tag\n", {"city": "an <act> tag"}),
        ("lines", "tool: weather\r\ncity: Oslo\r\ndays: 3\r\n", OSLO),
        ("quoted", "weather city='Oslo' \"days\"=3", OSLO),
        ("positional", "weather|Oslo<next>3;", OSLO),
        ("pairs", 'weather<with>city<equals>"Oslo" days<equals>3', OSLO),
    ],
)
def test_a_well_formed_call(syntax, text, arguments):
    assert parse(BODIES[syntax], f"<act>{text}</act>") == (None, [(arguments, False)])


@pytest.mark.parametrize(
    ("syntax", "text"),
    [
        ("lisp", '<actt>(weather :city "Oslo" :days 3)</act>'),
        ("lisp", '<act><act>(weather :city "Oslo" :days 3)</ac'),
        ("lisp", "<act>(weather :city 'Oslo' :days 3)</act>"),
        ("lisp", '<act>(weather :city "Oslo" days 3)</act>'),
        ("lisp", '<act>{"name": "weather", "arguments": {"city": "Oslo", "days": 3}}</act>'),
        ("flags", "<act>weather --city='Oslo' --days=3"),
        ("pairs", '<act>weather<wiht>city<equals>"Oslo" days<equals>3</act>'),
        ("pairs", '<act>weather<with>city<equal>"Oslo" days<equals>3</act>'),
    ],
)
def test_damage_is_repaired(syntax, text):
    assert parse(BODIES[syntax], text) == (None, [(OSLO, True)])


@pytest.mark.parametrize(
    ("syntax", "text"),
    [
        ("flags", "Write <act> first."),
        ("flags", "Write `<act>weather --city='Oslo'</act>` first."),
        ("flags", "<act>weather --days=3"),  # a required argument may have been lost
        ("flags", "<act>weather --city='Oslo' 3</act>"),
        ("flags", "<act>weather --city='Osl"),
        ("lines", "<act>tool: weather: Oslo\n</act>"),  # not the tool `weathe` and the key `r`
        ("lines", "<act>tool: weather\ncity: Oslo</acx>\nDone."),
        ("lines", "<act>tool: weather\ncity: Oslo\nNote: it may rain.\n"),
        ("lines", "<act>tool: weather\ncity: Oslo\ncity: Bergen\n"),
        ("endless", "<act>weather a=1</act>"),
        ("lisp", '<actt>(unknown :city "Oslo")</act>'),
        ("pairs", '<act>weather<with>city="Oslo"</act>'),
    ],
)
def test_what_is_not_a_call_is_text(syntax, text):
    assert parse(BODIES[syntax], text) == (text, [])


def test_an_unquoted_value_does_not_swallow_the_next_call():
    first, second = "<act>tool: weather\ncity: Ber", "<act>tool: weather\ncity: Oslo\ndays: 3\n"
    assert parse(BODIES["lines"], first + second) == (first, [(OSLO, True)])


@pytest.mark.parametrize("rest", ["", " ", " -", " --", " --days", " --days=", " --days=3"])
def test_a_truncated_call_is_left_out_if_more_could_follow(rest):
    assert parse(BODIES["flags"], f"<act>weather --city='Oslo'{rest}", True) == (None, [])


def test_a_truncated_call_is_kept_if_its_syntax_has_ended():
    assert parse(BODIES["lisp"], '<act>(weather :city "Oslo" :days 3)', True)[1] == [(OSLO, True)]


def test_a_reader_must_be_a_generator():
    with pytest.raises(UsageError, match="must be a generator"):
        parse(Reads(lambda reader: None), "<act>weather</act>")


def test_a_reader_may_refuse_a_call():
    def refuse(reader):
        yield from reader.space()
        raise Malformed

    assert parse(Reads(refuse), "<act>weather</act>") == ("<act>weather</act>", [])


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        (lambda reader: reader.value(1), "a value with no key"),
        (lambda reader: reader.key("a"), "'a' and no value"),
        (lambda reader: (reader.key("a"), reader.key("b")), "'b' where it should give a value"),
    ],
)
def test_a_reader_that_would_write_invalid_json_is_told_why(steps, words):
    def read(reader):
        yield from reader.space()
        steps(reader)

    with pytest.raises(UsageError, match=words):
        parse(Reads(read), "<act>weather</act>")
