"""The survey: the architectures and parsers that each release declares.

It ships with the engine's plugin. The file stores each release's changes from the one before, so a
new release only adds lines.
"""

import json
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path

from packaging.version import Version

from toolgraft._errors import ToolgraftError
from toolgraft.catalog import Declared, Engine, Facts
from toolgraft_tools.files import replace_text

VERSION = 1
TABLES = tuple(field.name for field in fields(Declared))
NOTHING = Declared(**dict.fromkeys(TABLES, frozenset[str]()))
Changes = dict[str, dict[str, list[str]]]
"""The names that were `added` to each table and `removed` from it. Empty lists are omitted."""


def surveyed(engine: Engine) -> dict[Version, Declared]:
    """The oldest release comes first. The result is empty for an engine that has no survey."""
    if engine.facts is None:
        return {}
    path = survey_file(engine.facts)
    try:
        stored = json.loads(path.read_bytes())
        if stored["version"] != VERSION:
            raise ToolgraftError(
                f"{path} has format {stored['version']!r}, not {VERSION}; upgrade toolgraft."
            )
        survey, last = {}, NOTHING
        for version, changed in stored["releases"].items():
            last = survey[Version(version)] = _apply(last, changed)
    except FileNotFoundError:
        return {}
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise ToolgraftError(f"{path} is damaged; delete it and run `toolgraft survey`.") from None
    return dict(sorted(survey.items()))


def save(facts: Facts, survey: Mapping[Version, Declared]) -> None:
    releases, last = {}, NOTHING
    for version, declared in sorted(survey.items()):
        releases[str(version)], last = changes(last, declared), declared
    text = json.dumps({"version": VERSION, "releases": releases}, indent=1)
    replace_text(survey_file(facts), text + "\n")


def survey_file(facts: Facts) -> Path:
    return facts.folder / "survey.json"


def changes(old: Declared, new: Declared) -> Changes:
    found: Changes = {}
    for table in TABLES:
        before, after = getattr(old, table), getattr(new, table)
        for kind, names in (("added", after - before), ("removed", before - after)):
            if names:
                found.setdefault(table, {})[kind] = sorted(names)
    return found


def _apply(old: Declared, changed: Changes) -> Declared:
    tables = {table: getattr(old, table) for table in TABLES}
    for table, change in changed.items():
        tables[table] = tables[table].union(change.get("added", ())) - {*change.get("removed", ())}
    return Declared(**tables)
