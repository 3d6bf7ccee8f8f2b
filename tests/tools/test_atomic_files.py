"""Files and folders appear complete or not at all."""

import os

import pytest

from toolgraft_tools.files import creating_folder, replace_text, replacing


def test_a_failed_write_keeps_the_old_file_and_leaves_nothing_behind(tmp_path):
    path = tmp_path / "a"
    path.write_text("old")

    def write():
        with replacing(path) as temporary:
            temporary.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write()
    assert {each.name: each.read_text() for each in tmp_path.iterdir()} == {"a": "old"}


def test_nothing_is_written_through_a_hard_link(tmp_path):
    (tmp_path / "a").write_text("old")
    os.link(tmp_path / "a", tmp_path / "b")
    replace_text(tmp_path / "a", "new")
    assert [(tmp_path / name).read_text() for name in "ab"] == ["new", "old"]


def test_a_private_file_is_private_before_it_has_content(tmp_path):
    with replacing(tmp_path / "a", 0o600) as temporary:
        assert temporary.stat().st_mode & 0o777 == 0o600


def test_a_killed_run_s_temporary_file_is_replaced(tmp_path):
    (tmp_path / "left").write_text("stale")
    replace_text(tmp_path / "a", "new", tmp_path / "left")
    assert {each.name: each.read_text() for each in tmp_path.iterdir()} == {"a": "new"}


def test_a_folder_appears_only_when_it_is_complete(tmp_path):
    with creating_folder(tmp_path / "a") as new:
        new.mkdir()
        assert not (tmp_path / "a").exists()
    assert [each.name for each in tmp_path.iterdir()] == ["a"]
