"""What a fix needs beyond its own lines: definitions, behaviour, data files, a parser's module."""

import pytest

from in_memory import MemoryMirror, carry, code, methods, release, result
from toolgraft import ToolgraftError
from toolgraft_tools.backport.run import Backport
from toolgraft_tools.backport.stock_parser import parser_fix

OLD_HELPERS = code("""
    class Base:
        def __init__(self, text):
            self.text = text
""")
HELPERS = code("""
    import re

    from sglang.limits import LIMIT

    SPACE = re.compile(" +")


    def clean(text):
        return SPACE.sub(" ", text)[:LIMIT]


    def unrelated():
        pass


    class Base:
        def __init__(self, text, tools=None):
            self.text = text
            self.tools = tools

        def tidy(self):
            return clean(self.text)
""")
USER = code("""
    from sglang.helpers import Base


    class Parser(Base):
        def parse(self):
            return self.text
""")
BASE = {"a.py": USER, "helpers.py": HELPERS, "limits.py": "LIMIT = 3\n"}
TARGET = {"a.py": USER, "helpers.py": OLD_HELPERS}
PASSES_TOOLS = (
    "\n    def __init__(self, text, tools=None):\n        super().__init__(text, tools)\n"
)


def returning(expression):
    return {"a.py": USER.replace("self.text", expression)}


def run(files, *modules):
    """Executes the modules in one namespace, which stands for their imports of each other."""
    names = {}
    for module in modules:
        lines = files[module].splitlines(True)
        exec("".join(line for line in lines if not line.startswith("from sglang")), names)
    return names


def test_they_are_named_and_with_the_flag_brought():
    refused = carry(BASE, returning("self.tidy()"), TARGET)
    names = {each.name for each in refused.prerequisites}
    assert (refused.status, names) == ("refused", {"Base.tidy", "clean", "SPACE", "sglang.limits"})

    files = result(carry(BASE, returning("self.tidy()"), TARGET, bringing=True))
    assert run(files, "limits.py", "helpers.py", "a.py")["Parser"]("a   bc").parse() == "a b"
    assert "from sglang.limits import LIMIT" in files["helpers.py"]
    assert "unrelated" not in files["helpers.py"]


def test_the_limit(monkeypatch):
    monkeypatch.setattr("toolgraft_tools.backport.prerequisites.MAX_PREREQUISITES", 2)
    outcome = carry(BASE, returning("self.tidy()"), TARGET, bringing=True)
    assert (outcome.status, outcome.prerequisites) == ("refused", [])
    assert "over the limit of 2" in outcome.warnings[0]


def test_an_optional_parameter_is_brought():
    files = result(carry(BASE, {"a.py": USER + PASSES_TOOLS}, TARGET, bringing=True))
    assert run(files, "helpers.py", "a.py")["Parser"]("a", [1]).tools == [1]


@pytest.mark.parametrize("more", ["", PASSES_TOOLS])
def test_an_attribute_that_nothing_would_set_is_not(more):
    fixed = {"a.py": returning("self.tools")["a.py"] + more}
    assert carry(BASE, fixed, TARGET, bringing=True).status == "refused"


def test_a_callee_whose_code_differs_gets_a_warning():
    differing = BASE | {"helpers.py": HELPERS.replace("clean(self.text)", "self.text")}
    (warning,) = carry(BASE, returning("self.tidy()"), differing).warnings
    assert warning.startswith("It calls Parser.tidy, whose code in this release differs")
    annotated = BASE | {"helpers.py": HELPERS.replace("tidy(self):", "tidy(self) -> str:")}
    assert carry(BASE, returning("self.tidy()"), annotated).warnings == []


def test_a_layer_that_may_return_a_tuple_only_here_is_refused():
    layer = "class Layer:\n    def forward(self, x) -> {}:\n        return {}\n"
    old = {"layer.py": layer.format("int | tuple[int, int]", "x, x")}
    model = code("""
        from sglang.layer import Layer


        class Model:
            def __init__(self):
                self.layer = Layer()

            def forward(self, x):
                return self.layer(x) + 1
    """)
    # The diff's base is like the target. Only the release that has the fix is not.
    outcome = carry(
        old | {"all.py": "a = 1\n"},
        {"model.py": model, "all.py": "a = 2\n"},
        old | {"all.py": "a = 1\n"},
        later={"layer.py": layer.format("int", "x")},
    )
    assert [each.message[:29] for each in outcome.problems] == ["Layer may return a tuple here"]


