"""Each way in which a hunk finds its place, and each case in which it must not."""

from textwrap import indent

import pytest

from in_memory import backport, carry, code, diff_between, methods, result

PARSER = code("""
    class Parser:
        def parse(self, text):
            calls = []
            for part in text.split(";"):
                name, _, arguments = part.partition(":")
                calls.append({"name": name, "arguments": arguments})
            return calls

        def reset(self):
            self.buffer = ""
            self.calls = []
""")
OTHER = "class Other:\n    size = 1\n"
APPEND = "            calls.append("
GUARD = "            if not name:\n                continue\n"


def stripped(text):
    return text.replace('"name": name', '"name": name.strip()')


def guarded(text):
    return text.replace(APPEND, GUARD + APPEND)


def carry_edit(edit, target, base=PARSER):
    return carry({"a.py": base}, {"a.py": edit(base)}, target)


def test_lines_that_only_moved():
    outcome = carry_edit(guarded, {"a.py": f"{OTHER}\n\n{PARSER}"})
    assert result(outcome) == {"a.py": f"{OTHER}\n\n{guarded(PARSER)}"}
    assert (methods(outcome), outcome.placements[0].scope) == ({"exact"}, "Parser.parse")


def test_a_renamed_file():
    outcome = carry_edit(guarded, {"old/name.py": PARSER})
    assert result(outcome) == {"old/name.py": guarded(PARSER)}
    assert methods(outcome) == {"found in another file"}


def test_a_split_file():
    def edit(text):
        return guarded(text).replace("size = 1", "size = 2")

    outcome = carry_edit(edit, {"a.py": OTHER, "b.py": PARSER}, base=f"{OTHER}\n\n{PARSER}")
    assert result(outcome) == {"a.py": edit(OTHER), "b.py": edit(PARSER)}


def test_other_formatting():
    old = '{"name": name, "arguments": arguments}'
    wrapped = "\n                {'name': name,\n                 'arguments': arguments,}"
    outcome = carry_edit(stripped, {"a.py": PARSER.replace(old, wrapped)})
    assert result(outcome) == {"a.py": stripped(PARSER)}
    assert methods(outcome) == {"ignoring formatting"}


def test_code_that_was_still_inside_a_larger_function():
    def inlined(text):
        body = "".join(text.splitlines(True)[2:7])
        header = "class Parser:\n    def handle(self, text):\n        if text:\n"
        return header + indent(body, "    ")

    outcome = carry_edit(guarded, {"a.py": inlined(PARSER)})
    deeper = f"    {APPEND}"
    assert result(outcome) == {
        "a.py": inlined(PARSER).replace(deeper, indent(GUARD, "    ") + deeper)
    }
    assert methods(outcome) == {"found in another scope", "re-indented"}


def test_a_statement_that_both_changed_in_different_items():
    target = PARSER.replace("arguments})", 'arguments, "id": None})')
    outcome = carry_edit(stripped, {"a.py": target})
    assert result(outcome) == {"a.py": stripped(target)}
    assert methods(outcome) == {"merged within the statement"}


def test_a_new_method_goes_beside_its_siblings():
    method = "\n    def close(self):\n        self.reset()\n"
    target = PARSER.replace("self.calls = []", "del self.cache")
    assert result(carry_edit(lambda text: text + method, {"a.py": target})) == {
        "a.py": target + method
    }


def test_registry_entries_are_set_by_key():
    def table(**entries):
        rows = "".join(f'    "{key}": {value},\n' for key, value in entries.items())
        return {"a.py": f"PARSERS = {{\n{rows}}}\n"}

    outcome = carry(table(a=1, b=2, c=3), table(a=1, b=20, c=3, d=4), table(b=0, c=3, z=9))
    assert result(outcome) == table(b=20, c=3, d=4, z=9)
    assert methods(outcome) == {"entries set by key"}
    assert outcome.warnings == ['The entry "b" in python/sglang/a.py was 0; it is now the fix\'s.']


def test_files_are_added_and_deleted():
    outcome = carry({"a.py": PARSER}, {"a.py": "", "b.py": OTHER}, {"a.py": PARSER})
    assert result(outcome) == {"a.py": None, "b.py": OTHER}


