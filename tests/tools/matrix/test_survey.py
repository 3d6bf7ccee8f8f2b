"""Reading releases' tables, the file that keeps them, and `toolgraft survey`."""

import json
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest
from packaging.version import Version

from patch_support import run_in_process, use_folder_as_index, write_wheel
from support import assert_refused
from toolgraft import ToolgraftError
from toolgraft._registry import installed
from toolgraft.catalog import Declared, scan, table_keys
from toolgraft_sglang import SGLANG
from toolgraft_tools.matrix.survey import save, surveyed
from toolgraft_vllm import VLLM


class Files:
    def __init__(self, files, prefix=""):
        self.blobs = {prefix + path: text for path, text in files.items()}

    def read_many(self, paths):
        return {path: self.blobs[path].encode() for path in paths}

    def containing(self, texts):
        return [path for path, content in self.blobs.items() if any(t in content for t in texts)]


def names(architectures, tools, reasoning):
    return Declared(
        architectures=frozenset(architectures.split()),
        tool_parsers=frozenset(tools.split()),
        reasoning_parsers=frozenset(reasoning.split()),
    )


@pytest.mark.parametrize(
    "source",
    [
        "T = {'a': 1, 'b': f()}",
        "class C:\n    T: dict = {'a': 1, 'b': 2}\n    def f():\n        T = {'c': 3}",
        "A = {'a': 1}\nGONE = {'c': 1}\nT = {**A, 'b': 2}",
        "A = {'a': 1}\nT = A | {'b': 2}",
        "T = {'a': 1}\nif x:\n    T['b'] = 2",
        "T = {'a': 1}\nT.update({'b': 2})",
        "T = {'a': 1}\nT |= {'b': 2}",
        "A = {'a': 1, 'b': 2}\nT = {**{k: v for k, v in A.items() if v}, **A}",
        "raise SystemExit('\\d')\nT = {'a': 1, 'b': 2}",
    ],
)
def test_a_table_is_read_without_running_it(source):
    assert table_keys(Files({"m.py": source}), ["m.py"], "T") == {"a", "b"}


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("OTHER = {'a': 1}", "T is not in old.py or m.py"),
        ("T = {}", "not a plain table"),
        ("T = make()", "not a plain table"),
        ("T = {'a': 1, NAME: 2}", "not a plain table"),
        ("from x import A\nT = {'a': 1, **A}", "not a plain table"),
        ("T = {'a': 1}\nT.update(more())", "not a plain table"),
        ("T = {'a': 1}\nfor name in NAMES:\n    T[name] = 1", "not a plain table"),
        ("A = {'b': 2}\nT = {'a': 1, **{k: v for k, v in A.items() if v}}", "not a plain table"),
        ("T = {", "m.py cannot be read"),
    ],
)
def test_a_table_that_is_absent_or_only_partly_known_is_an_error(source, words):
    with pytest.raises(ToolgraftError, match=words):
        table_keys(Files({"m.py": source}), ["old.py", "m.py"], "T")


def test_a_file_that_releases_share_is_parsed_once():
    seen = []

    def count_statements(module):
        seen.append(len(module.body))
        return seen[-1]

    scan(Files({"a.py": "x"}), ["a.py"], count_statements)
    later = Files({"moved.py": "x", "new.py": "x; y"})
    assert scan(later, later.blobs, count_statements) == {"moved.py": 1, "new.py": 2}
    assert seen == [1, 2]


VLLM_MODELS = {
    "model_executor/models/registry.py": "_TEXT = {'A': 1}\n_VLLM_MODELS = {**_TEXT}\n"
    "_PREVIOUSLY_SUPPORTED_MODELS = {'Gone': '0.9'}"
}
TOOL_TABLE = "_TOOL_PARSERS_TO_REGISTER = {'t': 1, 'u': 2}"
REASONING_TABLE = {"reasoning/__init__.py": "_REASONING_PARSERS_TO_REGISTER = {'r': 1}"}
OLD_TOOLS = "entrypoints/openai/tool_parsers"


@pytest.mark.parametrize(
    "files",
    [
        {
            f"{OLD_TOOLS}/one.py": "@M.register_module('t')\n@M.register_module(['u'])\nclass A: 0",
            f"{OLD_TOOLS}/base.py": "class B:\n    '''@M.register_module('example')'''",
            "reasoning/one.py": "@M.register_module('r')\nclass A: 0",
        },
        {f"{OLD_TOOLS}/__init__.py": TOOL_TABLE, **REASONING_TABLE},
        {f"{OLD_TOOLS}/__init__.py": "", "tool_parsers/__init__.py": TOOL_TABLE, **REASONING_TABLE},
    ],
    ids=["decorators", "tables", "shim"],
)
def test_each_layout_of_vllm(files):
    assert VLLM.facts.declared(Files(VLLM_MODELS | files, "vllm/")) == names("A", "t u", "r")


