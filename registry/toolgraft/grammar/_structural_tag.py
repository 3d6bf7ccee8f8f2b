"""Builds an xgrammar structural tag from a format's detectors: a model can then write no bad call.

    [reasoning]  [prose]  a run of calls  [prose, and more runs]

The first prose is allowed only if calls are optional. In prose, an opener commits the model to a
run of calls. The body supplies the grammar of what is between a call's markers.
"""

import json
import re
from collections.abc import Mapping, Sequence
from os.path import commonprefix

from toolgraft._errors import NoGrammarError
from toolgraft._events import Message, ToolCall
from toolgraft.grammar._detectors import ReasoningDetector, Thinking, ToolCallDetector
from toolgraft.grammar._markup import Tags
from toolgraft.grammar._parts import (
    BREAKS,
    JSON_SPACE,
    Format,
    Part,
    any_spelling,
    choice,
    one_of,
    optional,
    repeated,
    sequence,
    tag,
    text,
    text_until,
    whole_spellings,
)
from toolgraft.grammar._render import render
from toolgraft.grammar._stream import Stream
from toolgraft.grammar._strict_tools import StrictTool, strict_tools

_PLAIN_WORD = re.compile(r"\w[\w-]{0,127}", re.ASCII)
# So many characters tell a call from prose. Each one more is a token mask for xgrammar to compute.
_DISTINCTIVE = 11
_WHOLE_MARKER_ENDS = (">", "]", "\n")


def build(
    reasoning: ReasoningDetector | None,
    calls: ToolCallDetector,
    functions: Mapping[str, object],
    required: bool,
    thinking: Thinking,
    parallel: bool,
) -> Format:
    if calls.channels:
        raise NoGrammarError("its calls are messages with headers")
    tools = strict_tools(functions)
    try:
        answer = _Answer(calls, tools, parallel)
    except RecursionError:  # only JSON's grammar is xgrammar's own, which can refer to itself
        raise NoGrammarError("a schema contains itself") from None
    for tool in tools:
        _check_spelling(calls, tool)
    parts = answer.with_calls() if required else [answer.with_optional_calls()]
    if reasoning and thinking == "open":
        parts.insert(0, _rest_of_reasoning(reasoning.any_tags, calls))
    elif reasoning and thinking == "auto" and required:  # otherwise it passes as prose
        blocks = (
            sequence(BREAKS, *any_spelling(tags.openers), _rest_of_reasoning(tags, calls))
            for tags in (reasoning.tags, *reasoning.other_tags)
        )
        parts.insert(0, optional(choice(blocks)))
    return {"type": "structural_tag", "format": sequence(*parts)}


def _rest_of_reasoning(tags: Tags, calls: ToolCallDetector) -> Format:
    """It must close before any call, since one inside it would not be checked."""
    closers = whole_spellings(tags.closers)
    openers = [each for each in calls.openers if each not in calls.bare]
    start, rest = any_spelling(tags.closers)
    if len(start) > 4:
        return sequence(text_until(start, *openers), rest)
    return choice(text_until(end, *(m for m in closers + openers if m != end)) for end in closers)


