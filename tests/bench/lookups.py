"""Times `which` and `compare`, and fails if the median of one is half a second or more.

Each time is that of the whole command, Python's start included.
"""

import subprocess
import sys
import time
from statistics import median

RUNS, LIMIT = 15, 0.5
COMMANDS = (
    "which moonshotai/Kimi-K2.5",
    "which Qwen/Qwen3-Coder-480B-A35B-Instruct --json",
    "compare sglang==0.5.9 sglang==0.5.10 --model moonshotai/Kimi-K2.5",
    "compare vllm==0.14.1 vllm==0.15.1",
    "compare vllm==0.13.0 vllm==0.35.0 --json",
)


def seconds(command):
    start = time.perf_counter()
    line = sys.executable, "-m", "toolgraft", *command.split(), "--offline"
    subprocess.run(line, check=True, capture_output=True)
    return time.perf_counter() - start


def main():
    rounds = [[seconds(command) for command in COMMANDS] for _ in range(RUNS)]
    by_command = dict(zip(COMMANDS, zip(*rounds, strict=True), strict=True))
    print(f"Seconds: median (slowest) of {RUNS} runs")
    for command, times in by_command.items():
        print(f"{median(times):.2f} ({max(times):.2f})  {command}")
    return int(max(map(median, by_command.values())) >= LIMIT)


if __name__ == "__main__":
    sys.exit(main())