def test_a_new_file_replaces_only_an_earlier_form_of_itself():
    outcome = carry({}, {"a.py": guarded(PARSER)}, {"a.py": PARSER})
    assert result(outcome) == {"a.py": guarded(PARSER)}
    assert "is replaced" in outcome.warnings[0]
    (conflict,) = carry({}, {"a.py": PARSER}, {"a.py": OTHER}).conflicts
    assert conflict.reason == "the release has another file of this name"


def test_a_comment_that_has_no_place_is_left_out():
    def edit(text):
        return guarded(text).replace(
            "        self.buffer", "        # Forget.\n        self.buffer"
        )

    target = PARSER.partition("\n    def reset")[0]
    outcome = carry_edit(edit, {"a.py": target})
    assert result(outcome) == {"a.py": guarded(target)}
    assert "left out, as it changes only comments or formatting" in methods(outcome)


def test_windows_line_ends_in_the_release_stay():
    outcome = carry_edit(guarded, {"a.py": PARSER.replace("\n", "\r\n")})
    ((_, new),) = outcome.workspace.contents().values()
    assert new == guarded(PARSER).replace("\n", "\r\n").encode()


LOOP = "".join(PARSER.splitlines(True)[3:6])


@pytest.mark.parametrize(
    ("target", "reason"),
    [
        ({"b.py": PARSER, "c.py": PARSER}, "it fits in python/sglang/b.py and python/sglang/c.py"),
        (
            {"a.py": PARSER.replace(LOOP, f"        x = 0\n{LOOP}" * 2 + "        x = 0\n")},
            "it would fit at lines 7 and 11",
        ),
        ({"a.py": PARSER.replace(": name,", ": name[1:],")}, "the release has changed the same"),
        ({"a.py": PARSER.replace(LOOP, "        calls += text\n")}, "the release has other code"),
        ({"a.py": "class Parser:\n    pass\n"}, "the release has no Parser.parse"),
    ],
)
def test_it_never_guesses(target, reason):
    outcome = carry_edit(stripped, target)
    (conflict,) = outcome.conflicts
    assert conflict.reason.startswith(reason)
    assert (outcome.status, conflict.since) == ("conflict", "sglang==2")


def test_a_look_alike_is_not_taken_for_a_missing_file():
    twins = {"a.py": PARSER, "twin.py": PARSER}
    assert carry(twins, {"a.py": guarded(PARSER)}, {"twin.py": PARSER}).status == "conflict"


def test_another_package_s_exports_are_not_taken_for_moved_code():
    base = {"new/__init__.py": '__all__ = ["a", "b"]\n'}
    target = {"old/__init__.py": '__all__ = ["a", "b"]\n'}
    assert carry(base, {"new/__init__.py": '__all__ = ["a"]\n'}, target).status == "conflict"


def test_removing_a_method_that_the_release_has_in_another_form():
    target = PARSER.replace("self.calls = []", "del self.cache")
    outcome = carry_edit(lambda text: text.partition("\n    def reset")[0], {"a.py": target})
    assert outcome.status == "conflict"


def presence(edit, *texts):
    trees = {version: {"a.py": text} for version, text in enumerate(texts, 1)}
    fix = diff_between({"a.py": PARSER}, {"a.py": edit(PARSER)})
    return [each.fix for each in backport(fix, trees, list(trees)).presence()]


def test_present_absent_and_unknown():
    reformatted = guarded(PARSER).replace('"', "'")
    assert presence(guarded, PARSER, guarded(PARSER), reformatted, OTHER) == [
        "absent",
        "present",
        "present",
        "unknown",
    ]


def test_a_release_cut_from_a_branch_may_have_the_fix_before_its_successor():
    assert presence(guarded, guarded(PARSER), PARSER) == ["present", "absent"]


def test_code_that_the_fix_puts_under_a_condition_is_not_wrapped_twice():
    def wrapped(text):
        return text.replace(LOOP, "        if text:\n" + indent(LOOP, "    "))

    assert presence(wrapped, PARSER, wrapped(PARSER)) == ["absent", "present"]


def test_a_fix_that_only_changes_a_statement_s_depth():
    def dedented(text):
        return text.replace(APPEND, APPEND[4:])

    assert presence(dedented, PARSER, dedented(PARSER)) == ["absent", "present"]
