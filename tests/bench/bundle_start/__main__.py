"""What a read-only bundle adds to the start of a real server. It fails at 0.5 s or more.

Whole starts vary by more than that, so a probe in each of the server's processes times toolgraft's
part. The launcher's children start side by side, so at most the two slowest processes add up.
"""

import statistics
import sys
import time
from argparse import ArgumentParser
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[2] / "helpers"))

from bundle_support import add_scripted_generator, make_bundle, without_overlay
from engine_support import VOCABULARY
from toolgraft._registry import installed
from toolgraft_tools.compat.compare import grafted_setup
from toolgraft_tools.compat.environment import ensure_environment
from toolgraft_tools.compat.server import serving

LIMIT_SECONDS = 0.5
RELEASES = ["vllm==0.13.0", "vllm==0.35.0", "sglang==0.5.9", "sglang==1.0.1"]


def start(environment):
    """The seconds of the whole start, and toolgraft's in each process."""
    with TemporaryDirectory() as scratch, TemporaryDirectory() as times:
        bundle = make_bundle(Path(scratch))
        add_scripted_generator(bundle, environment.release.engine)
        setup = replace(
            grafted_setup(environment.release, "kimi_k2", patches=[]),
            label="bundle-start",
            python_path=[bundle, Path(__file__).parent / "probe"],
            variables={"BUNDLE_TIMES": times, "PYTHONDONTWRITEBYTECODE": "1"},  # as if read-only
        )
        began = time.perf_counter()
        with without_overlay(), serving(environment, VOCABULARY, setup):
            whole = time.perf_counter() - began
            return whole, [float(file.read_text()) for file in Path(times).iterdir()]


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("releases", nargs="*", default=RELEASES)
    parser.add_argument("--runs", type=int, default=3)
    options, slowest = parser.parse_args(), 0
    for release in map(installed().release, options.releases):
        environment = ensure_environment(release, lambda line: print(line, file=sys.stderr))
        wholes, parts = zip(*(start(environment) for _ in range(options.runs)), strict=True)
        added = statistics.median(sum(sorted(each)[-2:]) for each in parts)
        each = ", ".join(f"{seconds:.2f}" for seconds in sorted(parts[-1], reverse=True))
        print(f"{release}: {added:.2f} s of {statistics.median(wholes):.0f} s (by process: {each})")
        slowest = max(slowest, added)
    sys.exit(slowest >= LIMIT_SECONDS)


main()
