"""Runs the agent loops, and writes the tables of docs/agents.md: python docs/agents_table.py"""

import re
import sys
from collections import defaultdict
from importlib.metadata import version
from pathlib import Path

import pytest

from reference_pages import table

PAGE = Path(__file__).with_name("agents.md")
TESTS = PAGE.parents[1] / "tests/plugins/engines/test_agents.py"
PACKAGES = "openai anthropic pydantic-ai-slim langchain langchain-openai openai-agents"
TITLES = {
    "hermes": "JSON calls: `hermes`, with Qwen3's template",
    "qwen3_xml": "XML calls: `qwen3_xml`, with Qwen3.6's template",
}
LETTERS = dict(
    zip(["vllm==0.13.0", "vllm==0.35.0", "sglang==0.5.9", "sglang==1.0.1"], "abcd", strict=True)
)


class Recorder:
    def __init__(self):
        self.records = []

    def pytest_runtest_logreport(self, report):
        if report.when == "call":
            self.records += [value for name, value in report.user_properties if name == "outcomes"]


def cell(records, side, fault):
    """The outcome or, if the releases differ, each outcome with its releases."""
    letters = defaultdict(str)
    for record in sorted(records, key=lambda record: LETTERS[record["release"]]):
        outcome = record[side][fault].replace("runs it", "**runs it**")
        letters[outcome] += LETTERS[record["release"]]
    if len(letters) == 1:
        return next(iter(letters))
    return ", ".join(f"{outcome}<sup>{each}</sup>" for outcome, each in letters.items())


def tables(records):
    versions = ", ".join(f"{name} {version(name)}" for name in PACKAGES.split())
    releases = ", ".join(f"`{name}` (<sup>{letter}</sup>)" for name, letter in LETTERS.items())
    parts = [f"The releases are {releases}. The clients are {versions}."]
    faults = list(records[0]["stock"])
    header = ["Client", *(fault.capitalize().replace("ed-", "ed, ") for fault in faults)]
    for format, title in TITLES.items():
        by_client = defaultdict(list)
        for record in (each for each in records if each["format"] == format):
            by_client[record["client"] + ", streaming" * record["streams"]].append(record)
        rows = [
            [name, *(f"{cell(each, 'stock', f)} → {cell(each, 'toolgraft', f)}" for f in faults)]
            for name, each in sorted(by_client.items(), key=lambda item: item[0].lower())
        ]
        parts += f"### {title}", table(header, rows)
    return "\n\n".join(parts)


def write(records):
    before, _, after = re.split(
        r"(?s)(?<=<!-- outcomes -->)(.*)(?=<!-- end -->)", PAGE.read_text("utf-8")
    )
    PAGE.write_text(f"{before}\n{tables(records)}\n{after}", encoding="utf-8")


if __name__ == "__main__":
    recorder = Recorder()
    if status := pytest.main(["-m", "slow", str(TESTS)], plugins=[recorder]):
        sys.exit(status)
    write(recorder.records)
