"""The rules of parsing, each checked on a format with tool calls."""

import json

import toolgraft
from toolgraft import CallArguments, CallEnd, CallStart
from toolgraft_tools.testing._scenarios import LONG, F, G
from toolgraft_tools.testing._wire import (
    Call,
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
        assert read(write(format, call), format, [call]) == (None, None, canonical([call])), marker


def samples_in_a_value_neither_end_it_nor_run(format: str) -> None:
    one, two = write(format, G), write(format, F, G)
    for text in (f'A = """{one}"""\nB = """{two}"""\n', f"{one}\n{two}", f"{two}\n{'x ' * 3000}"):
        calls = ("save", {"text": text, "harbour": "Ness", "seats": 1}), G
        assert read(write(format, *calls), format, [F, *calls]) == (None, None, canonical(calls))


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
    short = "f", {"a": "x"}
    draft = write(format, *[short] * (1 if call_detector(format).channels else 2))
    reasoning = f"Try {draft} or not."
    text = write(format, F, reasoning=reasoning)
    assert read(text, format, [F, short]) == (reasoning, None, canonical([F]))


def a_call_in_reasoning_that_never_closes_is_real(format: str) -> None:
    channels = call_detector(format).channels
    text = "Hm." + (channels.start if channels else "") + write(format, F) + "\nDone."
    reasoning, content, calls = read(text, format, [F], "open")
    assert (reasoning, calls) == ("Hm.", canonical([F]))
    assert (content or "").endswith("Done.")


def a_call_in_code_is_quoted(format: str) -> None:
    sample = write(format, G, content="@").partition("@")[2].removeprefix(_after_content(format))
    fences = [f"{mark}xml\n{sample}\n{mark}" for mark in ("```", "~~~~")]
    for code in fences + [f"`{sample}`"] * ("\n" not in sample):
        content = f"Like so:\n\n{code}\n\nI have not run it."
        text = write(format, F, content=content)
        assert read(text, format, [F, G]) == (None, content, canonical([F])), code


def _after_content(format: str) -> str:
    """The markup that ends the content before a call."""
    detector = call_detector(format)
    if channels := detector.channels:
        return channels.close[0] + channels.start
    closer = detector.framing + detector.answer[0].close if detector.answer else ""
    return closer + detector.framing


def a_call_in_a_fence_that_never_closes_is_real(format: str) -> None:
    call = "save", {"text": "Run:\n```sh\nls\n```\nor\n```\npwd\n```\n"}
    text = write(format, call, content="So:\n```")
    assert read(text, format, [call]).calls == canonical([call])


def a_call_right_after_code_is_real(format: str) -> None:
    call = "save", {"text": "`a`"}
    for content in ("See:\n```\nls\n```", "See `ls`"):
        text = write(format, call, content=content) + "\n```\npwd\n```"
        assert read(text, format, [call]).calls == canonical([call]), content


def a_complete_call_needs_no_closer(format: str) -> None:
    text, detector = write(format, F), call_detector(format)
    closers = (*detector.call.closers, *detector.outer.closers)
    for closer in reversed([tags.close for tags in detector.answer[1:]]):
        text = text.removesuffix(closer)
    while text.rstrip().endswith(closers):
        text = text.rstrip().removesuffix(max(filter(text.rstrip().endswith, closers), key=len))
        assert read(text, format, [F]) == (None, None, canonical([F])), text


def the_last_brace_comes_with_the_end_of_the_call(format: str) -> None:
    stream, sent = toolgraft.stream(format, tools=tools_for(F, G), hold=0), {0: "", 1: ""}
    for events in [*map(stream.feed, write(format, F, G)), stream.finish()]:
        for event in events:
            if isinstance(event, CallArguments):
                sent[event.index] += event.text
                is_whole = sent[event.index].rstrip().endswith("}")
                assert is_whole == (CallEnd(event.index) in events)
    assert [json.loads(each) for each in sent.values()] == [F[1], G[1]]


def a_well_formed_call_is_not_marked_as_repaired(format: str) -> None:
    written: list[Call] = [F, LONG, ("count", {})]
    text = write(format, *written, content="So.")
    calls = toolgraft.parse(text, format, tools=tools_for(*written)).tool_calls
    assert [call.repaired for call in calls] == [False] * 3


def an_opening_that_prose_names_swallows_nothing(format: str) -> None:
    opening = write(format, G, content="@").partition("@")[2].partition("Saltmere")[0]
    opening = opening.removeprefix(_after_content(format))
    for content in (
        f"It writes {opening} first, then the value.",
        f"So:\n~~~\n{opening}\n~~~\nOk.",
    ):
        assert read(write(format, content=content), format, [G]) == (None, content, [])
        _, kept, calls = read(write(format, F, content=content), format, [F, G])
        assert calls in (canonical([F]), []), content
        assert content in (kept or "")
        assert calls or "north" in (kept or "")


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
    for cut in (text.index("a.py") + 2, text.index("🌊"), text.rindex("🌊")):
        message = toolgraft.parse(text[:cut], format, tools=tools, truncated=True)
        # A short list of Python calls completes as a whole.
        is_joined = "read_tide(harbour=" in text and cut < text.rindex("🌊")
        assert decoded(message) == (None, None, canonical([] if is_joined else [G]))
        assert "a." in (toolgraft.parse(text[:cut], format, tools=tools).content or "")

    for truncated in (False, True):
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