def test_vllm_without_parsers_is_an_error():
    with pytest.raises(ToolgraftError, match="_TOOL_PARSERS_TO_REGISTER is not in"):
        VLLM.facts.declared(Files(VLLM_MODELS | REASONING_TABLE, "vllm/"))


def test_a_stray_decorator_does_not_stand_in_for_a_table_that_cannot_be_read():
    files = VLLM_MODELS | REASONING_TABLE
    files["tool_parsers/__init__.py"] = "_TOOL_PARSERS_TO_REGISTER = discover()"
    files["tool_parsers/one.py"] = "@M.register_module('t')\nclass A: 0"
    with pytest.raises(ToolgraftError, match="not a plain table"):
        VLLM.facts.declared(Files(files, "vllm/"))


SGLANG_FILES = {
    "srt/function_call/function_call_parser.py": "class P:\n    ToolCallParserEnum = {'t': T}",
    "srt/parser/reasoning_parser.py": "class P:\n    DetectorMap: dict = {'r': R}",
    "srt/models/a.py": "class A: 0\nclass Layer: 0\nEntryClass = A",
}


def sglang_architectures(**files):
    paths = {f"srt/{name.replace('__', '/')}.py": text for name, text in files.items()}
    return SGLANG.facts.declared(Files(SGLANG_FILES | paths, "python/sglang/")).architectures


@pytest.mark.parametrize(
    "source",
    [
        "class B: 0\nclass C: 0\nEntryClass = [B, C]",
        "class B: 0\nclass C: 0\nAlias = C\nEntryClass = [B]\nEntryClass.append(Alias)",
        "from sglang.srt.models.shared.impl import EntryClass",
        "from .shared.impl import B as X, C\nEntryClass = [X, C]",
        "from other import B\ntry:\n    class C: 0\nexcept E:\n    C = None\nEntryClass = [B, C]",
    ],
)
def test_sglang_names_each_entry_class_as_it_names_itself(source):
    in_a_package = "class B: 0\nclass C: 0\nEntryClass = [B, C]"
    found = sglang_architectures(
        models__b=source,
        models__shared__impl=in_a_package,
        models__shared__unused="class D: 0\nEntryClass = D",
    )
    assert found == {"A", "B", "C"}


@pytest.mark.parametrize("source", ["EntryClass = make()", "from .b import EntryClass"])
def test_an_entry_class_that_cannot_be_determined_is_an_error(source):
    with pytest.raises(ToolgraftError, match=r"EntryClass in .*b\.py"):
        sglang_architectures(models__b=source)


def test_sglang_lists_what_a_config_class_renames_to_a_registered_class():
    swap = "if architectures == ['{}']:\n    architectures = ['{}']\n".format
    found = sglang_architectures(
        configs__a=swap("Alias", "A") + swap("Orphan", "Absent"),
        configs__model_config=swap("Target", "A"),
    )
    assert found == {"A", "Alias"}


def test_sglang_lists_what_a_table_renames():
    source = """
NAMES = {'Alias': 'A', 'Orphan': 'Absent'}
DRAFTS = {'Target': 'A'}
BY_TYPE = {'a_type': 'A'}
config['architectures'] = [NAMES.get(each, each) for each in config['architectures']]
config['architectures'] = [BY_TYPE[config['model_type']]]
draft = DRAFTS[config['architectures'][0]]
"""
    assert sglang_architectures(configs__a=source) == {"A", "Alias"}


@pytest.mark.parametrize(
    "loader",
    ["utils__hf_transformers_utils", "utils__hf_transformers__config", "hf_transformers__config"],
)
def test_sglang_lists_what_the_loader_renames_by_way_of_a_model_type(loader):
    source = """
if config.architectures in [['One'], ['Two']]:
    config.model_type = 'a'
if config.architectures == ['Other']:
    config.model_type = 'b'
if config.model_type == 'a':
    _set_architectures(config, 'A')
"""
    assert sglang_architectures(**{loader: source}) == {"A", "One", "Two"}


