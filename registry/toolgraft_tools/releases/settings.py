"""Where the user's installer looks for packages: by uv's settings if any, else by pip's."""

import configparser
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import platformdirs

from toolgraft._errors import UsageError
from toolgraft._files import read_text
from toolgraft_tools.releases.uv_files import Table, is_true, read_settings, user_folder
from toolgraft_tools.releases.uv_files import uv_files as _uv_files

_UV_VARIABLES = ("UV_INDEX", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_CONFIG_FILE")


@dataclass(frozen=True)
class IndexSettings:
    indexes: list[str | None]
    """In order of priority. None stands for the public index."""
    find_links: list[str]
    first_index_only: bool
    """Whether the first index that has a project hides the others, as with uv."""
    certificate: str | None
    proxy: str | None


def index_settings() -> IndexSettings:
    pip, by_uv, tables = pip_settings(), uv_has_settings(), _uv_tables()
    indexes, links = _uv_sources(tables)
    if not by_uv:
        indexes = [pip.get("index-url"), *pip.get("extra-index-url", "").split()]
        links = [*pip.get("find-links", "").split(), *links]
        if is_true(pip.get("no-index")):
            indexes = []
    strategy = os.environ.get("UV_INDEX_STRATEGY") or _first(tables, "index-strategy")
    first_only = by_uv and strategy in (None, "first-index")
    return IndexSettings(indexes, links, first_only, pip.get("cert"), pip.get("proxy"))


def uv_has_settings() -> bool:
    """Whether they say which indexes to search. One that is `explicit` serves only its project."""
    if any(name in os.environ for name in _UV_VARIABLES):
        return True
    tables = _uv_tables()
    plain = (_first(tables, key) for key in ("index-url", "extra-index-url", "no-index"))
    return any(plain) or bool(_named_indexes(tables))


def pip_settings() -> dict[str, str]:
    """What `pip install` would use. The files are read here, since uv's venvs have no pip."""
    parser = configparser.RawConfigParser()
    for file in _pip_files():
        try:
            parser.read_string(read_text(file), str(file))
        except configparser.Error:
            raise UsageError(f"{file} is not a valid pip configuration; fix it.") from None
    pairs = [
        *(pair for name in ("global", "install") if name in parser for pair in parser.items(name)),
        *((name[4:], value) for name, value in os.environ.items() if name.startswith("PIP_")),
    ]
    return {key.lower().replace("_", "-"): " ".join(text.split()) for key, text in pairs if text}


def _pip_files() -> list[Path]:
    """From the lowest priority to the highest."""
    chosen = os.environ.get("PIP_CONFIG_FILE")
    if chosen == os.devnull:
        return []
    shared = platformdirs.site_config_dir("pip", multipath=True).split(os.pathsep)
    folders: list[str | Path] = [*shared, "/etc"]
    if not (chosen and Path(chosen).exists()):
        folders += [Path.home() / ".pip", user_folder() / "pip"]
        folders += [platformdirs.user_config_path("pip")]
    files = [Path(folder, "pip.conf") for folder in (*folders, sys.prefix)]
    return [file for file in (*files, Path(chosen or os.devnull)) if file.is_file()]


def _uv_tables() -> list[Table]:
    """By priority. uv merges its files first, and then puts `[pip]` before the top level."""
    files = [read_settings(file) for file in _uv_files()]
    return [*(each.get("pip", {}) for each in files), *files]


def _first(tables: list[Table], key: str) -> Any:
    return next((table[key] for table in tables if key in table), None)


def _all(tables: list[Table], key: str) -> list[Any]:
    return [each for table in tables for each in table.get(key, ())]


def _named_indexes(tables: list[Table]) -> list[Table]:
    """The `[[index]]` entries that any package may come from. A name hides its later uses."""
    named: dict[str, Table] = {}
    for index in _all(tables, "index"):
        named.setdefault(str(index.get("name", id(index))), index)
    return [each for each in named.values() if each.get("default") or not each.get("explicit")]


def _uv_sources(tables: list[Table]) -> tuple[list[str | None], list[str]]:
    def addresses(variable: str) -> list[str]:
        return [_without_name(word) for word in os.environ.get(variable, "").split()]

    links = [link for link in os.environ.get("UV_FIND_LINKS", "").split(",") if link]
    links += _all(tables, "find-links")
    if _first(tables, "no-index"):
        return [], links
    named = _named_indexes(tables)
    extra = [*addresses("UV_INDEX"), *addresses("UV_EXTRA_INDEX_URL")]
    extra += [each["url"] for each in named if not each.get("default")]
    default = [*addresses("UV_DEFAULT_INDEX"), *addresses("UV_INDEX_URL")]
    default += [each["url"] for each in named if each.get("default")]
    default.append(_first(tables, "index-url"))
    indexes = [*extra, *_all(tables, "extra-index-url"), default[0]]
    flat = [
        each["url"] for each in named if each.get("format") == "flat" and each["url"] in indexes
    ]
    return [each for each in indexes if each not in flat], [*flat, *links]


def _without_name(index: str) -> str:
    """uv takes an index as ADDRESS or as NAME=ADDRESS."""
    name, equals, address = index.partition("=")
    return address if equals and "/" not in name else index
