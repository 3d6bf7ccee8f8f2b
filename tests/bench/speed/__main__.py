"""What parsing costs: the core alone, inside each engine beside its stock parsers, and over HTTP.

python tests/bench/speed [--release ENGINE==VERSION]... [--keep DIR] [--write-docs]
python tests/bench/speed --profile FORMAT
"""

import argparse
import json
import os
import re
import sys
from pathlib import Path

import core
import environments
import latency
import report
import workloads

from toolgraft._registry import installed
from toolgraft_tools.compat.environment import ensure_environment

RELEASES = ["vllm==0.13.0", "vllm==0.35.0", "sglang==0.5.9", "sglang==1.0.1"]
DOCS = Path(__file__).parents[3] / "docs"


def say(progress):
    print(progress, file=sys.stderr, flush=True)


def kept(folder, name, measure, subject):
    path = folder and folder / f"{name}.json"
    if path and path.exists():
        return json.loads(path.read_text())
    say(f"measuring {name}")
    before = sum(os.times()[:4])
    result = measure(subject)
    say(f"  {sum(os.times()[:4]) - before:.0f} s of CPU, at a load of {os.getloadavg()[0]:.1f}")
    if path:
        folder.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(result))
    return result


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--release", action="append")
    parser.add_argument("--keep", type=Path, help="a folder for results, to resume from")
    parser.add_argument("--write-docs", action="store_true")
    parser.add_argument("--profile", choices=workloads.FORMATS, help="only show one small call")
    options = parser.parse_args()
    if options.profile:
        for delta, microseconds in core.profile(options.profile):
            print(f"{microseconds:5.1f} µs  {delta!r}")
        return

    alone = {f: kept(options.keep, f"core-{f}", core.measure, f) for f in workloads.FORMATS}
    parts = {
        "parsers": environments.parsers,
        "entry_point": environments.entry_point_milliseconds,
        "latency": latency.measure,
    }
    releases = {}
    for name in options.release or RELEASES:
        environment = ensure_environment(installed().release(name), say)
        releases[name] = {
            part: kept(options.keep, f"{part}-{environment.folder.name}", measure, environment)
            for part, measure in parts.items()
        }
        wrong = [row for row in releases[name]["parsers"] if not row["toolgraft"]["right"]]
        assert not wrong, f"toolgraft did not give the input back: {wrong}"

    print(figures := report.markdown(alone, releases))
    if options.write_docs:
        page = DOCS / "speed.md"
        between = r"(?s)(?<=<!-- figures -->\n).*(?=\n<!-- end -->)"
        page.write_text(re.sub(between, lambda _: figures, page.read_text()))
        report.plot(releases, DOCS / "speed.svg")


main()
