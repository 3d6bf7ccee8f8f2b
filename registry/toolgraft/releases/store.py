"""The bare git repository that holds an engine's releases, one tagged commit each."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from packaging.version import Version

from toolgraft._errors import ToolgraftError
from toolgraft._files import locked


def run_git(
    *arguments: str | Path, stdin: bytes = b"", isolated: bool = True
) -> "subprocess.CompletedProcess[bytes]":
    """Run git on bytes, free of the repository of a hook that called us.

    `isolated` also leaves out the user's settings.
    """
    variables = {name: text for name, text in os.environ.items() if not name.startswith("GIT_")}
    if isolated:
        variables |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    try:
        return subprocess.run(
            ["git", *arguments], input=stdin, capture_output=True, env=variables, check=False
        )
    except FileNotFoundError:
        raise ToolgraftError("This needs git, which is not on PATH; install git.") from None


def complaint(result: "subprocess.CompletedProcess[bytes]") -> str:
    first = result.stderr.decode(errors="replace").partition("\n")[0]
    return first.removeprefix("fatal: ").removeprefix("error: ").rstrip(".")


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def versions(self) -> list[Version]:
        if not self.folder.exists():
            return []
        tags = self.git("for-each-ref", "--format=%(refname:strip=2)", "refs/tags/v[0-9]*")
        return sorted(map(Version, tags.decode().split()))

    def add(self, version: Version, files: Mapping[str, bytes], origin: str) -> None:
        """The tag appears last, so a kill leaves the release wholly there or absent."""
        # A fixed author and time give a release the same commit on every machine.
        stream = [f"commit refs/tags/v{version}\ncommitter toolgraft <> 0 +0000\n".encode()]
        stream += _data(origin.encode())
        for path, content in sorted(files.items()):
            stream += [f"M 100644 inline {path}\n".encode(), *_data(content)]
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        with locked(self.folder.parent):
            if not self.folder.exists():
                with TemporaryDirectory(dir=self.folder.parent) as scratch:
                    run_git("init", "--quiet", "--bare", "--template=", Path(scratch, "new"))
                    Path(scratch, "new").rename(self.folder)
            if version not in self.versions():
                # Neighbours in the stream are different files, so deltas would not pay.
                options = ("--quiet", "--done", "--depth=0")
                self.git("fast-import", *options, stdin=b"".join([*stream, b"done\n"]))

    def git(self, *arguments: str, stdin: bytes = b"") -> bytes:
        result = run_git("--git-dir", self.folder, *arguments, stdin=stdin)
        found_nothing = arguments[0] == "grep" and result.returncode == 1 and not result.stderr
        if result.returncode and not found_nothing:
            raise ToolgraftError(
                f"Git failed on the mirror ({complaint(result)}); check the disk, or remove "
                f"{self.folder} to have it fetched again."
            )
        return result.stdout


def _data(content: bytes) -> list[bytes]:
    return [b"data %d\n" % len(content), content, b"\n"]
