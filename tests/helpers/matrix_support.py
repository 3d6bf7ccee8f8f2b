"""A made-up engine with a survey and scores, whose correct answers the tests can spell out.

| Release  | Lists ToyForCausalLM | Stock parsers | Stock  | toolgraft                  |
|----------|----------------------|---------------|--------|----------------------------|
| 0.9      | no                   | none          |        | does not graft             |
| 1.0      | yes                  | none          |        | does not graft             |
| 1.1      | yes                  | the alias     |        |                            |
| 2.0      | yes                  | both          |        |                            |
| 2.0.1    | yes                  | both          | 2/20   | 20/20                      |
| 2.1      | yes                  | both          | 3/20   | 20/20, with older code     |
| 3.0      | yes                  | both          | could not be run                    |
| 3.1      | yes                  | both          | 18/20  | 20/20                      |
"""

import json
import signal
import sys
from dataclasses import replace
from subprocess import CompletedProcess

import pytest
from packaging.version import Version

from toolgraft._patches.known import known_patches
from toolgraft._registry import Claims, installed
from toolgraft.catalog import Declared, Engine, Facts, Model, ModelFamily, ParserNames, Release
from toolgraft_tools.cli import main
from toolgraft_tools.matrix import score_files, survey
from toolgraft_tools.matrix.digests import cases_digest, side_digest
from toolgraft_tools.matrix.score import STOCK_SIDES, Difference, Failure, Score
from toolgraft_tools.matrix.score_files import Key, Measurement

MODES = ("unstreamed", "step-1")
MARKUP = "</script><!--<img src=x onerror=\"document.title='run'\"><b>$style</b>"
STOCK = ParserNames(tool="toy_calls", reasoning="toy_think")
GRAFTED = ParserNames(tool="graft_kimi_k2", reasoning="graft_kimi_k2")


def difference(field, expected, actual):
    return Difference(field, json.dumps(expected), json.dumps(actual))


UNCLOSED = Failure(
    "no-closer",
    MODES,
    (difference("calls", ["f"], []), difference("reasoning", "Hm.", "Hm.<|tool_call_begin|>f")),
)
LEAK = Failure("leak", ("step-1",), (difference("content", "Hi", f"Hi{MARKUP}"),))
EXTERNAL = Failure("suite/one", MODES, (Difference("calls[0].arguments"),))


def record(
    engine,
    version,
    side,
    passed,
    *failures,
    names=None,
    refused=None,
    code=None,
    stamps=None,
    family="Toy",
    **more,
):
    """Unless `failures` account for all 20 cases, others that fail in every mode are added."""
    release = Release(engine, Version(version))
    names = names or (STOCK if side in STOCK_SIDES else GRAFTED)
    missing = 0 if refused else 20 - passed - len({each.case for each in failures})
    failures += tuple(replace(EXTERNAL, case=f"suite/more-{n}") for n in range(missing))
    score = Score(names.tool, names.reasoning, passed, 20, failures, refused, **more)
    code = code or side_digest(release, side, "kimi_k2")
    digest = cases_digest(stamps) if stamps else "cases"
    measurement = Measurement(score, digest, code, stamps or {})
    score_files.record(engine, "kimi_k2", {Key(release.version, side, family): measurement})


def toy_engine(monkeypatch, folder):
    """Install it, with its families, in place of the real ones."""
    launcher = installed().engines["vllm"].facts.launcher
    facts = Facts(
        folder=folder,
        declared=None,
        launcher=launcher,
        adapter=folder,
        grafts_from="1.1",
        test_bed=(folder / "scripted",),
        eras=("<3", ">=3"),
        frontend=replace(installed().engines["vllm"].facts.frontend, name="Go", oldest="3"),
    )
    engine = Engine(name="toy", tested=("3.1",), facts=facts)
    tables = {"0.9": _declared("", "", ""), "1.0": _declared("ToyForCausalLM", "", "")}
    tables["1.1"] = _declared("ToyForCausalLM", "toy_old", "")
    both = _declared("ToyForCausalLM", "toy_calls toy_old other", "toy_think")
    tables |= dict.fromkeys(["2.0", "2.0.1", "2.1", "3.0", "3.1"], both)
    survey.save(facts, {Version(version): each for version, each in tables.items()})

    patches = folder / "patches"
    patches.mkdir()
    (patches / "fix.patch").write_text(_PATCH)
    families = [
        _family("Toy", STOCK, "acme/Toy-7B", "acme/Toy-70B", alias=ParserNames(tool="toy_old")),
        _family("Other", ParserNames(tool="other", reasoning="toy_think"), "beta/Other-1B"),
    ]
    for table, items in [
        ("engines", {"toy": engine}),
        ("models", {family.name: family for family in families}),
        ("patch_dirs", {str(patches): patches}),
    ]:
        claims = Claims(getattr(installed(), table).kind)
        for name, item in items.items():
            claims.claim(name, item, "toy")
        monkeypatch.setattr(installed(), table, claims)
    monkeypatch.setattr("toolgraft_tools.matrix.digests._patches", known_patches)

    record(engine, "2.0.1", "stock", 2, UNCLOSED, LEAK, EXTERNAL)
    record(engine, "2.1", "stock", 3, LEAK, EXTERNAL)
    record(engine, "3.1", "stock", 18, LEAK, EXTERNAL)
    for version, code in [("2.0.1", None), ("2.1", "older"), ("3.1", None)]:
        for family in "Toy", "Other":
            record(engine, version, "toolgraft", 20, code=code, family=family)
    score_files.record_problem(Release(engine, Version("3.0")), "Its wheel needs a GPU.")
    return engine


def _declared(*tables):
    architectures, tools, reasonings = (frozenset(each.split()) for each in tables)
    return Declared(architectures=architectures, tool_parsers=tools, reasoning_parsers=reasonings)


def _family(name, builtin, *ids, alias=None):
    flags = {"toy": ("--config", '{"a": 1}')}
    return ModelFamily(
        name=name,
        ids=(f"{name}-",),
        format="kimi_k2",
        architectures=("ToyForCausalLM",),
        thinking="open",
        builtin={"toy": builtin},
        aliases={"toy": alias} if alias else {},
        models=tuple(Model(each, "ToyForCausalLM", flags) for each in ids),
    )


def run_cli(monkeypatch, capsys, *arguments):
    monkeypatch.setattr(sys, "argv", ["toolgraft", *map(str, arguments)])
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    with pytest.raises(SystemExit) as end:
        main()
    return CompletedProcess(arguments, end.value.code, *capsys.readouterr())


_PATCH = """\
format = 1
name = "fix"
engine = "toy"
purpose = "Fix the serving code"
versions = ">=1.1,<3"

diff --git a/toy/a.py b/toy/a.py
--- a/toy/a.py
+++ b/toy/a.py
@@ -1 +1 @@
-a = 1
+a = 2
"""
