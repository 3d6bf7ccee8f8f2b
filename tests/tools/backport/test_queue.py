"""A team's folder of patches, through `patch import`, `upgrade`, `export` and `show`."""

import json
import os
import shlex
import shutil
from functools import partial
from pathlib import Path

import pytest

from in_memory import release
from patch_support import (
    commit_release,
    diff,
    git,
    outcome,
    record_installation,
    run_in_process,
    snapshot,
    start,
    use_folder_as_index,
    use_git_identity,
    write_wheel,
)
from support import assert_refused
from toolgraft._patches.patch import load_folder, load_patch
from toolgraft._patches.tree import Tree
from toolgraft_tools.bundle.loader.texts import patched_texts
from toolgraft_tools.releases import Mirror


def module(name, value="text"):
    return f"def {name}(text):\n    print('{name}', text)\n    return {value}\n"


NAMES = ("same", "taken", "moved", "clash", "rewritten")
FIRST = {"__init__.py": "", "x.json": "[\n1\n]\n"} | {f"{name}.py": module(name) for name in NAMES}
FIRST["notes.py"] = NOTES = "from json import loads\n\n\n" + module("notes").replace(
    "    return", "    # Decode it\n    text = loads(text)\n    return"
)
FIXED = "text.strip()"
SECOND = FIRST | {f"{name}.py": module(name, FIXED) for name in ("taken", "rewritten")}
THIRD = {path.replace("moved", "new/home"): text for path, text in SECOND.items()} | {
    "notes.py": module("notes"),
    "clash.py": module("clash", "text[1:]"),
    "rewritten.py": "def rewritten(parts):\n    yield from parts\n",
}
RELEASES = {
    "9.0": FIRST,
    "9.1": SECOND | {"same.py": module("same", "0")},
    "9.2": SECOND | {"dropped.py": module("dropped")},
    "9.3": THIRD,
}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("index")
    (folder / "wheels").mkdir()
    for version, files in RELEASES.items():
        write_wheel(folder / "wheels", version, files)
    return folder


@pytest.fixture
def toolgraft(home, tmp_path, capsys, monkeypatch):
    use_folder_as_index(home, monkeypatch)
    use_git_identity(monkeypatch)
    monkeypatch.chdir(tmp_path)
    return partial(run_in_process, capsys, monkeypatch, "patch")


def write_patch(name, body, versions="==9.0", more=""):
    header = f'name = "{name}"\nengine = "sglang"\npurpose = "Ours"\nversions = "{versions}"\n'
    Path("queue").mkdir(exist_ok=True)
    Path(f"queue/{name}.patch").write_text(f"# A comment\nformat = 1\n{header}{more}\n{body}")


def stripping(name):
    return diff(f"{name}.py", module(name), module(name, FIXED))


def installation(version):
    root = Mirror(lambda _: None).open(release(version)).export(Path(version))
    record_installation(root, release(version))
    return root


def by_name(result, key):
    return {each["name"]: each[key] for each in json.loads(result.stdout)["patches"]}


UPGRADE = "upgrade", "--patch-dir", "queue", "--to", "sglang==9.3", "--json"


