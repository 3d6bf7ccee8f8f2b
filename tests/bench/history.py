"""What fixing a history costs, and what counting adds to a delta.

python tests/bench/history.py
"""

import inspect
import json
import time

from toolgraft._registry import installed
from toolgraft.adapter import SafeStream, ServedStream
from toolgraft.adapter._history import Template, fix_history, probes

KIMI = installed().tool_calls["kimi_k2"]
CODE = inspect.getsource(inspect)[:2400]


def history(turns):
    """Half of the text is in arguments, which must be parsed, and half is in results."""
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Go."}]
    for number in range(turns):
        function = {"name": "write", "arguments": json.dumps({"path": "a.py", "text": CODE})}
        call = {"id": f"functions.write:{number}", "type": "function", "function": function}
        messages.append({"role": "assistant", "reasoning_content": "Next.", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": CODE})
    return messages


def best_seconds(*actions):
    """The actions take turns, so that they run under the same load."""
    best = [float("inf")] * len(actions)
    for _ in range(30):
        for number, action in enumerate(actions):
            start = time.thread_time()
            action()
            best[number] = min(best[number], time.thread_time() - start)
    return best


def fixing(turns):
    messages, template = history(turns), Template(dict.fromkeys(probes(KIMI.ids), "Zqprobe7"))
    body = json.dumps(messages)
    assert fix_history(messages, template, KIMI.ids)[1] == set()
    ours, peer = best_seconds(
        lambda: fix_history(messages, template, KIMI.ids), lambda: json.loads(body)
    )
    print(f"| {turns:,} | {len(body) / 1e6:.1f} MB | {ours * 1e3:.1f} ms | {peer * 1e3:.1f} ms |")


def streaming(stream_class, deltas, **options):
    stream = stream_class(None, KIMI, **options)
    for delta in deltas:
        stream.feed(delta)
    stream.finish()


def main():
    print("| Turns | Size | Fixing | Parsing the request's JSON |\n|---|---|---|---|")
    for turns in (200, 2000):
        fixing(turns)
    text = "<|tool_call_begin|>functions.write:0<|tool_call_argument_begin|>"
    text += json.dumps({"text": CODE * 16}) + "<|tool_call_end|>"
    deltas = [text[at : at + 4] for at in range(0, len(text), 4)]
    plain, counted = best_seconds(
        lambda: streaming(SafeStream, deltas, invalid_calls="call"),
        lambda: streaming(ServedStream, deltas),
    )
    each = 1e6 / len(deltas)
    print(f"\nA delta costs {counted * each:.2f} µs with counters, and {plain * each:.2f} without.")


main()
