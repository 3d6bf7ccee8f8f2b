"""Fixes that apply cleanly, and would fail or do nothing."""

import pytest

from in_memory import carry, code, result

HELPERS = code("""
    def clean(text, strict=False):
        return text


    class Base:
        limit = 1

        def start(self):
            pass
""")
USER = code("""
    from sglang import helpers
    from sglang.helpers import Base


    class Parser(Base):
        def parse(self, text):
            size = len(text)
            print(text, end="")
            return text
""")
BASE = {"a.py": USER, "helpers.py": HELPERS}


def returning(expression):
    return {"a.py": USER.replace("return text", f"return {expression}")}


@pytest.mark.parametrize(
    ("expression", "lacks", "instead", "message"),
    [
        ("helpers.clean(text)", "def clean", "def tidy", "python/sglang/helpers.py has no clean"),
        (
            "helpers.clean(text, strict=True)",
            ", strict=False",
            "",
            "helpers.clean takes no argument strict",
        ),
        ("helpers.clean(text)", "=False", "", "helpers.clean needs the argument strict"),
        ("helpers.clean(text, 1)", ", strict=False", "", "helpers.clean takes fewer than 2"),
        ("text[: self.limit]", "limit = 1", "pass", "Parser has no limit"),
        ("super().start()", "def start", "def begin", "Parser has no start"),
        ("text[:size]", "        size = len(text)\n", "", "size is not defined"),
    ],
)
def test_a_missing_prerequisite_is_named_with_its_release(expression, lacks, instead, message):
    target = {path: text.replace(lacks, instead) for path, text in BASE.items()}
    outcome = carry(BASE, returning(expression), target)
    (problem,) = outcome.problems
    assert problem.message.startswith(message)
    assert (outcome.status, problem.since) == ("refused", "sglang==2")
    assert result(carry(BASE, returning(expression), BASE)) == returning(expression)


def test_an_attribute_that_came_between_the_base_and_the_fix():
    later = {"request.py": "class Request:\n    native_id = None\n"}
    (problem,) = carry(BASE, returning("text.native_id"), BASE, later).problems
    assert (problem.name, problem.since) == ("native_id", "sglang==3")


def test_an_argument_to_an_object_of_unknown_class():
    base = BASE | {"client.py": "class Client:\n    def send(self, retries=0): ...\n"}
    target = BASE | {"client.py": "class Client:\n    def send(self): ...\n"}
    (problem,) = carry(base, returning("text.send(retries=1)"), target).problems
    assert problem.message == "no method send takes the argument retries"
    assert carry(base, returning("text.send(flags=1)"), target).status == "carried"


def test_an_attribute_of_another_package_is_not_an_error():
    assert carry(BASE, returning("text.casefold()"), BASE).status == "carried"


def test_the_result_must_compile():
    (problem,) = carry(BASE, returning("await text"), BASE).problems
    assert problem.message.startswith("it does not compile")


def test_a_name_that_the_target_sets_too_late():
    line = "        size = len(text)\n"
    target = USER.replace(line, "").replace("        return", line + "        return")
    fixed = {"a.py": USER.replace("text, end", "text, size, end")}
    (problem,) = carry(BASE, fixed, BASE | {"a.py": target}).problems
    assert problem.message == "size is used before it is set"


def test_a_name_that_the_target_imports_only_for_type_checkers():
    line = "from sglang import helpers\n"
    guarded = f"from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    {line}"
    target = BASE | {"a.py": USER.replace(line, guarded)}
    (problem,) = carry(BASE, returning("helpers.clean(text)"), target).problems
    assert problem.message == "helpers is imported only for type checkers"


@pytest.mark.parametrize(
    "changed", [HELPERS[HELPERS.index("class") :], HELPERS.replace(", strict=False", "")]
)
def test_what_the_fix_removes_must_not_be_in_use(changed):
    user = "from sglang.helpers import clean\n\nclean('', strict=True)\n"
    namesakes = {f"other_{number}.py": "clean = 1\n" for number in range(50)}
    target = BASE | namesakes | {"old_user.py": user}
    (problem,) = carry(BASE, {"helpers.py": changed}, target).problems
    assert (problem.path, problem.since) == ("python/sglang/old_user.py", "sglang==2")
    assert problem.message.startswith("the fix breaks this line")


def test_a_decorated_class_takes_what_its_own_init_takes():
    layer = "@id\nclass Layer:\n    def __init__(self, size):\n        self.size = size\n"
    base = {"layer.py": layer, "a.py": "from sglang.layer import Layer\n\nLayer(size=1)\n"}
    assert carry(base, {"layer.py": layer.replace("self.size", "self._n")}, base).problems == []
    (problem,) = carry(base, {"layer.py": layer.replace("size", "n")}, base).problems
    assert "Layer takes no argument size" in problem.message


def test_a_lazy_registry_entry_must_lead_somewhere():
    table = 'PARSERS = {\n    "a": ("a", "Parser"),\n}\n'
    base = BASE | {"table.py": table}
    fixed = {"table.py": table.replace("}", '    "b": ("b", "Other"),\n}')}
    (problem,) = carry(base | {"b.py": "class Other: ...\n"}, fixed, base).problems
    assert problem.message == "an entry names b.Other, which is not there"


def test_an_error_that_the_target_had_before_does_not_count():
    target = BASE | {"a.py": USER + "\n\ndef old():\n    return never_defined\n"}
    assert carry(BASE, returning("text[:size]"), target).status == "carried"


def test_a_flag_that_nothing_reads():
    fixed = {"a.py": USER.replace("(Base):\n", "(Base):\n    is_strict = False\n\n")}
    base = BASE | {"server.py": "def serve(parser):\n    return parser.is_strict\n"}
    assert carry(base, fixed, base).warnings == []
    assert carry(base, fixed, BASE).warnings == [
        "Nothing in this release reads Parser.is_strict (python/sglang/a.py), so it has no effect."
    ]


def test_a_new_dependency():
    fixed = {"a.py": "import orjson\n" + returning("orjson.loads(text)")["a.py"]}
    (warning,) = carry(BASE, fixed, BASE).warnings
    assert "imports orjson, which this release may not install" in warning