def test_a_version_bump(toolgraft):
    for name in NAMES:
        write_patch(name, stripping(name), more='author = "A <a@example.invalid>"\n')
    louder = diff("moved.py", module("moved", FIXED), module("moved", "text.upper()"))
    write_patch("louder", louder, more='requires = ["moved"]\n')
    site = "--target", installation("9.3"), "--patch-dir", "queue"
    result = toolgraft("apply", *site)
    assert (result.returncode, "clash, louder, moved, rewritten" in result.stderr) == (0, True)
    assert toolgraft("status", *site, "--strict").returncode == 1

    result = toolgraft(*UPGRADE)
    assert result.returncode == 1
    assert by_name(result, "verdict") == {
        "same": "applies",
        "taken": "upstream",
        "rewritten": "upstream",
        "moved": "ported",
        "louder": "ported",
        "clash": "needs-person",
    }
    same, taken = (load_patch(Path(f"queue/{name}.patch")) for name in ("same", "taken"))
    assert (same.versions, same.text[:11]) == (">=9.0,<=9.3,!=9.1", "# A comment")
    assert (taken.versions, str(taken.fixed_in)) == ("==9.0", "9.1")
    strict = toolgraft("apply", *site, "--strict", "--json")
    assert (strict.returncode, json.loads(strict.stdout)["targets"][0]["left_behind"]) == (
        1,
        ["clash"],
    )

    tree = Path(by_name(result, "work_tree")["clash"])
    assert git(tree, "status", "--porcelain") == "UU python/sglang/clash.py\n"
    assert not (tree / "python/sglang/taken.py").exists()
    assert git(tree, "show", "HEAD:python/sglang/taken.py") == THIRD["taken.py"]
    (tree / ".git/objects/info/alternates").unlink()  # as on a machine without the mirror
    (tree / "python/sglang/clash.py").write_text(module("clash", "text[1:].strip()"))
    assert toolgraft(*shlex.split(by_name(result, "finish")["clash"])[2:]).returncode == 0
    assert {each.author for each in load_folder(Path("queue"))} == {"A <a@example.invalid>", None}
    assert load_patch(Path("queue/clash-sglang-9.3.patch")).author

    assert toolgraft("apply", *site, "--strict").returncode == 0
    assert Path("9.3/python/sglang/new/home.py").read_text() == module("moved", "text.upper()")
    again = toolgraft(*UPGRADE)
    assert (again.returncode, any(by_name(again, "written").values())) == (0, False)


def test_a_patch_that_applies_but_would_fail(toolgraft):
    importing = "from sglang.gone import x\n" + module("same", "x")
    write_patch("broken", diff("same.py", module("same"), importing), ">=9.0")
    before = snapshot("queue")
    result = toolgraft(*UPGRADE, "--dry-run")
    assert (result.returncode, snapshot("queue")) == (1, before)
    assert "there is no module sglang.gone" in by_name(result, "detail")["broken"]


@pytest.mark.parametrize(
    "body",
    [
        diff("notes.py", NOTES, NOTES.replace("Decode it", "Ours")),
        diff("notes.py", NOTES, NOTES.replace("json", "orjson")),
        diff("taken.py", module("taken"), "import hooks\n" + module("taken", FIXED)),
        diff("dropped.py", "", module("dropped")),
    ],
    ids=["a comment", "an import", "an import beside what is upstream", "taken and then dropped"],
)
def test_a_patch_that_the_release_lacks_is_not_retired(toolgraft, body):
    write_patch("ours", body)
    result = toolgraft(*UPGRADE)
    assert by_name(result, "verdict") == {"ours": "needs-person"}
    assert load_patch(Path("queue/ours.patch")).fixed_in is None


def test_a_port_names_the_comment_that_it_leaves_out(toolgraft):
    write_patch(
        "ours", diff("notes.py", NOTES, NOTES.replace("Decode it", "X")) + stripping("moved")
    )
    result = toolgraft(*UPGRADE)
    assert by_name(result, "verdict") == {"ours": "ported"}
    assert "comments at python/sglang/notes.py" in by_name(result, "warnings")["ours"][0]


def test_two_backports_to_one_file_are_stacked(toolgraft):
    for name in ("one", "two"):
        body = diff("same.py", module("same"), module("same") + "\n\n" + module(name))
        write_patch(name, body, "==9.3")
        Path(f"queue/{name}.patch").rename(f"queue/{name}-sglang-9.3.patch")
    apply = "apply", "--target", installation("9.3"), "--patch-dir", "queue"
    result = toolgraft(*apply)
    assert (result.returncode, "alone, but not after one" in result.stderr) == (1, True)
    assert by_name(toolgraft(*UPGRADE), "verdict") == {"one": "applies", "two": "ported"}
    assert toolgraft(*apply).returncode == 0
    text = Path("9.3/python/sglang/same.py").read_text()
    assert all(module(name) in text for name in ("same", "one", "two"))


