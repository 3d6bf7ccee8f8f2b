"""Runs git, on bytes."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from toolgraft._errors import ToolgraftError

# Git sets these for its hooks, where they would lead us into the hook's own repository.
_OF_A_REPOSITORY = (
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_WORK_TREE",
)
_NO_SETTINGS = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


def run_git(
    *arguments: str | Path,
    stdin: bytes = b"",
    isolated: bool = False,
    variables: Mapping[str, str] | None = None,
) -> subprocess.CompletedProcess[bytes]:
    """`isolated` leaves out the user's settings, for a repository that is toolgraft's own."""
    try:
        from git import Git  # GitPython looks for the program as it is imported
    except ImportError:
        raise ToolgraftError("This needs git, which is not on PATH; install git.") from None

    given = {**(_NO_SETTINGS if isolated else {}), **(variables or {})}
    left_out = "GIT_" if isolated else _OF_A_REPOSITORY
    command = [Git.GIT_PYTHON_GIT_EXECUTABLE or "git", *map(str, arguments)]
    if unset := [name for name in os.environ if name.startswith(left_out) and name not in given]:
        command[:0] = ["env", *(f"-u{name}" for name in unset)]  # GitPython can only add variables
    process: Any = Git().execute(command, istream=subprocess.PIPE, as_process=True, env=given)
    output, errors = process.communicate(stdin)
    return subprocess.CompletedProcess(command, process.returncode, output, errors)


def complaint(result: subprocess.CompletedProcess[bytes]) -> str:
    """Why git failed, in its own words, if it gave any."""
    lines = result.stderr.decode(errors="replace").splitlines() or [""]
    cause = next((line for line in lines if line.startswith("fatal: ")), lines[0])
    return cause.removeprefix("fatal: ").removeprefix("error: ").rstrip(".")
