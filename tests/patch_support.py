"""Helpers for the tests of the patch manager."""

import base64
import difflib
import hashlib
import itertools
import os
import shutil
import subprocess
import sys
import traceback
from pathlib import Path

import pytest

from toolgraft import ToolgraftError

ORIGINAL = "".join(f"line{number} = {number}\n" for number in range(20))
FIXED = ORIGINAL.replace("= 5\n", "= 'five'\n")
FIXED_TWICE = FIXED.replace("'five'", "'FIVE'")

# What the `site` fixture can be.
SMALL = "small"
VLLM = pytest.param("vllm==0.13.0", marks=pytest.mark.engine)
SGLANG = pytest.param("sglang==0.5.9", marks=pytest.mark.engine)

DONE, REFUSED, CRASHED, NEVER_STRUCK = range(4)
_WRITES = {"os.chmod", "os.link", "os.mkdir", "os.remove", "os.rename", "os.rmdir", "os.utime"}


def diff(path, old, new):
    """Written apart from toolgraft's own writer. An empty text stands for no file."""
    path = f"python/sglang/{path}"
    names = f"a/{path}" if old else "/dev/null", f"b/{path}" if new else "/dev/null"
    mode = "" if old and new else f"{'deleted' if old else 'new'} file mode 100644\n"
    lines = difflib.unified_diff(old.splitlines(True), new.splitlines(True), *names)
    ended = (
        line if line[-1] == "\n" else line + "\n\\ No newline at end of file\n" for line in lines
    )
    return f"diff --git a/{path} b/{path}\n{mode}{''.join(ended)}"


def snapshot(folder):
    """Every file's mode and content, and every folder."""
    found = {}
    for parent, _, names in os.walk(folder):
        found[parent] = None
        for path in (Path(parent, name) for name in names):
            found[str(path)] = path.stat().st_mode, path.read_bytes()
    return found


def states(statuses):
    return {status.patch.name: status.state for status in statuses}


def git(folder, *arguments):
    return subprocess.check_output(["git", *arguments], cwd=folder, text=True)


def commit_release(folder, tag):
    identity = "-c", "user.name=Test", "-c", "user.email=test@example.invalid"
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Release"], ["tag", tag]):
        git(folder, *identity, *command)


def record_installation(root, release):
    """Write what an installer does about the files that are in the package now."""
    name = release.engine.name
    for older in root.glob(f"{name}-*.dist-info"):
        shutil.rmtree(older)
    rows = []
    for file in filter(Path.is_file, (root / name).rglob("*")):
        digest = base64.urlsafe_b64encode(hashlib.sha256(file.read_bytes()).digest())
        rows.append(f"{file.relative_to(root)},sha256={digest.decode().rstrip('=')},\n")
    metadata = root / f"{name}-{release.version}.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text(f"Name: {name}\nVersion: {release.version}\n")
    (metadata / "RECORD").write_text("".join(rows))


def rewrite(file, text):
    """As an editor or an installer does it, and so not through a hard link."""
    file.unlink(missing_ok=True)
    file.write_text(text)


def start(action):
    """Call a function in a process of its own."""
    if child := os.fork():
        return child
    try:
        os._exit(action() or DONE)
    except ToolgraftError:
        os._exit(REFUSED)
    except KeyboardInterrupt:
        os._exit(130)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(CRASHED)


def outcome(child):
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def on_each_write(callback):
    """Call `callback(number, event, path)` before each change to the disk, for good."""
    numbers = itertools.count()

    def hook(event, arguments):
        if event in _WRITES or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
            callback(next(numbers), event, arguments[1 if event == "os.rename" else 0])

    sys.dont_write_bytecode = True
    sys.addaudithook(hook)


def struck_at(step, fault, action):
    """The outcome of `action` in a process where `fault` is called before one of its writes."""

    def run():
        struck = []

        def strike(number, *_):
            if number == step:
                struck.append(number)
                fault()

        os.fsync = lambda _: None  # it matters only when the machine itself stops
        on_each_write(strike)
        action()
        return DONE if struck else NEVER_STRUCK

    return outcome(start(run))