def test_a_killed_upgrade_loses_nothing(toolgraft):
    write_patch("moved", stripping("moved"), ">=9.0")  # so the old file must be narrowed too
    shutil.copytree("queue", "original")
    assert toolgraft(*UPGRADE).returncode == 0
    finished = {each.path: each.text for each in load_folder(Path("queue"))}
    shutil.rmtree("queue")
    shutil.copytree("original", "queue")
    renames = []

    def killed_between_the_files():
        real_replace = Path.replace
        Path.replace = lambda *paths: (
            os._exit(9) if renames else renames.append(real_replace(*paths))
        )
        toolgraft(*UPGRADE)

    assert outcome(start(killed_between_the_files)) == 9
    assert [each.diff for each in load_folder(Path("queue"))] == [stripping("moved")]
    assert toolgraft(*UPGRADE).returncode == 0
    assert {each.path: each.text for each in load_folder(Path("queue"))} == finished


def test_a_fork_s_commits_survive_import_and_export(toolgraft, monkeypatch):
    fork = Path("fork")
    package = Mirror(lambda _: None).open(release("9.0")).export(fork) / "sglang"
    commit_release(fork, "base")

    def commit(author, message):
        monkeypatch.setenv("GIT_AUTHOR_NAME", author)
        git(fork, "add", "-A")
        git(fork, "commit", "-qm", message, "--date=2025-01-31T12:00:00+05:30")

    (package / "taken.py").write_text(module("taken", FIXED))
    commit(
        "Zoë O'Neil, Jr",
        f"[Bugfix] Strip it\n\nFrom now on.\n\ncommit {'a' * 40} upstream.",
    )
    (package / "taken.py").write_text(module("taken", "text.upper()"))
    commit("B, b", "Shout ✓ " + "very " * 30 + "loudly")
    (package / "same.py").rename(package / "alike.py")
    (package / "run me.sh").write_bytes(b"true\r\nno newline")
    (package / "run me.sh").chmod(0o755)
    (package / "x.json").write_text("[\n2\n]\n")
    commit("C", "Add\xa0files")

    result = toolgraft("import", "base..", "--repo", fork, "--out", "queue", "--json")
    assert list(by_name(result, "releases").values()) == [
        ["9.0"],
        ["9.0", "9.1", "9.2", "9.3"],
        ["9.0", "9.2", "9.3"],
    ]
    assert "author: C <test@" in toolgraft("show", "add-files", "--patch-dir", "queue").stdout
    export = "export", "--patch-dir", "queue", "--engine", "sglang==9.0", "--out"
    files = toolgraft(*export, "series").stdout.split()
    log = partial(git, fork, "log", "--format=%T %an <%ae> %aI%n%B", "base..")
    wanted = log()
    git(fork, "checkout", "-q", "--detach", "base")
    git(fork, "am", "-q", "--keep-non-patch", "--keep-cr", *(f"../{file}" for file in files))
    assert log() == wanted

    assert toolgraft("import", "series", "--out", "again").returncode == 0
    texts = [[each.text for each in load_folder(Path(name))] for name in ("queue", "again")]
    assert texts[0] == texts[1]
    assert_refused(toolgraft(*export, "queue", "--force"), "is not from an export")