class _Answer:
    def __init__(self, detector: ToolCallDetector, tools: Sequence[StrictTool], parallel: bool):
        self._detector, self._tools, self._parallel = detector, tools, parallel
        body, openers = detector.body.grammar(tools, parallel), detector.call.openers
        is_marked = detector.call.open.endswith(_WHOLE_MARKER_ENDS) and not detector.bare
        if is_marked and body[0] != JSON_SPACE:
            body.insert(0, BREAKS)
        elif not is_marked and body[0] == JSON_SPACE:
            del body[0]
        if isinstance(start := body[0], str) and "" not in detector.bare:
            # Such an opener, `<invoke`, is also ordinary text, until the body's start follows it.
            openers, body = tuple(each + start for each in openers), body[1:]
        self._body, self._openers = body, whole_spellings(openers)

    def with_calls(self) -> list[Part]:
        detector = self._detector
        if "" in detector.bare:
            run, opener = self._bare_run(), detector.call.open
            separates_calls = opener and opener in detector.bare
            if not (self._parallel and separates_calls):
                return [run]
            row = {"type": "tags_with_separator", "tags": [tag("", run, "")], "separator": opener}
            return [{**row, "at_least_one": True}]
        # Some models write an empty answer before their calls, or write them inside the answer.
        empty = [optional(m, BREAKS) for t in detector.answer[:1] for m in (t.open, t.close)]
        if self._parallel:  # prose may follow: a model's stop token can be text to the grammar
            return [BREAKS, *empty, text([], self._runs(), at_least_one=True)]
        return [BREAKS, *empty, choice(self._runs())]

    def with_optional_calls(self) -> Format:
        if "" not in self._detector.bare:
            return text([], self._runs(), stop_after_first=not self._parallel)
        # A call with no opener looks like prose up to its name, so prose must not get that far.
        starts = [start for tool in self._tools if (start := self._start_of_call(tool.name))]
        runs = [run for run in self._runs() if run["begin"] not in self._detector.bare]
        prose = text(starts, runs, stop_after_first=True)
        return choice([sequence(self._bare_run(), prose), prose]) if starts else prose

    def _start_of_call(self, name: str) -> str:
        """Empty if the call begins with the name, which prose may well contain."""
        body = self._detector.body
        texts = (body.render_all([ToolCall("", name, each)])[0] for each in ("{}", '{"a": 1}'))
        start = commonprefix(list(texts))  # noqa: RUF071 (these are not paths)
        end = min(start.rindex(name) + len(name) + 1, _DISTINCTIVE)
        return "" if start.startswith(name) else start[:end]

    def _bare_run(self) -> Format:
        call, bare = self._detector.call, self._detector.bare
        opener = one_of(dict.fromkeys([*bare, *self._openers]))
        closer = [BREAKS, one_of(["", *call.closers])] if call.closers else []
        return sequence(BREAKS, opener, *self._body, *closer)

    def _runs(self) -> list[Format]:
        """A tag for each way to open a run of calls. None begins with another's beginning."""
        detector = self._detector
        call, wrapper, section = detector.call, detector.wrapper, detector.section
        run = [*self._body, *_marker(call.closers), *_marker(wrapper.closers)]
        ways: dict[str, list[Part]] = {opener: [] for opener in self._openers}
        if outer := section.openers or wrapper.openers:
            start, rest = any_spelling(tuple(self._openers))
            inner = [*_marker(wrapper.openers if section.openers else ()), BREAKS, start]
            ways = dict.fromkeys(whole_spellings(outer), inner)
            if len(start) > 4:  # models forget the outer tag
                ways[start] = []
            run.insert(0, rest)
            if section.closers:
                end, rest = any_spelling(section.closers)
                run = [repeated([*run, BREAKS], start * self._parallel, end), rest]
        if not self._parallel:  # otherwise these pass as prose
            run += (optional(BREAKS, tags.close) for tags in detector.answer)
        by_trigger: dict[str, list[Format]] = {}
        common = commonprefix(list(ways))  # noqa: RUF071 (these are not paths)
        triggers = [common] if len(common) >= _DISTINCTIVE else list(ways)
        for opener, parts in ways.items():
            trigger = min((each for each in triggers if opener.startswith(each)), key=len)
            by_trigger.setdefault(trigger, []).append(sequence(opener[len(trigger) :], *parts))
        shared = sequence(*run)
        return [tag(each, sequence(choice(ways), shared), "") for each, ways in by_trigger.items()]


def _marker(spellings: tuple[str, ...]) -> list[Part]:
    return [BREAKS, *any_spelling(spellings)] if spellings else []


def _check_spelling(detector: ToolCallDetector, tool: StrictTool) -> None:
    """An unusual name or key must come back from parsing as it was written."""
    keys = [key for key in tool.keys if not _PLAIN_WORD.fullmatch(key)]
    if _PLAIN_WORD.fullmatch(tool.name) and not keys:
        return
    arguments = dict.fromkeys(keys, "x")
    message = Message(tool_calls=[ToolCall("", tool.name, json.dumps(arguments))])
    stream = Stream(None, detector, tools=[{"name": tool.name}])
    events = stream.feed(render(message, None, detector, "off")) + stream.finish()
    calls = Message.from_events(events).tool_calls
    if [(call.name, json.loads(call.arguments)) for call in calls] != [(tool.name, arguments)]:
        raise NoGrammarError(f"it cannot spell the name or a key of the tool {tool.name!r}")
