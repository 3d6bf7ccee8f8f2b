"""Passes the user's package index settings to uv: the project's, and pip's, which uv ignores."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from toolgraft_tools.releases.settings import pip_settings, uv_has_settings
from toolgraft_tools.releases.uv_files import Table, chosen_file, project_file, read_settings

_UV_NAMES = {
    "index-url": "UV_INDEX_URL",
    "extra-index-url": "UV_EXTRA_INDEX_URL",
    "find-links": "UV_FIND_LINKS",
    "trusted-host": "UV_INSECURE_HOST",
    "cert": "SSL_CERT_FILE",
    "proxy": "HTTPS_PROXY",
}
_FETCHING = {
    *("index", "index-url", "extra-index-url", "no-index", "find-links", "index-strategy"),
    *("keyring-provider", "allow-insecure-host", "native-tls", "system-certs", "offline"),
    *("http-proxy", "https-proxy", "no-proxy", "concurrent-downloads", "link-mode", "no-cache"),
    *("exclude-newer", "exclude-newer-package", "python-downloads", "python-install-mirror"),
}
"""Settings for where and how packages are fetched. A project's version pins are not copied."""


def uv_environment() -> dict[str, str]:
    """This process's environment, with pip's index settings added unless uv has its own."""
    if uv_has_settings():
        return dict(os.environ)
    settings = {_UV_NAMES[key]: value for key, value in pip_settings().items() if key in _UV_NAMES}
    if "UV_FIND_LINKS" in settings:
        settings["UV_FIND_LINKS"] = ",".join(settings["UV_FIND_LINKS"].split())
    if "UV_EXTRA_INDEX_URL" in settings:
        settings["UV_INDEX_STRATEGY"] = "unsafe-best-match"  # as pip treats several indexes
    return settings | dict(os.environ)


@contextmanager
def uv_workplace() -> Iterator[tuple[Path, dict[str, str]]]:
    """Yields a temporary folder with the project's settings as `uv.toml`, and uv's variables."""
    variables = uv_environment()
    for name in "UV_PROJECT", "UV_WORKING_DIR":
        variables.pop(name, None)
    if chosen := chosen_file():
        variables["UV_CONFIG_FILE"] = str(chosen)
    settings: Table = {}
    if project := project_file():
        table = read_settings(project)
        settings = {**_fetching(table), "pip": _fetching(table.get("pip", {}))}
        if "cache-dir" in table:
            settings["cache-dir"] = str(Path(str(table["cache-dir"])).absolute())
    with TemporaryDirectory(prefix="toolgraft-uv-") as name:
        lines = (f"{key} = {_as_toml(value)}\n" for key, value in settings.items())
        Path(name, "uv.toml").write_text("".join(lines), "utf-8")
        yield Path(name), variables


def _fetching(table: Table) -> Table:
    return {key: value for key, value in table.items() if key in _FETCHING}


def _as_toml(value: object) -> str:
    if isinstance(value, dict):
        pairs = (f"{_as_toml(key)} = {_as_toml(each)}" for key, each in value.items())
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_as_toml, value))}]"
    return json.dumps(value, ensure_ascii=False, default=str)