@pytest.mark.parametrize("path", ["models/a/configs.py", "transformers_utils/configs/a.py"])
def test_vllm_lists_what_a_config_class_renames_to_a_registered_class(path):
    source = """
class Config:
    default = 'A'
    def __init__(self, architectures, layers):
        architectures = [self.default if n in ('One', 'Two') else n for n in architectures]
        architectures = ['A' if n == 'Three' else n for n in architectures]
        architectures = ['Absent' if n == 'Orphan' else n for n in architectures]
        layers = ['A' if n == 'Layer' else n for n in layers]
"""
    files = VLLM_MODELS | REASONING_TABLE | {"tool_parsers/__init__.py": TOOL_TABLE, path: source}
    assert VLLM.facts.declared(Files(files, "vllm/")).architectures == {"A", "One", "Two", "Three"}


@pytest.fixture
def engine(tmp_path):
    return replace(SGLANG, facts=replace(SGLANG.facts, folder=tmp_path))


def test_the_file_keeps_names_that_go_and_come_back(engine):
    history = {"0.5.10": names("B", "t", "r"), "0.5.9": names("A B", "t", "r")}
    history["1.0"] = names("A B", "u", "r")
    save(engine.facts, {Version(version): each for version, each in history.items()})
    read = [(str(version), each) for version, each in surveyed(engine).items()]
    assert read == [(version, history[version]) for version in ("0.5.9", "0.5.10", "1.0")]


def test_no_facts_or_no_file_is_an_empty_survey(engine):
    assert surveyed(engine) == surveyed(replace(engine, facts=None)) == {}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"version": 2}', "upgrade toolgraft"),
        ('{"version": 1, "rele', "damaged"),
        ("[]", "damaged"),
        ('{"version": 1, "releases": {"x": {}}}', "damaged"),
        ('{"version": 1, "releases": {"1": {"colours": {}}}}', "damaged"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused(engine, tmp_path, text, words):
    (tmp_path / "survey.json").write_text(text)
    with pytest.raises(ToolgraftError, match=words):
        surveyed(engine)


@pytest.mark.parametrize(("engine", "first"), [(VLLM, "0.15.0"), (SGLANG, "0.5.9")])
def test_the_shipped_survey_has_each_tested_release_and_dates_kimi_k2_5(engine, first):
    survey = surveyed(engine)
    assert set(map(Version, [engine.oldest, *engine.tested])) <= survey.keys()
    kimi = "KimiK25ForConditionalGeneration"
    assert next(str(v) for v, each in survey.items() if kimi in each.architectures) == first


def test_reading_the_survey_needs_no_mirror():
    code = "import sys, toolgraft_tools.matrix.survey; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"git", "toolgraft_tools.releases"}.isdisjoint(modules)


@pytest.fixture
def index(engine, tmp_path, monkeypatch, capsys):
    wheels = use_folder_as_index(tmp_path, monkeypatch)
    monkeypatch.setattr(installed(), "engines", {"sglang": engine})
    write_wheel(wheels, "0.5.6", SGLANG_FILES)
    return SimpleNamespace(
        publish=lambda version, files: write_wheel(wheels, version, SGLANG_FILES | files),
        survey=lambda *flags: run_in_process(capsys, monkeypatch, "survey", *flags),
        file=tmp_path / "survey.json",
    )


def statuses(result):
    return {each["release"]: each["status"] for each in json.loads(result.stdout)["releases"]}


def test_survey_adds_final_releases_and_keeps_one_that_is_gone(index, engine):
    save(engine.facts, {Version("0.5.7"): names("Kept", "t", "r")})
    index.publish("0.5.8", {"srt/models/a.py": "class B: 0\nEntryClass = B"})
    index.publish("0.5.9rc1", {})
    before = index.file.read_text()
    checked = index.survey("--check", "--json")
    assert (checked.returncode, index.file.read_text()) == (0, before)
    assert statuses(checked) == {
        "sglang==0.5.6": "new",
        "sglang==0.5.7": "unavailable",
        "sglang==0.5.8": "new",
    }
    assert index.survey().returncode == 0
    assert list(surveyed(engine).values()) == [names(name, "t", "r") for name in ("A", "Kept", "B")]


def test_check_finds_an_edited_entry_and_survey_corrects_it(index, engine):
    save(engine.facts, {Version("0.5.6"): names("A Typed", "t", "r")})
    checked = index.survey("--check")
    assert checked.returncode == 1
    assert "sglang==0.5.6: architectures removed: Typed" in checked.stdout
    assert index.survey().returncode == 0
    assert statuses(index.survey("--check", "--offline", "--json")) == {"sglang==0.5.6": "same"}


def test_a_new_layout_is_refused_and_nothing_is_written(index):
    index.publish("2.0", {"srt/parser/reasoning_parser.py": ""})
    assert_refused(index.survey(), "sglang==2.0", "DetectorMap is not in")
    assert not index.file.exists()
