from typing import Any

from toolgraft._patches.patch import load_folder
from toolgraft._registry import Claims, installed
from toolgraft.adapter import PREFIX
from toolgraft_tools.cli.output import JsonFlag, print_json, print_line, print_table


def list_all(as_json: JsonFlag = False) -> None:
    """List the formats, engines and patches, and the plugin that provides each.

    Example: toolgraft list --json
    """
    listing = _listing()
    if as_json:
        print_json(listing)
        return
    for title, keys in (
        ("formats", ("name", "parser_name", "detectors", "plugins")),
        ("engines", ("name", "tested", "plugin")),
        ("patches", ("name", "engine", "versions", "plugin")),
    ):
        if title != "formats":
            print_line()
        header = [key.replace("_", " ").upper() for key in (title, *keys[1:])]
        print_table(header, ([_cell(item[key]) for key in keys] for item in listing[title]))


def _cell(value: str | list[str]) -> str:
    return value if isinstance(value, str) else ", ".join(value)


def _listing() -> dict[str, list[dict[str, Any]]]:
    registry = installed()
    tables: dict[str, Claims[Any]] = {
        "reasoning": registry.reasoning,
        "tool_calls": registry.tool_calls,
    }
    return {
        "formats": [
            {
                "name": name,
                "parser_name": PREFIX + name,
                "detectors": [kind for kind, table in tables.items() if name in table],
                "plugins": sorted({t.plugins[name] for t in tables.values() if name in t}),
            }
            for name in (format.name for format in registry.formats)
        ],
        "engines": [
            {"name": name, "tested": list(engine.tested), "plugin": registry.engines.plugins[name]}
            for name, engine in registry.engines.items()
        ],
        "patches": [
            {
                "name": patch.name,
                "engine": patch.engine,
                "versions": patch.versions,
                "purpose": patch.purpose,
                "plugin": registry.patch_dirs.plugins[name],
            }
            for name, folder in registry.patch_dirs.items()
            for patch in load_folder(folder)
        ],
        "broken_plugins": [
            {"plugin": plugin, "error": error} for plugin, error in registry.broken.items()
        ],
    }
