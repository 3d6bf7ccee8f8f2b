"""Reading and writing patch files, and where their hunks go."""

import subprocess
from pathlib import Path

import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from patch_support import FIXED, ORIGINAL, diff
from toolgraft import UsageError
from toolgraft._patches.patch import load_patch, parse_patch
from toolgraft._registry import installed
from toolgraft_tools.patching.draft import Draft
from toolgraft_tools.patching.patch_writer import patch_text

HEADER = {"name": "test", "engine": "sglang", "purpose": "Test", "versions": "<0.2"}
TWIN = "a\nb\nc\nwrong\nd\ne\nf\n"
CORRECTED = TWIN.replace("wrong", "right")

# Few different lines, so that they repeat, and those that a diff could mistake for its own.
lines = st.sampled_from(["a\n", "a\n", "b\n", "\n", "c\r\n", "-- \n", "\\ x\n", "\x0c\n", "é"])
texts = st.none() | st.lists(lines, max_size=25).map("".join)


def result(patch, text, reverse=False):
    """The text after the patch, or what stands in its way."""
    draft = Draft(lambda _: text)
    return draft.apply(patch, reverse) or draft.read(patch.paths[0])


@given(texts, texts)
@settings(deadline=None)
def test_a_written_patch_applies_once_and_reverts_once(old, new):
    assume(old != new)
    patch = parse_patch(patch_text(HEADER, {"f": (old, new)}), Path())
    assert (result(patch, old), result(patch, new, reverse=True)) == (new, old)
    assert (patch.is_in(lambda _: old), patch.is_in(lambda _: new)) == (False, True)


@given(texts, texts)
@example(None, "")
@settings(deadline=None, max_examples=40)
def test_git_applies_a_written_patch_alike(tmp_path_factory, old, new):
    assume(old != new)
    file = tmp_path_factory.mktemp("git") / "é f"
    if old is not None:
        file.write_bytes(old.encode())
    text = patch_text(HEADER, {file.name: (old, new)}).encode()
    command = ["git", "--git-dir=/dev/null", "apply", "--whitespace=nowarn"]
    subprocess.run(command, input=text, cwd=file.parent, check=True)
    assert (file.read_bytes().decode() if file.exists() else None) == new


def test_a_written_patch_has_one_place_even_when_lines_shift():
    old, new = f"1\n2\n{TWIN}3\n{TWIN}4\n", f"1\n2\n{CORRECTED}3\n{TWIN}4\n"
    filler = "".join(f"{number}\n" for number in range(10, 30))
    patch = parse_patch(patch_text(HEADER, {"f": (filler + old, filler + new)}), Path())
    assert result(patch, "x\n" + filler + old) == "x\n" + filler + new


def test_the_header_stays_text():
    purpose = 'a "b"\ndiff --git a/x b/x\n\\ \x1b\x7f 😀'
    text = patch_text(HEADER | {"purpose": purpose}, {"f": (None, "x")})
    assert parse_patch(text, Path()).purpose == purpose


def test_only_its_line_number_decides_between_twins(make):
    old, new = f"1\n{TWIN}{TWIN}", f"1\n{TWIN}{CORRECTED}"
    patch = make("twin", diff("a.py", old, new))
    assert result(patch, old) == new
    assert "matches 2 places" in result(patch, "0\n" + old)
    assert not patch.is_in(lambda _: f"1\n{CORRECTED}{TWIN}")


def test_order_tells_apart_the_fixes_to_twins(make):
    patch = make("twin", diff("a.py", f"1\n{TWIN}2\n{TWIN}", f"1\n{CORRECTED}2\n{CORRECTED}"))
    assert result(patch, f"0\n1\n{TWIN}2\n3\n{TWIN}") == f"0\n1\n{CORRECTED}2\n3\n{CORRECTED}"


def test_there_is_no_fuzz(patches):
    assert "does not match" in result(patches[0], ORIGINAL.replace("line2 = 2", "line2  = 2"))


def test_a_deletion_at_the_end_is_not_there_before_it_is_made(make):
    patch = make("shorter", diff("a.py", ORIGINAL + "last\n", ORIGINAL))
    assert not patch.is_in(lambda _: ORIGINAL + "last\n")
    assert not patch.is_in(lambda _: ORIGINAL + "another\n")


@pytest.mark.parametrize(
    ("versions", "version", "fits"),
    [
        ("==0.5.6", "0.5.6.dev3+g1234", True),
        ("==0.5.6", "0.5.6rc1", True),
        ("==0.5.6", "0.5.6+cu128", True),
        ("==0.5.6", "0.5.6.post1", False),
        ("==0.5.6.post1", "0.5.6.post1+cu128", True),
        ("<0.5.7", "0.5.7.dev1", False),
        ("==0.5.6rc1", "0.5.6rc1", True),
    ],
)
def test_ranges(make, versions, version, fits):
    patch = make("first", diff("a.py", ORIGINAL, FIXED), versions=versions)
    assert patch.fits(installed().release(f"sglang=={version}")) == fits


def test_the_signature_of_format_patch_is_not_a_hunk(make):
    assert (
        result(make("mail", diff("a.py", ORIGINAL, FIXED) + "-- \n2.39.5\n\n"), ORIGINAL) == FIXED
    )


@pytest.mark.parametrize(
    ("header", "body", "complaint"),
    [
        ({"format": 2}, None, "format = 1"),
        ({"versions": "0.1"}, None, "Invalid specifier"),
        ({"requires": "first"}, None, "list of strings"),
        ({"require": []}, None, "unknown key"),
        ({"fixed_in": "soon"}, None, "Invalid version"),
        ({}, diff("a.py", ORIGINAL, FIXED) + "+more\n", "longer than its header"),
        ({}, "", "diff --git"),
        ({}, diff("a.py", ORIGINAL, FIXED)[:-20], "shorter than its header"),
        ({}, "diff --git a/x b/y\nrename from x\nrename to y\n", "not part of a change"),
        ({}, "diff --git a/x b/x\nnew file mode 120000\n", "not part of a change"),
    ],
)
def test_invalid_patch_files(make, header, body, complaint):
    with pytest.raises(UsageError, match=complaint):
        make("first", diff("a.py", ORIGINAL, FIXED) if body is None else body, **header)


def test_a_patch_file_saved_on_windows(patches, tmp_path):
    path = tmp_path / "windows.patch"
    path.write_bytes(patches[0].text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert load_patch(path).diff == patches[0].diff
