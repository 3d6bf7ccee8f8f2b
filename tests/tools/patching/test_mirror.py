"""The release mirror, filled from a package index on this machine."""

import os
import re
from types import SimpleNamespace

import pytest

from patch_support import http_server, use_index, write_wheel
from toolgraft import ToolgraftError
from toolgraft._registry import installed
from toolgraft_tools.releases import Mirror

KERNEL_BYTES = 2 << 20


def release(version):
    return installed().release(f"sglang=={version}")


@pytest.fixture
def index(tmp_path, monkeypatch):
    state = SimpleNamespace(sent=0, honours_ranges=True, status=200, logins=set())
    files = {"a.py": "a = 1\n", "kernel.so": bytes(KERNEL_BYTES), "../escape.py": "", "z.py": ""}
    state.wheel = write_wheel(tmp_path, "9.0", files).read_bytes()
    marks = {"9.0": "", "9.1": "data-yanked", "9.2rc1": "", "9.2": ""}
    page = "".join(
        f'<a href="/files/{name}" {mark}>{name}</a>'
        for version, mark in marks.items()
        for name in [f"sglang-{version}-py3-none-any.whl"]
    )

    def answer(path, headers):
        if path == "/simple/sglang/":
            state.logins.add(headers["Authorization"])
            return state.status, {"Content-Type": "text/html"}, page.encode()
        if not state.honours_ranges:
            return 200, {}, state.wheel
        start, end = map(int, re.findall(r"\d+", headers["Range"]))
        state.sent += end + 1 - start
        extent = {"Content-Range": f"bytes {start}-{end}/{len(state.wheel)}"}
        return 206, extent, state.wheel[start : end + 1]

    with http_server(answer) as address:
        use_index(tmp_path, monkeypatch, INDEX_URL=f"{address}/simple")
        yield state


@pytest.mark.parametrize("honours_ranges", [True, False])
def test_only_the_python_files_are_fetched_and_then_work_offline(index, honours_ranges):
    index.honours_ranges = honours_ranges
    Mirror(print).open(release("9.0"))
    assert index.sent < KERNEL_BYTES / 4

    offline = Mirror(print, offline=True)
    snapshot = offline.open(release("9.0.0"))
    assert list(snapshot.blobs) == ["python/sglang/a.py", "python/sglang/z.py"]
    assert snapshot.read("python/sglang/a.py") == b"a = 1\n"
    with pytest.raises(ToolgraftError, match="without --offline"):
        offline.open(release("9.2"))


def test_a_range_has_only_final_releases_that_are_not_yanked(index):
    assert Mirror(print).releases(release("9").engine, ">=9") == [release("9.0"), release("9.2")]
    with pytest.raises(ToolgraftError, match=r"no wheel of sglang==9\.3; the nearest are .*9\.2"):
        Mirror(print).open(release("9.3"))


def test_an_index_that_is_down_leaves_what_is_mirrored(index, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", os.environ["PIP_INDEX_URL"].replace("//", "//me:secret@"))
    Mirror(print).open(release("9.0"))
    assert index.logins == {"Basic bWU6c2VjcmV0"}
    index.status, notes = 503, []
    assert Mirror(notes.append).releases(release("9").engine) == [release("9.0")]
    assert "HTTP 503" in notes[0]
    assert "secret" not in notes[0]


def test_uv_s_index_comes_before_pip_s(index, monkeypatch, tmp_path):
    monkeypatch.setenv("UV_DEFAULT_INDEX", os.environ["PIP_INDEX_URL"])
    monkeypatch.setenv("PIP_INDEX_URL", tmp_path.as_uri())
    assert release("9.2") in Mirror(print).releases(release("9").engine)


def test_a_damaged_wheel_is_not_mirrored(index):
    index.wheel = index.wheel[:1000]
    with pytest.raises(ToolgraftError, match="an invalid wheel"):
        Mirror(print).open(release("9.0"))
    assert Mirror(print).mirrored(release("9").engine) == []


def test_an_index_whose_address_is_none(tmp_path, monkeypatch):
    use_index(tmp_path, monkeypatch, INDEX_URL="http://me:secret@[127.0.0.1/simple")
    with pytest.raises(ToolgraftError, match="address is not valid") as refusal:
        Mirror(print).open(release("9.0"))
    assert "secret" not in str(refusal.value)
