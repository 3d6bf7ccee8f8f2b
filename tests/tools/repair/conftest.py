import json

import pytest

from toolgraft_tools.repair import repair


@pytest.fixture
def repaired(tmp_path):
    """Bytes to bytes, once a second run has changed nothing. Keeps `summary` and `reports`."""

    def run(data, format="kimi_k2", **options):
        source, once, twice = (tmp_path / name for name in ("in", "once", "twice"))
        source.write_bytes(data)
        run.reports = []
        run.summary = repair(source, once, format, report=run.reports.append, **options)
        assert repair(once, twice, format, **options).records_mended == 0
        assert (source.read_bytes(), twice.read_bytes()) == (data, once.read_bytes())
        return once.read_bytes()

    return run


@pytest.fixture
def repaired_record(repaired):
    """The same for one record."""
    return lambda record, *args, **options: json.loads(
        repaired(json.dumps(record).encode(), *args, **options)
    )


@pytest.fixture(autouse=True)
def _no_waiting_for_the_disk(monkeypatch):
    monkeypatch.setattr("os.fsync", lambda descriptor: None)
