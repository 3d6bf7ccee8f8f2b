"""The mirror keeps itself small."""

import hashlib
import subprocess

import pytest

from patch_support import use_folder_as_index, write_wheel
from toolgraft._registry import installed
from toolgraft_tools.releases import Mirror

PATH = "python/sglang/a.py"
# Hardly compressible, so that only sharing between releases saves room.
SHARED = "".join(f"# {hashlib.sha256(bytes([number])).hexdigest()}\n" for number in range(256))


def release(number):
    return installed().release(f"sglang==9.{number}")


def content(number):
    return f"{SHARED}a = {number}\n".encode()


@pytest.fixture
def packs(tmp_path, monkeypatch):
    """The folder of packs in a mirror that is one release short of a repack."""
    wheels = use_folder_as_index(tmp_path, monkeypatch)
    for number in range(3):
        write_wheel(wheels, f"9.{number}", {"a.py": content(number)})
    monkeypatch.setattr("toolgraft_tools.releases.store.MAX_PACKS", 3)
    Mirror(print).open_all(map(release, range(2)))
    return tmp_path / "cache" / "mirror-v1" / "sglang.git" / "objects" / "pack"


def sizes(packs):
    return [pack.stat().st_size for pack in packs.glob("*.pack")]


def test_a_fetch_repacks_it_while_another_process_reads(packs, tmp_path):
    before = sizes(packs)
    (packs / "tmp_pack_killed").touch()
    command = ["git", "--git-dir", packs.parents[1], "cat-file", "--batch"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as reader:
        reader.stdin.write(f"v9.0:{PATH}\n".encode())
        reader.stdin.flush()
        assert b" blob " in reader.stdout.readline()  # so it has listed the old packs
        Mirror(print).open(release(2))
        assert content(1) in reader.communicate(f"v9.1:{PATH}\n".encode(), timeout=30)[0]

    (after,) = sizes(packs)
    assert (len(before), after < sum(before), list(packs.glob("tmp_*"))) == (2, True, [])
    snapshots = Mirror(print, offline=True).open_all(map(release, range(3)))
    assert [each.read(PATH) for each in snapshots] == list(map(content, range(3)))
    snapshots[1].check_out(tmp_path / "tree", [PATH])
    assert (tmp_path / "tree" / PATH).read_bytes() == content(1)


def test_a_failed_repack_stops_nothing_and_a_reader_tries_none(packs):
    blocker, notes = packs / "tmp_folder", []
    blocker.mkdir()
    assert Mirror(notes.append).open(release(2)).read(PATH) == content(2)
    assert "could not be repacked" in notes[-1]
    blocker.rmdir()
    Mirror(print).open(release(2))
    assert len(sizes(packs)) == 3
