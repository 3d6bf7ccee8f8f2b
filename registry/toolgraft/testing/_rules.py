"""The rules of parsing, each checked on a format with tool calls."""

import json

import toolgraft
from toolgraft import CallArguments, CallEnd, CallStart
from toolgraft.testing._scenarios import LONG, F, G
from toolgraft.testing._wire import (
    call_detector,
    canonical,
    decoded,
    has_reasoning,
    markers,
    read,
    tools_for,
    write,
)


def marker_text_in_a_value_is_text(format: str) -> None:
    for marker in markers(format):
        call = "f", {"a": f"x {marker} y", "b": marker, "c": f"{marker}\nz\n{marker}"}
        assert read(write(format, call), format, [call]) == (None, None, canonical([call]))


def numbers_stay_as_spelled(format: str) -> None:
    tools = tools_for(("f", {"a": 0.5, "b": [0.5]}))
    text = write(format, ("f", '{"a": 2.50, "b": [1E+400]}'))
    calls = toolgraft.parse(text, format, tools=tools).tool_calls
    arguments = [json.loads(call.arguments, parse_float=str) for call in calls]
    assert arguments == [{"a": "2.50", "b": ["1E+400"]}]


def text_after_calls_is_kept(format: str) -> None:
    channels = call_detector(format).channels
    text = write(format, F) + (channels.close[0] if channels else "") + "Done."
    _, content, calls = read(text, format, [F])
    assert calls == canonical([F])
    assert (content or "").endswith("Done.")


def a_call_ends_unclosed_reasoning(format: str) -> None:
    channels = call_detector(format).channels
    text = "Hm." + (channels.start if channels else "") + write(format, F, G)
    assert read(text, format, [F, G], "open") == ("Hm.", None, canonical([F, G]))


def short_calls_that_more_reasoning_follows_were_drafts(format: str) -> None:
    reasoning = f"Try {write(format, G, G)} or not."
    text = write(format, F, reasoning=reasoning)
    assert read(text, format, [F, G]) == (reasoning, None, canonical([F]))


def a_marker_that_no_call_follows_is_prose(format: str) -> None:
    for opener in call_detector(format).openers:
        prose = f"Write {opener} first, and then the rest."
        reasoning = prose if has_reasoning(format) else None
        text = write(format, F, reasoning=reasoning, content=prose)
        assert read(text, format, [F]) == (reasoning, prose, canonical([F]))


def a_tool_that_was_not_offered(format: str) -> None:
    call = "other", {"a": "x"}
    text = write(format, call)
    if call_detector(format).bare:
        assert read(text, format, [F]) == (None, text, [])
    else:
        assert read(text, format, [F]) == (None, None, canonical([call]))


def a_cut_call_is_left_out_and_never_closed(format: str) -> None:
    text, tools = write(format, G, LONG), tools_for(G, LONG)
    is_python = "read_tide(harbour=" in text  # a list of such calls completes as a whole
    for truncated in (False, True):
        for cut in (text.index("a.py") + 2, text.index("🌊"), text.rindex("🌊")):
            message = toolgraft.parse(text[:cut], format, tools=tools, truncated=truncated)
            assert decoded(message) == (None, None, canonical([] if is_python else [G]))

        stream = toolgraft.stream(format, tools=tools)
        events = stream.feed(text[: text.rindex("🌊")]) + stream.finish(truncated)
        sent = "".join(e.text for e in events if isinstance(e, CallArguments) and e.index == 1)
        assert CallEnd(1) not in events
        assert json.loads(sent + '"}')["text"] == LONG[1]["text"][:-2]


def a_long_string_streams_as_it_arrives(format: str) -> None:
    call = "f", {"text": "x" * 1000}
    text, stream = write(format, call), toolgraft.stream(format, tools=tools_for(call))
    events = stream.feed(text[: text.index("xxx") + 300])
    assert [type(event) for event in events] == [CallStart, CallArguments]
    assert stream.feed("xxx") == [CallArguments(0, "xxx")]


def every_prefix_is_safe(format: str) -> None:
    reasoning = "Hm." if has_reasoning(format) else None
    text, tools = write(format, F, G, reasoning=reasoning, content="So."), tools_for(F, G)
    known, earlier = markers(format), 0
    sure = set(known) - set(call_detector(format).bare)  # those are text until a name follows
    signs_of_markup = {"<", *(marker[:2] for marker in sure if not marker[0].isalnum())}
    for cut in range(len(text) + 1):
        message = toolgraft.parse(text[:cut], format, tools=tools, truncated=cut < len(text))
        calls = decoded(message).calls
        assert calls == canonical([F, G])[: len(calls)], text[:cut]
        assert len(calls) >= earlier, text[:cut]
        earlier = len(calls)
        # At most the start of one marker is left over, which cannot be told from text.
        rest = (message.content or "").removeprefix("So.").strip()
        if any(sign in rest for sign in signs_of_markup):
            assert any(marker.startswith(rest) for marker in known), text[:cut]
    assert earlier == 2


def nesting_is_limited(format: str) -> None:
    # `render` keeps to the limit too, so see what one more level adds, and repeat that.
    head, core, tail = write(format, ("f", {"a": [48210]})).partition("48210")
    deeper_head, _, deeper_tail = write(format, ("f", {"a": [[48210]]})).partition(core)
    opener, closer = deeper_head.removeprefix(head), deeper_tail.removesuffix(tail)
    tools = [{"name": "f", "parameters": {"properties": {"a": {"type": "array"}}}}]
    for depth, count in ((256, 1), (257, 0)):
        text = head + opener * (depth - 2) + core + closer * (depth - 2) + tail
        assert len(toolgraft.parse(text, format, tools=tools).tool_calls) == count, depth
