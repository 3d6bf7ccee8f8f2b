"""Renders a chat template in a child process, since Jinja's sandbox limits no time or memory."""

import json
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from toolgraft._errors import ToolgraftError

CPU_SECONDS = 3
WALL_SECONDS = 30
"""A backstop for a machine so busy that the template never uses up its CPU time."""
MEGABYTES = 512
MAX_LENGTH = 200_000


class BrokenTemplate(Exception):
    """The message completes the sentence "The chat template ..."."""


class Rendered(NamedTuple):
    text: str = ""
    error: str | None = None


def render(template: str, conversations: Sequence[Mapping[str, Any]]) -> list[Rendered]:
    """Render the template once for each set of variables."""
    limits = {"seconds": CPU_SECONDS, "megabytes": MEGABYTES, "length": MAX_LENGTH}
    request = json.dumps({"template": template, "conversations": conversations, **limits})
    # Run it by path: `-m` would import from the working folder, which may be the model's.
    command = [sys.executable, str(Path(__file__).with_name("renderer.py"))]
    too_slow = BrokenTemplate(f"exceeded its time limit of {CPU_SECONDS} s and was stopped")
    try:
        child = subprocess.run(
            command, input=request.encode(), capture_output=True, timeout=WALL_SECONDS, check=False
        )
    except subprocess.TimeoutExpired:
        raise too_slow from None
    if -child.returncode in (signal.SIGKILL, signal.SIGXCPU):
        raise too_slow
    if child.returncode < 0:
        raise BrokenTemplate("crashed the process that rendered it")
    if child.returncode:
        cause = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise ToolgraftError(f"Chat templates cannot be rendered ({cause}); reinstall Jinja2.")
    answer = json.loads(child.stdout.splitlines()[-1])
    if "failure" in answer:
        raise BrokenTemplate(answer["failure"])
    return [Rendered(**result) for result in answer["results"]]
