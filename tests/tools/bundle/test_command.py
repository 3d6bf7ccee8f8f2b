"""`toolgraft bundle`: what it writes, and what it refuses."""

import errno
import json
import os
from functools import partial
from pathlib import Path

import pytest

from bundle_support import run_bare, write_files, write_patch
from patch_support import (
    DONE,
    FIXED,
    NEVER_STRUCK,
    ORIGINAL,
    diff,
    run_in_process,
    snapshot,
    struck_at,
)
from support import assert_refused, cli, install_plugin
from toolgraft import ToolgraftError
from toolgraft_tools.bundle.folder import MANIFEST, write_bundle

CHANGE = diff("a.py", ORIGINAL, FIXED)
OLD = {"kept/a.py": b"old", "dropped/b.py": b"old too"}
NEW = {"kept/a.py": b"new", "added.py": b"new too"}


@pytest.fixture
def bundle(capsys, monkeypatch):
    return partial(run_in_process, capsys, monkeypatch, "bundle")


def files_in(folder):
    files = (each for each in folder.rglob("*") if each.is_file() and each.name != MANIFEST)
    return {str(each.relative_to(folder)): each.read_bytes() for each in files}


def test_it_is_small_readable_by_all_and_only_toolgraft(bundle, tmp_path):
    folder, umask = tmp_path / "new" / "bundle", os.umask(0o077)
    try:
        result = bundle(folder, "--json")
    finally:
        os.umask(umask)
    assert (result.returncode, result.stderr) == (0, "")
    report = json.loads(result.stdout)
    assert [each["engine"] for each in report["engines"]] == ["sglang", "vllm"]
    assert report["bytes"] == sum(map(len, files_in(folder).values())) < 2_000_000
    assert {each.name.partition("-")[0] for each in folder.iterdir()} == {
        *("sitecustomize.py", "toolgraft", "toolgraft_bundle"),
        *("toolgraft_formats", "toolgraft_sglang", "toolgraft_vllm"),
    }
    everything = [folder, *folder.rglob("*")]
    assert {each.lstat().st_mode & 0o777 for each in everything} == {0o644, 0o755}
    assert not {"scripted", "cases", "__pycache__"} & {each.name for each in everything}


def test_one_release_leaves_out_the_other_engine(bundle, tmp_path):
    own = write_patch(tmp_path / "own", "mine", ">0", CHANGE)
    result = bundle(tmp_path / "bundle", "--engine", "vllm==0.13.0", "--patch-dir", own)
    assert "Patches for vllm==0.13.0: native-call-ids\n" in result.stdout
    assert result.stderr == "Skipped, as they are not for vllm==0.13.0: mine.\n"
    files = files_in(tmp_path / "bundle")
    assert not any("sglang" in name for name in files)
    assert not any(b"sglang" in text for name, text in files.items() if "entry_points" in name)


def test_another_party_s_plugin_comes_along(python, tmp_path):
    source = """
import toolgraft
from toolgraft.grammar import ReasoningDetector, Tags

@toolgraft.hookimpl
def toolgraft_reasoning_detectors():
    yield ReasoningDetector(format="acme", tags=Tags("<hm>", "</hm>"))
"""
    install_plugin(tmp_path, "acme", source)
    install_plugin(tmp_path, "needy", "import yaml")
    result = cli("bundle", tmp_path / "bundle", PYTHONPATH=tmp_path)
    assert result.returncode == 0, result.stderr
    (warning,) = result.stderr.splitlines()
    assert "needy needs more than the bundle holds" in warning
    assert "yaml" in warning
    program = "import toolgraft; print(toolgraft.parse('<hm>a</hm>b', 'acme').reasoning)"
    assert run_bare(python, program, tmp_path / "bundle").stdout == "a\n"


@pytest.mark.parametrize(
    ("body", "header", "words"),
    [
        (diff("a.json", ORIGINAL, FIXED), {}, "only .py files"),
        (diff("../other.py", ORIGINAL, FIXED), {}, "only files under python/sglang/"),
        (CHANGE, {"requires": ["absent"]}, "requires the unknown patch absent"),
        (CHANGE, {"requires": ["mine"]}, "require each other"),
    ],
)
def test_a_patch_that_could_never_apply_is_refused(bundle, tmp_path, body, header, words):
    own = write_patch(tmp_path / "own", "mine", "==7.0", body, **header)
    assert_refused(bundle(tmp_path / "bundle", "--patch-dir", own), words)
    assert not (tmp_path / "bundle").exists()


@pytest.mark.parametrize(
    ("engine", "words"),
    [
        ("vlm", "Unknown engine"),
        ("vllm==new", "no valid version"),
        ("vllm==0.9", "0.13.0 or later"),
    ],
)
def test_a_bad_engine_is_refused(bundle, tmp_path, engine, words):
    assert_refused(bundle(tmp_path / "bundle", "--engine", engine), words)


def test_an_empty_name_is_not_the_current_folder(bundle):
    assert_refused(bundle(""), "DIR is empty")


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"bundle": "mine"}, "is a file"),
        ({"bundle/notes.txt": "mine"}, "is not a bundle"),
        ({f"bundle/{MANIFEST}": "[]"}, "damaged"),
        ({f"bundle/{MANIFEST}": '{"version": 2, "entries": []}'}, "later toolgraft"),
        (
            {f"bundle/{MANIFEST}": '{"version": 1, "entries": []}', "bundle/added.py": "mine"},
            "added.py is not part of the bundle",
        ),
    ],
)
def test_a_user_s_files_are_never_replaced(tmp_path, files, words):
    before = snapshot(write_files(tmp_path, files))
    with pytest.raises(ToolgraftError, match=words):
        write_bundle(tmp_path / "bundle", NEW)
    assert snapshot(tmp_path) == before


def test_a_volume_is_filled_and_filled_again_in_place(tmp_path):
    (tmp_path / "lost+found").mkdir()
    inode = tmp_path.stat().st_ino
    write_bundle(tmp_path, OLD)
    write_files(tmp_path, {"notes.txt": "mine", "__pycache__/stale.pyc": ""})
    write_bundle(tmp_path, NEW)
    assert files_in(tmp_path) == {**NEW, "notes.txt": b"mine"}
    assert tmp_path.stat().st_ino == inode


def test_a_full_disk_leaves_things_as_they_were(tmp_path, monkeypatch):
    write_bundle(tmp_path / "earlier", OLD)
    before = snapshot(tmp_path)

    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", full)
    for name in "earlier", "new":
        with pytest.raises(ToolgraftError, match="No space left"):
            write_bundle(tmp_path / name, NEW)
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("earlier", [OLD, None])
def test_a_killed_run_is_finished_by_the_next(tmp_path, monkeypatch, earlier):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    for step in range(200):
        folder = tmp_path / str(step)
        if earlier:
            write_bundle(folder, earlier)
        outcome = struck_at(step, lambda: os._exit(DONE), partial(write_bundle, folder, NEW))
        write_bundle(folder, NEW)
        assert files_in(folder) == NEW
        if outcome == NEVER_STRUCK:
            break
    assert 5 < step < 199
