"""Times the `patch` commands on real releases, and fails if applying takes 2 s or more.

Each time is that of the whole command, Python's start included, with every shipped patch that fits.
"""

import json
import statistics
import subprocess
import sys
import time
from argparse import ArgumentParser
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[1] / "helpers"))

from patch_support import commit_release, record_installation
from toolgraft._registry import installed
from toolgraft_tools.releases import Mirror

LIMIT_SECONDS = 2


def timed(command, folder):
    start = time.perf_counter()
    arguments = ["-m", "toolgraft", "patch", command, "--target", folder, "--json"]
    result = subprocess.run([sys.executable, *arguments], capture_output=True, check=True)
    seconds = time.perf_counter() - start
    (target,) = json.loads(result.stdout)["targets"]
    if command != "status" and not any(patch["changed"] for patch in target["patches"]):
        sys.exit(f"`patch {command}` changed nothing; choose a release that has patches.")
    return seconds


def measure(snapshot, kind, runs):
    with TemporaryDirectory() as folder:
        root = snapshot.export(Path(folder))
        if kind == "installed":
            record_installation(root, snapshot.release)
        else:
            commit_release(folder, f"v{snapshot.release.version}")
        times = defaultdict(list)
        for command in ["apply", "status", "revert"] * runs:
            times[command].append(timed(command, folder))
    return times


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("releases", nargs="*", default=["vllm==0.13.0", "sglang==0.5.9"])
    parser.add_argument("--runs", type=int, default=7)
    options = parser.parse_args()
    mirror, slowest = Mirror(lambda line: print(line, file=sys.stderr)), 0
    print(f"Seconds: median (slowest) of {options.runs} runs")
    for snapshot in mirror.open_all(map(installed().release, options.releases)):
        for kind in ("installed", "checkout"):
            times = measure(snapshot, kind, options.runs)
            cells = (
                f"{name} {statistics.median(t):.2f} ({max(t):.2f})" for name, t in times.items()
            )
            print(f"{snapshot.release!s:15} {kind:10}", *cells, sep="  ")
            slowest = max(slowest, statistics.median(times["apply"]))
    return int(slowest >= LIMIT_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
