"""The model catalogue, against the families and against what the releases declare."""

import re
from collections import Counter

import pytest

from toolgraft import ToolgraftError
from toolgraft._registry import installed
from toolgraft._toml import toml
from toolgraft.catalog import Model, ModelFamily
from toolgraft.catalog._models import ROLES, find_family
from toolgraft_formats._catalogue import FILE, with_models
from toolgraft_tools.matrix.survey import surveyed

FAMILIES = list(installed().models.values())
MODELS = {model.id: model for family in FAMILIES for model in family.models}
SURVEYS = {name: surveyed(engine).values() for name, engine in installed().engines.items()}


def ever(engine, table):
    return set().union(*(getattr(declared, table) for declared in SURVEYS[engine]))


def test_ids_are_hub_ids_and_no_short_name_stands_twice():
    ids = [model.id for family in FAMILIES for model in family.models]
    assert len(ids) >= 120
    assert [id for id in ids if not re.fullmatch(r"[\w-]+/[\w.-]+", id)] == []
    names = Counter(id.partition("/")[2].lower() for id in ids)
    assert [name for name, count in names.items() if count > 1] == []


def test_some_release_lists_each_architecture():
    known = set().union(*(ever(engine, "architectures") for engine in SURVEYS))
    assert {name for family in FAMILIES for name in family.architectures} - known == set()
    assert {model.architecture for model in MODELS.values()} - known <= {None}


@pytest.mark.parametrize("role", ROLES)
@pytest.mark.parametrize("engine", SURVEYS)
def test_some_release_has_each_builtin_name(engine, role):
    names = installed().builtin(engine, role).keys()
    assert names
    assert names - ever(engine, f"{role}_parsers") == set()


def test_flags_are_for_known_engines_and_leave_parsers_and_hardware_to_the_launcher():
    for model in MODELS.values():
        assert model.flags.keys() <= SURVEYS.keys()
        for flags in model.flags.values():
            assert flags[0].startswith("--")
            assert not re.search("parser|parallel|tool-choice|--tp", " ".join(flags)), model.id


def test_each_family_names_its_sources_and_no_key_is_misspelt():
    stored = toml.loads(FILE.read_text("utf-8"))
    assert {name for each in stored["family"] for name in each["sources"]} == {*stored["sources"]}
    for entry in stored["family"]:
        assert entry.keys() == {"name", "sources", "models"}
        assert entry["sources"]
        assert all(group.keys() <= {"ids", "architecture", "flags"} for group in entry["models"])


def test_dense_and_moe_members_keep_their_own_architectures():
    assert MODELS["Qwen/Qwen3-32B"].architecture == "Qwen3ForCausalLM"
    assert MODELS["Qwen/Qwen3-30B-A3B"].architecture == "Qwen3MoeForCausalLM"


@pytest.mark.parametrize(
    ("model", "thinking"),
    [("Qwen/Qwen3.5-2B", "off"), ("qwen3_5-0.8b-awq", "off"), ("Qwen/Qwen3.5-27B", "open")],
)
def test_only_the_smallest_qwen_3_5_start_without_thinking(model, thinking):
    assert find_family(model, FAMILIES).thinking == thinking


CATALOGUE = """
version = 1
[[family]]
name = "Vendor"
[[family.models]]
ids = ["v/big", "v/bigger"]
architecture = "Moe"
flags.engine = ["--trust", "--template 'my file'"]
[[family.models]]
ids = ["v/next"]
"""
VENDOR = ModelFamily(name="Vendor", ids=("vendor",), format="hermes", architectures=("Dense",))


def test_a_family_gains_its_models_and_their_architectures(tmp_path):
    (tmp_path / "models.toml").write_text(CATALOGUE)
    (family,) = with_models([VENDOR], tmp_path / "models.toml")
    flags = {"engine": ("--trust", "--template", "my file")}
    big, bigger = Model("v/big", "Moe", flags), Model("v/bigger", "Moe", flags)
    assert family.models == (big, bigger, Model("v/next"))
    assert family.architectures == ("Dense", "Moe")


@pytest.mark.parametrize(
    ("old", "new", "words"), [("= 1", "= 2", "version = 1"), ("Vendor", "Vender", "'Vender'")]
)
def test_a_catalogue_that_does_not_fit_is_refused(tmp_path, old, new, words):
    (tmp_path / "models.toml").write_text(CATALOGUE.replace(old, new))
    with pytest.raises(ToolgraftError, match=words):
        with_models([VENDOR], tmp_path / "models.toml")
