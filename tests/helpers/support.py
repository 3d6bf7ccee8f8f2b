"""Helpers that several test modules share."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import toolgraft
from toolgraft_tools.testing._wire import feed, summary

ROOT = Path(__file__).parents[2]
RELEASED_FILES = ROOT / "tests" / "released" / "files"
"""Files as toolgraft 0.1.0 wrote them. They never change."""

SECTION, SECTION_END = "<|tool_calls_section_begin|>", "<|tool_calls_section_end|>"
CALL, ARGUMENTS, CALL_END = (
    "<|tool_call_begin|>",
    "<|tool_call_argument_begin|>",
    "<|tool_call_end|>",
)


def tool(name, *parameters, required=()):
    schema = {"type": "object", "properties": {key: {} for key in parameters}}
    schema["required"] = list(required)
    return {"type": "function", "function": {"name": name, "parameters": schema}}


def kimi_call(call_id, arguments="{}"):
    return f"{CALL}{call_id}{ARGUMENTS}{arguments}{CALL_END}"


def kimi_calls(*calls):
    body = (kimi_call(f"functions.{name}:{n}", text) for n, (name, text) in enumerate(calls))
    return SECTION + "".join(body) + SECTION_END


def hermes_call(name, arguments="{}"):
    return f'<tool_call>\n{{"name": {json.dumps(name)}, "arguments": {arguments}}}\n</tool_call>'


def hermes_calls(*calls):
    return "\n".join(hermes_call(*call) for call in calls)


WRITERS = {"kimi_k2": kimi_calls, "hermes": hermes_calls}


def parsed(text, format, **options):
    """The summary of `parse`, once a stream of single characters has given the same."""
    whole = summary(toolgraft.parse(text, format, **options))
    events = feed(toolgraft.stream(format, hold="whole", **options), text)
    assert summary(toolgraft.Message.from_events(events)) == whole
    return whole


def cli(*arguments, stdin=b"", cwd=None, program=(sys.executable, "-m", "toolgraft"), **variables):
    result = subprocess.run(
        [*program, *map(str, arguments)],
        input=stdin,
        capture_output=True,
        cwd=cwd,
        env={**os.environ, **{name: str(value) for name, value in variables.items()}},
        check=False,
    )
    result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
    return result


def assert_refused(result, *words):
    """Exit status 2, and one sentence that has these words."""
    assert result.returncode == 2, result.stderr
    assert "Traceback" not in result.stderr
    (sentence,) = [line for line in result.stderr.splitlines() if line.startswith("toolgraft: ")]
    for word in words:
        assert str(word) in sentence
    return sentence


def install_plugin(folder, name, source):
    """Make a toolgraft plugin that is installed wherever `folder` is on the path."""
    (folder / f"{name}.py").write_text(source)
    metadata = folder / f"{name}-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text(f"[toolgraft]\n{name} = {name}\n")


def processes_in(folder):
    """The ids of live processes whose working folder is inside `folder`."""
    found = []
    for link in Path("/proc").glob("[0-9]*/cwd"):
        try:
            if str(link.readlink()).startswith(str(folder)):
                found.append(int(link.parent.name))
        except OSError:  # it has ended, or is another user's
            continue
    return found


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.05)
