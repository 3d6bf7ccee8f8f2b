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
from toolgraft._toml import toml

_UV_VARIABLES = ("UV_INDEX", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_CONFIG_FILE")
_TRUE = ("1", "true", "yes", "on", "y", "t")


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
    pip, by_uv = pip_settings(), uv_has_settings()
    if by_uv:
        indexes, links = _uv_sources()
    else:
        indexes = [pip.get("index-url"), *pip.get("extra-index-url", "").split()]
        links = pip.get("find-links", "").split()
        if is_true(pip.get("no-index")):
            indexes = []
    return IndexSettings(indexes, links, by_uv, pip.get("cert"), pip.get("proxy"))


def is_true(setting: str | None) -> bool:
    return (setting or "").lower() in _TRUE


def uv_has_settings() -> bool:
    return any(name in os.environ for name in _UV_VARIABLES) or any(
        b"index" in file.read_bytes() for file in _uv_files()
    )


def pip_settings() -> dict[str, str]:
    """What `pip install` would use. The files are read here, since uv's venvs have no pip."""
    parser = configparser.RawConfigParser()
    for file in _pip_files():
        try:
            parser.read_string(read_text(file), str(file))
        except configparser.Error:
            raise UsageError(f"{file} is not a valid pip configuration; mend it.") from None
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
        folders += [Path.home() / ".pip", _user_folder() / "pip"]
        folders += [platformdirs.user_config_path("pip")]
    files = [Path(folder, "pip.conf") for folder in (*folders, sys.prefix)]
    return [file for file in (*files, Path(chosen or os.devnull)) if file.is_file()]


def _user_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def _uv_files() -> list[Path]:
    """From the highest priority to the lowest."""
    chosen = os.environ.get("UV_CONFIG_FILE")
    usual = [folder / "uv" / "uv.toml" for folder in (_user_folder(), Path("/etc"))]
    return [file for file in ([Path(chosen)] if chosen else usual) if file.is_file()]


def _uv_sources() -> tuple[list[str | None], list[str]]:
    def addresses(*variables: str) -> list[str]:
        words = [word for name in variables for word in os.environ.get(name, "").split()]
        return [_without_name(word) for word in words]

    extra = addresses("UV_INDEX", "UV_EXTRA_INDEX_URL")
    default = addresses("UV_DEFAULT_INDEX", "UV_INDEX_URL")
    links = [link for link in os.environ.get("UV_FIND_LINKS", "").split(",") if link]
    no_index = False
    for file in _uv_files():
        try:
            content: dict[str, Any] = toml.loads(read_text(file))
            for table in (content.get("pip", {}), content):
                for index in table.get("index", ()):
                    if index.get("default") or not index.get("explicit"):
                        (default if index.get("default") else extra).append(index["url"])
                default += [table["index-url"]] if "index-url" in table else []
                extra += table.get("extra-index-url", [])
                links += table.get("find-links", [])
                no_index |= table.get("no-index", False)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise UsageError(f"{file} is not a valid uv configuration; mend it.") from None
    return [] if no_index else [*extra, default[0] if default else None], links


def _without_name(index: str) -> str:
    """uv takes an index as ADDRESS or as NAME=ADDRESS."""
    name, equals, address = index.partition("=")
    return address if equals and "/" not in name else index
