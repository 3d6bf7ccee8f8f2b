import json

from patch_support import run_in_process, use_folder_as_index, write_wheel


def test_releases_past_the_newest_tested_one_are_new(tmp_path, monkeypatch, capsys):
    wheels = use_folder_as_index(tmp_path, monkeypatch)
    for version in ("0.5.10", "1.0.1", "1.0.1.post1", "1.1.0rc1", "1.2.0"):
        write_wheel(wheels, version, {"__init__.py": ""})
    (wheels / "vllm-0.35.0-py3-none-any.whl").touch()
    result = run_in_process(capsys, monkeypatch, "releases", "--json")
    listed = json.loads(result.stdout)["releases"]
    assert {"release": "vllm==0.13.0", "status": "tested"} in listed
    assert [each["release"] for each in listed if each["status"] == "new"] == [
        "sglang==1.0.1.post1",
        "sglang==1.2.0",
    ]
