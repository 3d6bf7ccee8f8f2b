"""Carries the user's pip settings over to uv, which does not read them."""

import ast
import os
import subprocess
import sys
from pathlib import Path

_UV_NAMES = {
    "index-url": "UV_INDEX_URL",
    "extra-index-url": "UV_EXTRA_INDEX_URL",
    "find-links": "UV_FIND_LINKS",
    "trusted-host": "UV_INSECURE_HOST",
    "cert": "SSL_CERT_FILE",
    "proxy": "HTTPS_PROXY",
}
_UV_INDEX_VARIABLES = ("UV_INDEX", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_CONFIG_FILE")


def uv_environment() -> dict[str, str]:
    """This process's environment, with pip's index settings added unless uv has its own."""
    if _uv_has_settings():
        return dict(os.environ)
    settings = {_UV_NAMES[key]: value for key, value in _pip_settings().items() if key in _UV_NAMES}
    if "UV_FIND_LINKS" in settings:
        settings["UV_FIND_LINKS"] = ",".join(settings["UV_FIND_LINKS"].split())
    if "UV_EXTRA_INDEX_URL" in settings:
        settings["UV_INDEX_STRATEGY"] = "unsafe-best-match"  # pip's way with several indexes
    return settings | dict(os.environ)


def _uv_has_settings() -> bool:
    user_folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    files = (folder / "uv" / "uv.toml" for folder in (user_folder, Path("/etc")))
    return any(name in os.environ for name in _UV_INDEX_VARIABLES) or any(
        file.is_file() and b"index" in file.read_bytes() for file in files
    )


def _pip_settings() -> dict[str, str]:
    listing = subprocess.run(
        [sys.executable, "-m", "pip", "config", "list"],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,  # an environment made by uv has no pip
    )
    pairs = [line.partition("=")[::2] for line in listing.stdout.splitlines()]
    settings = {
        key.removeprefix(section): ast.literal_eval(value)
        for section in ("global.", "install.")  # the later wins
        for key, value in pairs
        if key.startswith(section)
    }
    for key in _UV_NAMES:
        settings[key] = os.environ.get(
            f"PIP_{key.upper().replace('-', '_')}", settings.get(key, "")
        )
    return {key: " ".join(value.split()) for key, value in settings.items() if value}
