"""Times `toolgraft repair` on generated responses, and fails if it is slow or its memory grows.

Each figure is that of the whole command, Python's start included. A response is a Kimi K2.5 chat
completion with 1 to 4 KB of reasoning, and then 0.2 to 2 KB of answer or, in one of four, a call.
"""

import json
import os
import random
import subprocess
import sys
import time
from argparse import ArgumentParser
from pathlib import Path
from tempfile import TemporaryDirectory

import toolgraft

LEAST_MB_A_SECOND = 20
MOST_GROWTH_MB = 10
SMALL_MB = 20
TYPICAL_SHARE = 0.5
"""Of records that need repair."""
DISTINCT_RECORDS = 1000
WORDS = (
    *("the", "user", "wants", "a", "function", "that", "returns", "so", "I", "should", "check"),
    *("first,", "then", "result.", "value", "if", "x < 3", '"quoted"', "`code`", "done.\n\n", "é"),
)


def prose(rng, least, most):
    return " ".join(rng.choices(WORDS, k=rng.randint(least, most) // 6))


def record(rng, number, is_misparsed):
    reasoning, content, calls = prose(rng, 1000, 4000) + ".", "So " + prose(rng, 200, 2000), []
    if rng.random() < 0.25:
        arguments = json.dumps({"query": prose(rng, 20, 400), "limit": 5})
        content, calls = None, [toolgraft.ToolCall("functions.search:0", "search", arguments)]
    correct = toolgraft.Message(reasoning, content, calls)
    raw = toolgraft.Message(content=toolgraft.render(correct, "kimi_k2", thinking="open"))
    choice = {
        "index": 0,
        "message": (raw if is_misparsed else correct).to_openai(),
        "logprobs": None,
        "finish_reason": "tool_calls" if calls and not is_misparsed else "stop",
    }
    return {
        "id": f"chatcmpl-{number:032x}",
        "object": "chat.completion",
        "created": 1_770_000_000 + number,
        "model": "moonshotai/Kimi-K2.5",
        "choices": [choice],
        "usage": {"prompt_tokens": 200, "completion_tokens": 900, "total_tokens": 1100},
    }


def write_file(path, megabytes, misparsed_share):
    """Returns how many of its records are misparsed."""
    rng, misparsed = random.Random(0), round(DISTINCT_RECORDS * misparsed_share)
    lines = [json.dumps(record(rng, n, n < misparsed)) + "\n" for n in range(DISTINCT_RECORDS)]
    rng.shuffle(lines)
    block = "".join(lines).encode()
    blocks = -(-megabytes * 10**6 // len(block))
    with path.open("wb") as file:
        file.writelines([block] * blocks)
    return misparsed * blocks


def measure(megabytes, misparsed_share):
    """MB a second of CPU time, and the peak memory in MB."""
    with TemporaryDirectory() as folder:
        source, output = Path(folder, "in.jsonl"), Path(folder, "out.jsonl")
        misparsed, size = (
            write_file(source, megabytes, misparsed_share),
            source.stat().st_size / 1e6,
        )
        command = ["-m", "toolgraft", "repair", source, "-o", output, "--format", "kimi_k2"]
        start = time.perf_counter()
        with subprocess.Popen([sys.executable, *command, "--json"], stdout=subprocess.PIPE) as run:
            printed = run.stdout.read()
            usage = os.wait4(run.pid, 0)[2]
        wall = time.perf_counter() - start
    summary = json.loads(printed)
    if (summary["records_mended"], summary["still_marked"]["count"]) != (misparsed, 0):
        sys.exit(f"{misparsed} records were misparsed, but the summary is {summary}.")
    speed, memory = size / (usage.ru_utime + usage.ru_stime), usage.ru_maxrss / 1000
    print(
        f"{size:6.0f} MB  {summary['records']:7} records  {misparsed_share:4.0%} misparsed  "
        f"{speed:5.1f} MB/s of CPU  {size / wall:5.1f} by the clock  {memory:4.0f} MB of memory",
        flush=True,
    )
    return speed, memory


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1000)
    megabytes = parser.parse_args().megabytes
    measure(SMALL_MB, 0)
    _, small_memory = measure(SMALL_MB, 1)
    speed, memory = measure(megabytes, TYPICAL_SHARE)
    measure(min(megabytes, 10 * SMALL_MB), 1)
    return int(speed < LEAST_MB_A_SECOND or memory > small_memory + MOST_GROWTH_MB)


if __name__ == "__main__":
    sys.exit(main())
