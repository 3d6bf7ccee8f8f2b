"""A correct answer is unchanged, even if it mentions markers. A misparsed one is repaired."""

import json
from functools import cache

import pytest

import toolgraft
from support import hermes_call, tool
from toolgraft._registry import installed
from toolgraft_tools.repair.reparse import Reparser
from toolgraft_tools.repair.turn import Context, Turn

FORMATS = [format.name for format in installed().formats]
CALL = hermes_call("f", '{"a": "b"}')

NAMED = [
    "The @ marker comes first, you see.",
    "It ends with @",
    "It ends with @.",
    "Which one? @",
    "@",
    "@ is a marker.",
    "@, a marker, comes first.",
    "@-Tag heißt es.",
    "@ Token heißt es.",
    "@是一个标记。",
    "模型输出以@结尾\uff0c后面才是答案。",
    "很简单。@ 表示结束。",
    "有两个标记。\n@表示结束。",
    "标记是\uff1a@",
    "「@」の後ろが回答です。",
    "모델은 @로 끝납니다. @ 태그입니다.",
    "Das @-Tag beendet das Denken, bzw. das @ Token, z. B. @ Tags.",
    "Метка @ завершает мысль.",
    "ينتهي التفكير عند @ ثم يأتي الجواب.",
    "แท็ก@คือจุดสิ้นสุด",
    "It is simple. @ ends it.",
    "The tag is **@**, or *@*, or _@_, or ~~@~~.",
    "**@** Ends it.",
    "## @\nIt ends the reasoning.",
    "1. @ Ends it\n2. Done.",
    "- @\n- Others",
    "The tag is:\n@\nSplit on it.",
    "The tag is:\n\n@\n\nSplit on it.",
    "The tag\n@\nends it.",
    "| Token | Id |\n|---|---|\n| @ | 151668 |\n",
    "Token | Id\n---|---\n@ | 151668\n",
    "Use <code>@</code> as a stop string.",
    "See [@](https://example.org).",
    "Run: sed 's|.*@||' out.txt",
    "Run: sed s/.*@// out.txt | grep -v @",
    'answer = text.split("@\\n")[-1]',
    "pattern = r'(.*?)@(.*)'",
    "The pattern is .*?@\\s* and no more.",
    "The pattern is ^.*@\\n\\n",
    "📌 @ Ends it.",
    "It is reasoning...@answer in short.",
    "```\na\n```\nthen\n````\n```\n@\n```\n````\nok",
]
SHOWN = [
    "```\n@\n```",
    "See.\n\n```xml\n@\n```\n\nParse it.",
    "See.\r\n\r\n```xml\r\n@\r\n```\r\n",
    "See. ```text\n@\n```",
    "See.\n~~~\n@\n~~~\n",
    "See.\n````md\n```\nx.\n```\n@\n````",
    "See.\n```md\n```py\nx.\n```\n@\n```",
    "See.\n```\nNo end.\n@",
    "See.\n<pre>\n@\n</pre>",
    "See.\n<!--\nNote.\n@\n-->",
    'sample = """\nNote.\n@\n"""',
    "cat <<'EOF'\nNote.\n@\nEOF",
]
SHOWN_ON_EACH_LINE = ["    ", "\t", "> ", "> > "]
SHOWN_IN_A_LINE = ["`@`", "``@``", "```@```", "'@'", "“@”", "「@」", "**@**", "<b>@</b>"]


@cache
def reparser_of(format):
    return Reparser(installed().format(format))


def reparse(text, format="hermes", tools=(), truncated=False):
    return reparser_of(format).reparse(Turn("", text), Context(tools, 0, truncated))


def changed(texts, format):
    return [
        (text, found)
        for text in texts
        for tools, truncated in (((), False), ([tool("f")], text[:3] in ("See", "The", "You")))
        if (found := reparse(text, format, tools, truncated)) != ("", text, ())
    ]


def outputs(name):
    """What a model of this format may write: whole, with no opener, and unfinished."""
    format = installed().format(name)
    calls = [toolgraft.ToolCall("", "f", '{"a": "some words"}')] if format.tool_calls else []
    if format.reasoning:
        for thinking in ("auto", "open"):
            yield toolgraft.render(toolgraft.Message("Hm.", "Four."), name, thinking=thinking)
    if calls:
        text = toolgraft.render(toolgraft.Message(None, "Look.", calls), name)
        yield from (text, text[: text.index(" words")])


@pytest.mark.parametrize("name", FORMATS)
def test_a_mentioned_marker_stays(name):
    format = installed().format(name)
    markers = {m for each in (format.reasoning, format.tool_calls) if each for m in each.markers}
    texts = [
        # With its line break, a tag that begins the text is just what the model writes.
        text.replace("@", marker.rstrip("\n") if text[0] == "@" else marker)
        for text in NAMED
        for marker in markers
    ]
    assert changed(texts, name) == []


@pytest.mark.parametrize("name", FORMATS)
def test_a_quoted_output_stays(name):
    texts = []
    for output in outputs(name):
        texts += (text.replace("@", output) for text in SHOWN)
        texts += (
            "See.\n\n" + lead + output.replace("\n", "\n" + lead) for lead in SHOWN_ON_EACH_LINE
        )
        line = output.strip().replace("\n", "").replace("'", '"').replace("`", "")
        texts += ("See. " + text.replace("@", line) for text in SHOWN_IN_A_LINE)
    assert changed(texts, name) == []


