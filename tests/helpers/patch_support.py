"""Helpers for the tests of the patch manager, the mirror and backports."""

import base64
import difflib
import hashlib
import itertools
import os
import shutil
import subprocess
import sys
import threading
import traceback
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

from toolgraft import ToolgraftError
from toolgraft_tools.cli import main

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


def use_git_identity(monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "Test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@example.invalid")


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


def run_in_process(capsys, monkeypatch, *arguments):
    """A toolgraft command, without the time that starting Python takes."""
    monkeypatch.setattr(sys, "argv", ["toolgraft", *map(str, arguments)])
    monkeypatch.setattr("signal.signal", lambda *_: None)
    with pytest.raises(SystemExit) as end:
        main()
    out, err = capsys.readouterr()
    return SimpleNamespace(returncode=end.value.code, stdout=out, stderr=err)


def use_index(folder, monkeypatch, **settings):
    """These settings of pip's and no others, and an empty mirror."""
    for name in list(os.environ):
        if name.startswith(("PIP_", "UV_", "TOOLGRAFT_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    for name, value in {"CONFIG_FILE": os.devnull, **settings}.items():
        monkeypatch.setenv(f"PIP_{name}", str(value))
    monkeypatch.setattr("toolgraft_tools.releases.settings._uv_files", list)
    monkeypatch.setenv("TOOLGRAFT_CACHE", str(folder / "cache"))


def use_folder_as_index(folder, monkeypatch):
    wheels = folder / "wheels"
    wheels.mkdir(exist_ok=True)
    use_index(folder, monkeypatch, NO_INDEX=1, FIND_LINKS=wheels)
    return wheels


def write_wheel(folder, version, files):
    path = folder / f"sglang-{version}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for name, content in files.items():
            wheel.writestr(f"sglang/{name}", content)
    return path


@contextmanager
def http_server(answer):
    """Yields its address. `answer(path, headers)` gives a status, headers and a body."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, headers, body = answer(self.path, self.headers)
            self.send_response(status)
            for name, value in {**headers, "Content-Length": len(body)}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=[0.002])
        thread.start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
            thread.join()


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
