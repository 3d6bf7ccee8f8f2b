"""Files as people save them, and the safety of input and output."""

import gzip
import json
import os

import pytest
from typer.testing import CliRunner

from support import cli, kimi_calls
from toolgraft import ToolgraftError, UsageError
from toolgraft_tools.cli import app
from toolgraft_tools.repair import json_records, pipeline, repair

SPOILED = {"role": "assistant", "content": "Hm.</think>Zürich."}
RIGHT = {"role": "assistant", "content": "Zürich.", "reasoning_content": "Hm."}
LINE, MENDED = (json.dumps(message).encode() + b"\n" for message in (SPOILED, RIGHT))


@pytest.fixture
def source(tmp_path):
    (tmp_path / "in").write_bytes(LINE)
    return tmp_path / "in"


@pytest.fixture(params=[40, json_records.CHUNK])
def _each_chunk_size(request, monkeypatch):
    monkeypatch.setattr(json_records, "CHUNK", request.param)


@pytest.mark.usefixtures("_each_chunk_size")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "layout",
    [
        lambda m: "\r\n{0}\r\n \r\n\r\n{0}".format(json.dumps(m, ensure_ascii=False)),
        lambda m: f"{json.dumps(m)}\r\ufeff{json.dumps(m)}\n",
        lambda m: f"{json.dumps([m])}\n" * 2,
        lambda m: json.dumps([m, m], separators=(",", ":")),
        lambda m: json.dumps([m, m], indent="\t").replace("\n", "\r\n"),
        lambda m: f"{json.dumps(m, indent=2)}\n" * 2,
    ],
)
def test_layout_and_encoding_stay(repaired, layout, encoding):
    assert repaired(layout(SPOILED).encode(encoding)) == layout(RIGHT).encode(encoding)
    assert (repaired.summary.records, repaired.summary.bad.count) == (2, 0)


@pytest.mark.parametrize("data", [b"", b"\n\n", b"[]", b"\xef\xbb\xbf"])
def test_a_file_with_no_records(repaired, data):
    assert repaired(data) == data
    assert repaired.summary.bad.count == 0


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        (LINE[:30], "is not JSON"),
        (b"[INFO] done", "is not JSON"),
        (LINE.strip() * 2, "is not JSON (more text"),
        (b"42", "is neither an object nor a list"),
        (LINE.strip().replace(b"Hm", b"\xe9"), "is not UTF-8"),
        (b'{"a":' * 100_000, "is nested too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_line_is_copied_and_reported(repaired, bad, words):
    assert repaired(bad + b"\n\n" + LINE + bad) == bad + b"\n\n" + MENDED + bad
    assert repaired.summary.bad.first == [1, 4]
    assert f"line 4 {words}" in repaired.reports[-1]


@pytest.mark.usefixtures("_each_chunk_size")
@pytest.mark.parametrize(("end", "lines"), [(b"]", [3]), (b"", [3, 6])])
def test_a_bad_element_of_an_array(repaired, end, lines):
    def array(line):
        return b"[\n  " + line.strip() + b',\n  {"a": "cut,\n    {"b": 1},\n  ' + line + end

    assert repaired(array(LINE)) == array(MENDED)
    assert repaired.summary.bad.first == lines


@pytest.mark.parametrize(("start", "comma", "end"), [(b"", b"", b""), (b"[", b",", b"]")])
def test_a_record_over_the_limit(repaired, monkeypatch, start, comma, end):
    monkeypatch.setattr(json_records, "CHUNK", 16)
    monkeypatch.setattr(json_records, "MAX_RECORD", 100)
    long = start + json.dumps(SPOILED | {"x": "y" * 1000}).encode() + comma + b"\n"
    assert repaired(long + LINE + end) == long + MENDED + end
    assert "line 1 has a record of over 100 characters" in repaired.reports[1]


def test_gzip_is_read_by_its_content_and_written_by_its_name(source, tmp_path):
    source.write_bytes(gzip.compress(LINE) * 2)
    for name in ("out", "out.gz"):
        repair(source, tmp_path / name, "kimi_k2")
    assert (tmp_path / "out").read_bytes() == MENDED * 2
    assert gzip.decompress((tmp_path / "out.gz").read_bytes()) == MENDED * 2


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (gzip.compress(LINE * 100)[:-9], "truncated or corrupt"),
        (gzip.compress(LINE)[:-8] + bytes(8), "truncated or corrupt"),
        (b"\x28\xb5\x2f\xfd", "zstd"),
    ],
    ids=["cut", "checksum", "zstd"],
)
def test_a_failure_leaves_the_old_output(source, tmp_path, data, words):
    source.write_bytes(data)
    (tmp_path / "out").write_text("old")
    with pytest.raises(UsageError, match=words):
        repair(source, tmp_path / "out", "kimi_k2")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {
        "in": data,
        "out": b"old",
    }