@pytest.mark.parametrize(
    "text",
    [
        "<think> and </think> are the tags.",
        "<think>...</think> wraps the reasoning.",
        "<think></think> Tags umschließen das Denken.",
        "<think>和</think>是两个标记。",
        "<think>タグで始まり</think>タグで終わります。",
        "用 <think> 开始。</think>表示结束。",
        "## Closing tag\n</think>\n\nIt ends the reasoning.",
        "<think>your reasoning</think> is the format.",
        "It looks like this:\n<think>\nHm.\n</think>\n\nFour.",
        "It is <think> Hm. </think> Four.",
        "Your log has:\nhmm\n</think>\nok",
        'Try x = "Hm.</think>Four." first.',
        "Both come (as in Hm.</think>Four.) at once.",
        'Output: "Hm.\n</think>\n\nFour."\nSo split it.',
        "*Hm.</think>Four.* is a sample.",
        "1. See:\n   " + CALL.replace("\n", "\n   "),
        f"Here is one.\n\n{CALL}\n\nThe parser reads it.",
        f"A call is written as {CALL}",
        f"A call such as {CALL} is parsed.",
        f"{CALL} is a call.",
        f"A call looks like this:\n{CALL}\nParse it.",
        f"First:\n{CALL}\nSecond.\n{CALL}",
        f"Your log stops at:\n{CALL[:-16]}\n\nso raise the limit.",
    ],
)
def test_a_sample_in_prose_stays(text):
    assert changed([text], "hermes") == []


@pytest.mark.parametrize(
    "text", [f"Let me check:\n\n{CALL}", f"Checking\n{CALL}", f"Wait.\n{CALL}\nOne moment."]
)
def test_a_call_that_could_be_a_sample_must_name_an_offered_tool(text):
    found = [len(reparse(text, tools=tools).calls) for tools in ([], [tool("g")], [tool("f")])]
    assert found == [0, 0, 1]


@pytest.mark.parametrize("name", FORMATS)
def test_an_unfinished_call_is_dropped_only_if_truncated(name):
    if installed().format(name).tool_calls:
        *_, whole, cut = outputs(name)
        for end in range(len(cut) - 6, len(cut) + 1):
            found = reparse(whole[:end], name, [tool("f")])
            assert "Look." in found.content
            assert found.content.endswith(whole[max(end - 20, whole.index("Look.")) : end])
            assert not found.calls
        assert reparse(cut, name, [tool("f")], truncated=True) == ("", "Look.", ())


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize(
    ("reasoning", "content"),
    [
        ("用户想要一个总和。", "答案是四。"),
        ("Пользователь хочет сумму.", "Четыре."),
        ("Try:\n```py\nprint(2 + 2)\n```", "```\n4\n```"),
        ("It's (roughly) \"four\", isn't it?", "**Four**, it's said."),
        ("Plan:\n1. Add.\n    * Then check.", "# Four."),
        ("Use a <div> here.", "<div>4</div> Done."),
        ("Let me think...", "Four."),
        ("They want JSON.", '{"sum": 4}\nDone.'),
    ],
)
def test_a_raw_output_is_repaired(name, reasoning, content):
    format = installed().format(name)
    calls = [toolgraft.ToolCall("", "f", '{"a": "```"}')] if format.tool_calls else []
    reasoning = reasoning if format.reasoning else ""
    has_phrases = name == "granite"
    if content.endswith("```") and (has_phrases or name == "phi4_mini_json"):
        pytest.skip("a marker that is a word would be the fence's language")
    for thinking in ("auto", "open") if reasoning and not has_phrases else ("auto",):
        text = toolgraft.render(
            toolgraft.Message(reasoning, content, calls), name, thinking=thinking
        )
        found = reparse(text, name, [tool("f")])
        assert (*found[:2], len(found.calls)) == (reasoning, content, len(calls)), text


@pytest.mark.parametrize(
    ("name", "text", "content", "calls"),
    [
        ("functionary_v32", "all\n答案是四。", "答案是四。", 0),
        ("functionary_v32", "all\nof them", "all\nof them", 0),
        ("functionary_v32", 'all\nlet me see.>>>f\n{"a": "b"}', "let me see.", 1),
        ("llm_jp", "<|channel|> final<|message|> Four.", "Four.", 0),
        ("llm_jp", "<|channel|> final<|message|> four", "four", 0),
    ],
)
def test_a_marker_may_end_in_whitespace(name, text, content, calls):
    found = reparse(text, name, [tool("f")])
    assert (found.content, len(found.calls)) == (content, calls)


def test_a_repair_keeps_what_the_answer_shows():
    answer = f"Split on `</think>`, as in\n```\n{CALL}\n{CALL[:-16]}\n```\nI will try."
    found = reparse(f"Of </think> tags.\n</think>\n\n{answer}\n{CALL}")
    assert (*found[:2], len(found.calls)) == ("Of </think> tags.", answer, 1)


def test_a_value_may_hold_many_openers():
    arguments = json.dumps({"a": "<tool_call>x" * 500})
    (call,) = reparse("Saving.\n" + hermes_call("f", arguments)).calls
    assert call.arguments == arguments
