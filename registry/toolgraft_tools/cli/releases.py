from typing import Annotated

import typer
from packaging.version import Version

from toolgraft._registry import installed
from toolgraft.catalog import Engine, Release
from toolgraft_tools.cli.output import JsonFlag, print_json, print_table, report
from toolgraft_tools.releases import Mirror


def releases(
    offline: Annotated[bool, typer.Option("--offline", help="Do not query the index.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Show each engine's tested releases, and any newer ones in your package index.

    Example: toolgraft releases --json
    """
    mirror, rows = Mirror(report), list[tuple[Release, str]]()
    for engine in installed().engines.values():
        tested = sorted(map(Version, engine.tested))
        rows += ((Release(engine, version), "tested") for version in tested)
        if tested and not offline:
            rows += ((release, "new") for release in _newer(mirror, engine, tested[-1]))
    if as_json:
        listed = [{"release": str(release), "status": status} for release, status in rows]
        print_json({"version": 1, "releases": listed})
    else:
        print_table(["RELEASE", "STATUS"], ([str(release), status] for release, status in rows))


def _newer(mirror: Mirror, engine: Engine, newest: Version) -> list[Release]:
    """A PEP 440 range cannot express this, since `>1.0` excludes 1.0.post1."""
    return [each for each in mirror.releases(engine, f">={newest}") if each.version > newest]
