"""Where toolgraft keeps what it fetched and built."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    chosen = os.environ.get("TOOLGRAFT_CACHE")
    return Path(chosen).resolve() if chosen else platformdirs.user_cache_path("toolgraft")