def test_progress_shows_and_an_interrupted_run_leaves_nothing(source, tmp_path, monkeypatch):
    def interrupt(line):
        assert not (tmp_path / "out").exists()
        if line == "100%: 1 records, 1 repaired":
            raise KeyboardInterrupt

    monkeypatch.setattr(pipeline, "PROGRESS_SECONDS", -1)
    with pytest.raises(KeyboardInterrupt):
        repair(source, tmp_path / "out", "kimi_k2", report=interrupt)
    assert list(tmp_path.iterdir()) == [source]


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
def test_the_input_is_never_the_output(source, tmp_path, link):
    if link:
        link(source, tmp_path / "out")
    with pytest.raises(UsageError, match="is the input"):
        repair(source, tmp_path / "out" if link else source, "kimi_k2")
    assert source.read_bytes() == LINE


@pytest.mark.parametrize(("name", "words"), [(".", "not a regular file"), ("a/b", "Cannot write")])
def test_an_unusable_output_path_is_refused(source, tmp_path, name, words):
    with pytest.raises(ToolgraftError, match=words):
        repair(source, tmp_path / name, "kimi_k2")


def test_a_private_input_gives_a_private_output(source, tmp_path):
    source.chmod(0o400)
    repair(source, tmp_path / "out", "kimi_k2")
    assert (tmp_path / "out").stat().st_mode & 0o777 == 0o600


def test_the_command_reads_a_pipe(tmp_path):
    command = ("repair", "-o", "out", "--model", "Kimi-K2.5")
    result = cli(*command, "-", "--json", stdin=LINE + b"oops\n", cwd=tmp_path)
    summary = json.loads(result.stdout)
    assert (result.returncode, summary["version"], summary["bad"]["first"]) == (1, 1, [2])
    assert "line 2 is not JSON" in result.stderr
    assert (tmp_path / "out").read_bytes() == MENDED + b"oops\n"


def test_a_dry_run_shows_a_few_changes_and_writes_nothing(source, tmp_path):
    hostile = SPOILED | {"content": "Hm. " * 999 + "\x1b[2J\x9b.</think>So\u202e\n" + "on " * 999}
    calling = SPOILED | {"content": kimi_calls(("f", '{"a":\n1}'))}
    source.write_text("".join(json.dumps(each) + "\n" for each in [hostile] * 50 + [calling]))
    command = ["repair", str(source), "--format", "kimi_k2"]
    text = CliRunner().invoke(app, [*command, "--dry-run"]).stdout
    as_json = CliRunner().invoke(app, [*command, "--dry-run", "--json", "-o", f"{source}2"]).stdout
    assert list(tmp_path.iterdir()) == [source]
    assert text.startswith("Would repair 51 of 51 records")
    assert len(text.splitlines()) < 24
    assert (text + as_json).replace("\n", "").isprintable()
    summary = json.loads(as_json)
    assert (summary["output"], summary["dry_run"], summary["calls_recovered"]) == (None, True, 1)
    assert [sample["line"] for sample in summary["samples"]] == [1, 2, 51]
    assert "\x9b.</think>So" in summary["samples"][0]["before"]["content"]
    assert summary["samples"][0]["after"]["content"].startswith("So")
    assert "Give -o" in str(CliRunner().invoke(app, command).exception)


def test_the_summary_and_the_exit_status(source, tmp_path):
    def command(*more):
        arguments = ["repair", str(source), "-o", str(tmp_path / "out"), "--format", "kimi_k2"]
        return CliRunner().invoke(app, [*arguments, *more])

    result = command()
    assert (result.exit_code, result.stdout[:23]) == (0, "Repaired 1 of 1 records")
    result = command("--field", "text")
    assert (result.exit_code, "check --field" in result.stderr) == (1, True)
    assert "Unknown reasoning key" in str(command("--reasoning-key", "x").exception)
