"""Imports follow their symbols to where the target keeps them."""

from in_memory import carry, methods, result

HELPER = "def clean(text):\n    return text.strip()\n"
BODY = "\n\ndef parse(text):\n    return json.loads(text)\n"
USER = "import json\n" + BODY


def using_clean(module):
    return f"import json\nfrom sglang.{module} import clean\n" + BODY.replace(
        "loads(text)", "loads(clean(text))"
    )


def test_an_import_from_a_module_that_has_moved():
    base, target = {"a.py": USER, "new.py": HELPER}, {"a.py": USER, "old.py": HELPER}
    outcome = carry(base, {"a.py": using_clean("new")}, target)
    assert result(outcome) == {"a.py": using_clean("old")}
    assert "imports clean from sglang.old" in methods(outcome)


def test_a_module_that_moved_between_the_base_and_the_fix():
    base = {"a.py": USER, "old.py": HELPER}
    outcome = carry(base, {"a.py": using_clean("new")}, base, {"old.py": "", "new.py": HELPER})
    assert result(outcome) == {"a.py": using_clean("old")}


def test_a_function_of_the_same_name_does_not_replace_a_missing_helper():
    target = {"a.py": USER, "other.py": HELPER}
    for changes in ({"a.py": using_clean("new")}, {"b.py": using_clean("new")}):
        (problem,) = carry(target, changes, target, {"new.py": HELPER}).problems
        assert problem.message == "there is no module sglang.new"


def test_an_import_that_the_base_had_and_the_target_lacks():
    base = "import json\nimport re\n" + BODY
    fixed = base.replace("loads(text)", "loads(re.escape(text))")
    assert result(carry({"a.py": base}, {"a.py": fixed}, {"a.py": USER})) == {"a.py": fixed}


def test_a_dropped_import_stays_while_the_target_uses_it():
    extra = "\n\ndef dump(value):\n    return json.dumps(value)\n"
    fixed = "import ast\n" + BODY.replace("json.loads", "ast.literal_eval")
    (text,) = result(carry({"a.py": USER}, {"a.py": fixed}, {"a.py": USER + extra})).values()
    assert text == fixed.replace("ast\n", "ast\nimport json\n") + extra


def test_a_name_that_means_something_else_in_the_target():
    base = {"a.py": USER, "new.py": HELPER, "other.py": HELPER}
    target = base | {"a.py": USER.replace("json\n", "json\nfrom sglang.other import clean\n")}
    (conflict,) = carry(base, {"a.py": using_clean("new")}, target).conflicts
    assert conflict.reason == "the release has another clean in this file"
