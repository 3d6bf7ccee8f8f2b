"""Times `backport` of real fixes to one mirrored release, and fails if one takes 5 s or more.

Each time is that of the whole command, with Python's start and the search for the fix's base.
Processor time, git's included, is shown too, since it depends less on the machine's load.
"""

import json
import os
import statistics
import subprocess
import sys
import time
from argparse import ArgumentParser
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[1] / "helpers"))

import real_fixes
from toolgraft_tools.releases import Mirror

LIMIT_SECONDS = 5
JOBS = {
    "split files": (real_fixes.NATIVE_IDS, "vllm==0.13.0", "carried"),
    "imports and an entry": (real_fixes.KIMI_REASONER, "vllm==0.13.0", "carried"),
    "another scope": (real_fixes.BILLING_HEADER, "vllm==0.13.0", "carried"),
    "a prerequisite": (real_fixes.OVERCUT_DETECTOR, "sglang==0.5.9", "refused"),
}


def timed(diff, target, status):
    with TemporaryDirectory() as folder:
        command = ["-m", "toolgraft", "backport", "-", "--to", target, "--out", folder, "--json"]
        start = time.perf_counter()
        result = subprocess.run(
            [sys.executable, *command], input=diff, capture_output=True, text=True, check=False
        )
        seconds = time.perf_counter() - start
    if not result.stdout or json.loads(result.stdout)["targets"][0]["status"] != status:
        sys.exit(f"The backport to {target} was not {status}:\n{result.stdout}{result.stderr}")
    return seconds


def processor_seconds():
    times = os.times()
    return times.children_user + times.children_system


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    mirror, slowest = Mirror(lambda line: print(line, file=sys.stderr)), 0
    print(f"Seconds: median (slowest) of {options.runs} runs")
    for name, (fix, target, status) in JOBS.items():
        diff = fix.diff(mirror)
        timed(diff, target, status)  # fills the mirror
        before = processor_seconds()
        times = [timed(diff, target, status) for _ in range(options.runs)]
        used = (processor_seconds() - before) / options.runs
        wall = f"{statistics.median(times):.2f} ({max(times):.2f})"
        print(f"{name:22}{target:15}{status:9}{wall}  processor {used:.2f}")
        slowest = max(slowest, statistics.median(times))
    return int(slowest >= LIMIT_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
