"""Files as toolgraft 0.1.0 wrote them. They must go on opening, so these texts never change."""

from functools import partial
from pathlib import Path

import pytest

from patch_support import DONE, outcome, start, states, use_folder_as_index, use_index, write_wheel
from toolgraft import ToolgraftError
from toolgraft._patches.patch import parse_patch
from toolgraft_tools.patching import manager
from toolgraft_tools.patching.patch_writer import header_of, patch_text
from toolgraft_tools.releases import Mirror
from toolgraft_tools.releases.store import Store

PATCH = """\
format = 1
name = "two"
engine = "sglang"
purpose = "Count to two"
versions = ">=0.1,<0.2"
upstream = "https://example.invalid/pull/2"
upstream_status = "merged"
fixed_in = "0.2.0"
cases = ["hermes/one-call"]

diff --git a/python/sglang/a.py b/python/sglang/a.py
--- a/python/sglang/a.py
+++ b/python/sglang/a.py
@@ -1 +1 @@
-a = 1
+a = 2
diff --git a/python/sglang/b.py b/python/sglang/b.py
--- a/python/sglang/b.py
+++ b/python/sglang/b.py
@@ -1 +1 @@
-b = 1
+b = 2
"""
RECEIPT = """\
{
  "files": {
    "python/sglang/a.py": "1382c01db535c28d9d2e3137ea7b6ff14ed03537bc4dab2e8d40182bd48bbd69",
    "python/sglang/b.py": "17dd98c94951360cbd9b278de6650598290a9f9121367458640c94bfbbd2c037"
  },
  "format": 1,
  "version": "0.1.0"
}"""
JOURNAL = """\
{"format": 1, "release": "sglang==0.1.0", "moves": [{"path": "sglang/a.py", \
"before": "cb78bd8a17f7b751fe0d4663366dcbc257204033ef7ddd64b1f2969573b5b2e2", \
"after": "1382c01db535c28d9d2e3137ea7b6ff14ed03537bc4dab2e8d40182bd48bbd69"}, \
{"path": "sglang/b.py", \
"before": "8145ffb7ae49189a29786d78eb695e736fcb0834b0d93195ad8137160ca8b4a9", \
"after": "17dd98c94951360cbd9b278de6650598290a9f9121367458640c94bfbbd2c037"}, \
{"path": ".toolgraft/sglang/two.patch", "before": null, \
"after": "04e3642621d511bba34cc021a590340f810111710369698a284e9070da84e70d"}, \
{"path": ".toolgraft/sglang/receipt.json", "before": null, \
"after": "34fd2a8c49dc6f9c70239dbb584d4d290c6b75d31be169d542f4526214e8bbe9"}]}"""

STOCK = {"sglang/a.py": "a = 1\n", "sglang/b.py": "b = 1\n"}
APPLIED = {
    "sglang/a.py": "a = 2\n",
    "sglang/b.py": "b = 2\n",
    ".toolgraft/.gitignore": "*\n",
    ".toolgraft/sglang/receipt.json": RECEIPT,
    ".toolgraft/sglang/two.patch": PATCH,
}
HALFWAY = {
    "sglang/a.py": "a = 2\n",
    "sglang/b.py": "b = 1\n",
    ".toolgraft/.gitignore": "*\n",
    ".toolgraft/pending/0.old": "a = 1\n",
    ".toolgraft/pending/1": "b = 2\n",
    ".toolgraft/pending/1.old": "b = 1\n",
    ".toolgraft/pending/2": PATCH,
    ".toolgraft/pending/3": RECEIPT,
}


def write(tree, files):
    for path, text in files.items():
        (tree.root / path).parent.mkdir(parents=True, exist_ok=True)
        (tree.root / path).write_text(text)


def files_of(tree):
    files = (file for file in tree.root.rglob("*") if file.is_file() and file.stem != "__init__")
    return {str(file.relative_to(tree.root)): file.read_text() for file in files}


def test_a_patch_file(tree):
    patch = parse_patch(PATCH, Path())
    assert (str(patch.fixed_in), patch.cases) == ("0.2.0", ("hermes/one-call",))
    write(tree, STOCK)
    manager.apply(tree, [patch])
    assert files_of(tree) == APPLIED
    changes = {f"python/{path}": (text, APPLIED[path]) for path, text in STOCK.items()}
    assert patch_text(header_of(patch), changes) == PATCH


def test_a_receipt_and_the_copy_of_a_patch(tree):
    write(tree, APPLIED | {"sglang/b.py": "b = 3\n"})
    (status,) = manager.status(tree, [])
    assert (status.state, "sglang/b.py" in status.detail) == ("edited", True)
    write(tree, APPLIED)
    assert states(manager.revert(tree, [])) == {"two": "not-applied"}
    assert files_of(tree) == STOCK


@pytest.mark.parametrize(("name", "expected"), [("journal.json", APPLIED), ("undo.json", STOCK)])
def test_an_interrupted_run(tree, name, expected):
    write(tree, HALFWAY | {f".toolgraft/pending/{name}": JOURNAL})
    manager.status(tree, [])
    assert files_of(tree) == expected


def test_the_mirror_s_place_tags_and_commits(tree, tmp_path, monkeypatch):
    use_index(tmp_path, monkeypatch)
    store = Store(tmp_path / "cache" / "mirror-v1" / "sglang.git")
    files = {"python/sglang/a.py": b"a = 1\n", "python/sglang/z.py": b""}
    store.add(tree.release.version, files, "sglang-9.0-py3-none-any.whl")
    assert store.git("rev-parse", "v0.1.0") == b"60eb9124cd9ec69f0e7e215a1d90cbd7da2dcd1a\n"
    assert Mirror(print, offline=True).open(tree.release).read_many(files) == files


def test_a_mirror_without_data_files_gains_them_and_keeps_its_tags(tree, tmp_path, monkeypatch):
    wheels = use_folder_as_index(tmp_path, monkeypatch)
    write_wheel(wheels, "0.1.0", {"a.py": "a = 1\n", "a.json": "{}", "a.bin": b"\0"})
    store = Store(tmp_path / "cache" / "mirror-v1" / "sglang.git")
    store.add(tree.release.version, {"python/sglang/a.py": b"a = 1\n"}, "old.whl")
    store.git("update-ref", "-d", "refs/whole/v0.1.0")
    tags = store.git("for-each-ref")

    offline = Mirror(print, offline=True).open(tree.release)
    assert offline.read("python/sglang/a.py") == b"a = 1\n"
    with pytest.raises(ToolgraftError, match="without its data files"):
        offline.read("python/sglang/a.json")
    fetch = partial(Mirror(print).open(tree.release).read, "python/sglang/a.json")
    children = [start(lambda: fetch() != b"{}") for _ in range(2)]
    assert list(map(outcome, children)) == [DONE, DONE]
    assert list(offline.whole.blobs) == ["python/sglang/a.json", "python/sglang/a.py"]
    assert store.git("for-each-ref", "refs/tags") == tags
