"""Carries the user's pip settings over to uv, which does not read them."""

import os

from toolgraft.releases.settings import pip_settings, uv_has_settings

_UV_NAMES = {
    "index-url": "UV_INDEX_URL",
    "extra-index-url": "UV_EXTRA_INDEX_URL",
    "find-links": "UV_FIND_LINKS",
    "trusted-host": "UV_INSECURE_HOST",
    "cert": "SSL_CERT_FILE",
    "proxy": "HTTPS_PROXY",
}


def uv_environment() -> dict[str, str]:
    """This process's environment, with pip's index settings added unless uv has its own."""
    if uv_has_settings():
        return dict(os.environ)
    settings = {_UV_NAMES[key]: value for key, value in pip_settings().items() if key in _UV_NAMES}
    if "UV_FIND_LINKS" in settings:
        settings["UV_FIND_LINKS"] = ",".join(settings["UV_FIND_LINKS"].split())
    if "UV_EXTRA_INDEX_URL" in settings:
        settings["UV_INDEX_STRATEGY"] = "unsafe-best-match"  # pip's way with several indexes
    return settings | dict(os.environ)
