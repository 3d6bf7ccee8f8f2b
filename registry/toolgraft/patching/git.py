"""The few things that toolgraft asks of git."""

import os
from pathlib import Path
from types import ModuleType

from toolgraft._errors import ToolgraftError


def require_git() -> ModuleType:
    try:
        import git  # GitPython looks for the program as it is imported
    except ImportError:
        raise ToolgraftError("Patching needs git, which is not on PATH; install git.") from None
    return git


def apply_diff(folder: Path, diff_file: Path, reverse: bool) -> str | None:
    """Apply a diff exactly, and return git's complaint if it does not fit."""
    # Inside some work tree, git would skip these paths in silence; a user's settings could
    # rewrite whitespace or loosen the match. So it gets neither a repository nor settings.
    isolation = {
        "GIT_DIR": os.devnull,
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_CONFIG_COUNT": "0",
    }
    git = require_git().Git(folder)
    status, _, complaint = git.apply(
        diff_file,
        reverse=reverse,
        whitespace="nowarn",
        env=isolation,
        with_extended_output=True,
        with_exceptions=False,
    )
    return str(complaint).partition("\n")[0].removeprefix("error: ") if status else None


def latest_tag(checkout: Path) -> str | None:
    """The nearest version tag at or before HEAD."""
    git = require_git().Git(checkout)
    tag = git.describe("--tags", "--abbrev=0", "--match=v[0-9]*", with_exceptions=False)
    return str(tag) or None