@pytest.mark.parametrize("undone", [["same"], ["same", "taken"]], ids=["in part", "wholly"])
def test_a_patch_that_undoes_an_earlier_one(toolgraft, undone):
    write_patch("strip", stripping("same") + stripping("taken"))
    body = "".join(diff(f"{name}.py", module(name, FIXED), module(name)) for name in undone)
    write_patch("undo", body, more='requires = ["strip"]\n')
    root = installation("9.0")
    site, stock = ("--target", root, "--patch-dir", "queue", "--json"), snapshot(root / "sglang")
    wanted = {
        f"python/sglang/{name}.py": module(name, "text" if name in undone else FIXED)
        for name in ("same", "taken")
    }
    tree, ordered = Tree(release("9.0"), root), load_folder(Path("queue"))
    texts, problems = patched_texts(tree, ordered)  # as a bundle applies them
    assert ({path: texts.get(path, tree.read(path)) for path in wanted}, problems) == (wanted, {})

    def states():
        (target,) = json.loads(toolgraft("status", "strip", "undo", *site).stdout)["targets"]
        return [each["state"] for each in target["patches"]]

    assert states() == ["not-applied", "not-applied"]
    assert toolgraft("apply", "strip", *site).returncode == 0
    assert states() == ["applied", "not-applied"]
    assert toolgraft("apply", *site).returncode == 0
    assert states() == ["applied", "applied"]
    assert {path: Path("9.0", path).read_text() for path in wanted} == wanted
    assert toolgraft("revert", *site).returncode == 0
    assert (states(), snapshot(root / "sglang")) == (["not-applied", "not-applied"], stock)


def test_a_folder_of_plain_diffs(toolgraft):
    Path("plain").mkdir()
    files = {
        "9-first.diff": "\ufeff" + stripping("same").replace("\n", "\r\n"),
        "10-second.patch": "Return one\n\nAs agreed.\n\n"
        + diff("same.py", module("same", FIXED), module("same", "1")),
        "11-stale.patch": diff("same.py", "a\n", "b\n"),
        "12-outside.patch": stripping("taken") + stripping("x").replace("python/sglang/x", "setup"),
        "13-tests.patch": stripping("x").replace("python/sglang/", "test/"),
    }
    for name, text in files.items():
        Path("plain", name).write_bytes(text.encode())
    command = "import", "plain", "--engine", "sglang==9.0", "--out", "queue", "--json"
    result = toolgraft(*command)
    statuses = ["imported", "imported", "no-fit", "refused", "skipped"]
    assert (result.returncode, list(by_name(result, "status").values())) == (1, statuses)
    assert [each.requires for each in load_folder(Path("queue"))] == [(), ("first",)]
    second = load_patch(Path("queue/0002-second.patch"))
    assert (second.purpose, second.message) == ("Return one", "As agreed.")
    assert_refused(toolgraft("import", "queue", "--out", "other"), "already a patch file")

    Path("queue/0001-first.patch").write_text(Path("queue/0001-first.patch").read_text() + "\n")
    assert_refused(toolgraft(*command), "is in the way")
    assert_refused(toolgraft("import", "plain", "--out", "plain"), "cannot share a folder")


def test_a_mail_with_crlf_above_its_diff(toolgraft):
    head = "From: A <a@example.invalid>\nSubject:\n =?utf-8?q?=5BPATCH=5D_a=C2=A0b?=\n\nWhy\n---\n"
    Path("one.patch").write_bytes((head.replace("\n", "\r\n") + stripping("same")).encode())
    assert toolgraft("import", "one.patch", "--out", "queue").returncode == 0
    (patch,) = load_folder(Path("queue"))
    assert (patch.purpose, patch.message, patch.diff) == ("a\xa0b", "Why", stripping("same"))


def test_paths_that_leave_the_package(toolgraft):
    escaping = diff("../../setup.py", "a\n", "b\n")
    Path("out.diff").write_text(escaping)
    assert_refused(toolgraft("import", "out.diff", "--out", "queue"), "cannot be in a package")
    write_patch("out", escaping)
    for command in (UPGRADE, ("export", "--patch-dir", "queue")):
        assert_refused(toolgraft(*command), "only files under python/sglang/")


def test_patch_new_takes_data_files(toolgraft):
    package = installation("9.0") / "sglang"
    (package / "x.json").write_text("[]\n")
    (package / "y.jinja").write_text("{{ y }}\n")
    (package / "z.bin").write_bytes(b"\0")
    made = json.loads(toolgraft("new", "data", "--target", package, "--json").stdout)
    assert [Path(path).name for path in made["files"]] == ["x.json", "y.jinja"]
    assert made["left_out"] == ["python/sglang/z.bin"]
    assert toolgraft("check", "data", "--patch-dir", ".").returncode == 0