@pytest.mark.parametrize(
    "lines",
    [
        "pool = ThreadPoolExecutor()\n    pool.shutdown(wait=False)",
        "with ThreadPoolExecutor() as pool:\n        pool.shutdown(wait=False)",
        "ThreadPoolExecutor().shutdown(wait=False)",
    ],
)
def test_a_keyword_of_another_package_s_method(lines):
    own = "class Engine:\n    def shutdown(self{}):\n        pass\n"
    user = "from concurrent.futures import ThreadPoolExecutor\n\n\ndef stop():\n    print()\n"
    base = {"a.py": user, "b.py": own.format(", wait=True")}
    fixed = {"a.py": f"{user}    {lines}\n"}
    assert result(carry(base, fixed, base | {"b.py": own.format("")})) == fixed


@pytest.mark.parametrize("second", ["", "import math\n"])
def test_a_file_s_licence_stays_when_its_first_line_of_code_goes(second):
    def file(imports, value):
        return {"a.py": f"# SPDX-License-Identifier: MIT\n{imports}import os\n\nx = {value}\n"}

    base, target = (file(f"import re\n{more}", "re.I") for more in ("", second))
    assert result(carry(base, file("", "os.sep"), target)) == file(second, "os.sep")


CONFIG = '{\n  "a": 1,\n  "b": 2,\n  "c": 3\n}\n'


def test_data_files_are_merged_by_line_in_a_folder_that_moved():
    base = {"new/x.json": CONFIG, "new/y.jinja": "y\n"}
    changes = {"new/x.json": CONFIG.replace("1", "10"), "new/z.jinja": "{{ z }}\n"}
    outcome = carry(base, changes, {"old/x.json": CONFIG.replace("3", "30"), "old/y.jinja": "y\n"})
    merged = CONFIG.replace("1", "10").replace("3", "30")
    assert result(outcome) == {"old/x.json": merged, "old/z.jinja": "{{ z }}\n"}
    assert methods(outcome) == {"by line", "new file"}


@pytest.mark.parametrize(
    ("fixed", "there", "status"),
    [
        (CONFIG.replace("1", "10"), CONFIG.replace("1", "11"), "conflict"),
        (CONFIG.replace("1", "10"), CONFIG.replace("1", "10").replace("3", "4"), "not-needed"),
        (CONFIG.replace("1,", "1"), CONFIG, "refused"),
    ],
)
def test_a_data_file_that_gets_no_patch(fixed, there, status):
    assert carry({"x.json": CONFIG}, {"x.json": fixed}, {"x.json": there}).status == status


def table(name, *entries):
    return f"{name} = {{\n" + "".join(f'    "{e.lower()}": {e},\n' for e in entries) + "}\n"


def klass(name, value=1):
    return f"class {name}:\n    value = {value}\n\n\n"


@pytest.mark.parametrize("had_one", [False, True])
def test_a_stock_parser_comes_with_its_entries(had_one):
    def files(names, value):
        imports = "".join(f"from sglang.{name.lower()} import {name}\n" for name in names)
        return {
            "tools.py": f"{imports}\n{table('ToolCallParserEnum', *names)}",
            "reasoning.py": "".join(klass(n, value) for n in names) + table("DetectorMap", *names),
        } | {f"{name.lower()}.py": klass(name, value) for name in names}

    old = files(["Old", "New"][: 1 + had_one], 1)
    mirror = MemoryMirror({1: old, 2: files(["Old", "Other", "New"], 2)})
    fix = parser_fix("new", mirror.open(release(2)))
    (outcome,) = Backport(fix, [release(1)], mirror, lambda _: None).apply()
    after = old | result(outcome)
    assert "from sglang.new import New" in after["tools.py"]
    tools = run(after, "old.py", "new.py", "tools.py")["ToolCallParserEnum"]
    for parsers in (tools, run(after, "reasoning.py")["DetectorMap"]):
        assert {name: each.value for name, each in parsers.items()} == {"old": 1, "new": 2}
    with pytest.raises(ToolgraftError, match="Unknown parser 'mew'"):
        parser_fix("mew", mirror.open(release(2)))


def test_a_helper_that_needs_a_newer_kernel_is_not_brought():
    helpers = HELPERS.replace("import re", "import re\nimport torch")
    base = BASE | {"helpers.py": helpers.replace("clean(self.text)", "torch.ops._C.tidy_up(self)")}
    outcome = carry(base, returning("self.tidy()"), TARGET, bringing=True)
    assert (outcome.status, "compiled operator tidy_up" in outcome.warnings[0]) == ("refused", True)


def test_one_that_hides_an_import_is_warned_of():
    base = BASE | {"kinds.py": "Kind = str\n", "limits.py": "from sglang.kinds import Kind\n"}
    target = TARGET | {"kinds.py": "from string import digits as Kind\n", "limits.py": "X = 1\n"}
    fixed = "from sglang.limits import Kind\n" + returning("Kind(self.text)")["a.py"]
    outcome = carry(base, {"a.py": fixed}, target, bringing=True)
    assert "kinds.py imports another Kind" in " ".join(outcome.warnings)
