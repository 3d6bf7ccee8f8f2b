import pytest

from in_memory import PACKAGE, MemoryMirror
from toolgraft import ToolgraftError
from toolgraft.catalog import ReleasedConstant
from toolgraft_tools.compat import constants

SOURCE = """
PLAIN = [1]
PLAIN = [2]
TYPED: dict = {"a": r"\\d" "+"}
DECLARED: int
COMPUTED = print("run")
def f():
    LOCAL = 1
"""


@pytest.fixture
def value(monkeypatch):
    monkeypatch.setattr(constants, "Mirror", lambda report: MemoryMirror({"1": {"a.py": SOURCE}}))
    return lambda name, file="a.py": constants.value_of(
        ReleasedConstant(release="sglang==1", path=PACKAGE + file, name=name)
    )


def test_a_literal_has_its_last_value(value):
    assert (value("PLAIN"), value("TYPED")) == ([2], {"a": "\\d+"})


@pytest.mark.parametrize(
    "place", [("DECLARED",), ("COMPUTED",), ("LOCAL",), ("PLAIN", "missing.py")]
)
def test_anything_else_is_refused_and_not_run(value, place, capsys):
    with pytest.raises(ToolgraftError, match=f"of sglang==1 has no literal named {place[0]}"):
        value(*place)
    assert capsys.readouterr().out == ""
