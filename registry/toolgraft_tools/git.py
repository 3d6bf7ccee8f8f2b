"""Runs git. Every git command of toolgraft goes through `Repository.git`."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from toolgraft._errors import ToolgraftError

# Git sets these for its hooks, where they would redirect us to the hook's own repository.
_REPOSITORY_VARIABLES = (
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
_ALWAYS_SET = {"GIT_LITERAL_PATHSPECS": "1", "GIT_OPTIONAL_LOCKS": "0"}
_NO_SETTINGS = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


class GitError(ToolgraftError):
    """A git command failed."""


@dataclass(frozen=True)
class Repository:
    folder: Path
    advice: str = "fix that and run this again"
    """What an error message tells the user to do."""
    bare: bool = False
    isolated: bool = False
    """Ignore the user's git settings, for a repository that toolgraft created."""

    def git(
        self,
        *arguments: str | Path,
        stdin: bytes = b"",
        index: Path | None = None,
        is_search: bool = False,
    ) -> bytes:
        """The command's output. A search exits with 1 if it finds nothing, and has not failed."""
        try:
            from git import Git  # GitPython looks for the program as it is imported
        except ImportError:
            raise ToolgraftError("This needs git, which is not on PATH; install git.") from None

        given = _ALWAYS_SET | (_NO_SETTINGS if self.isolated else {})
        if index:
            given["GIT_INDEX_FILE"] = str(index)
        location = "--git-dir" if self.bare else "-C", self.folder
        command = [Git.GIT_PYTHON_GIT_EXECUTABLE or "git", *map(str, (*location, *arguments))]
        hidden = "GIT_" if self.isolated else _REPOSITORY_VARIABLES
        if unset := [name for name in os.environ if name.startswith(hidden) and name not in given]:
            command[:0] = ["env", *(f"-u{name}" for name in unset)]  # GitPython cannot unset them
        process: Any = Git().execute(command, istream=subprocess.PIPE, as_process=True, env=given)
        output, errors = process.communicate(stdin)
        if process.returncode and not (is_search and process.returncode == 1 and not errors):
            raise self.failure(_cause(errors) or f"exit status {process.returncode}")
        return bytes(output)

    def text(self, *arguments: str | Path, index: Path | None = None) -> str:
        """The output as text, without its final newline."""
        return self.git(*arguments, index=index).decode(errors="surrogateescape").removesuffix("\n")

    def find_commit(self, name: str) -> str | None:
        """The id of the commit that a branch, tag or other revision names."""
        try:
            return self.text("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
        except GitError:
            return None

    def failure(self, cause: str) -> GitError:
        return GitError(f"Git failed in {self.folder} ({cause}); {self.advice}.")


def _cause(errors: bytes) -> str:
    lines = errors.decode(errors="replace").splitlines() or [""]
    cause = next((line for line in lines if line.startswith("fatal: ")), lines[0])
    return cause.removeprefix("fatal: ").removeprefix("error: ").rstrip(".")
