"""Runs a chat template in a process of its own: Jinja's sandbox limits neither time nor memory."""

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
"""For a machine so busy that the template never gets its share."""
MEGABYTES = 512
MAX_LENGTH = 200_000


class BrokenTemplate(Exception):
    """Its message completes "The chat template ..."."""


class Rendered(NamedTuple):
    text: str = ""
    error: str | None = None


def render(template: str, conversations: Sequence[Mapping[str, Any]]) -> list[Rendered]:
    """The template's output for each set of variables."""
    limits = {"seconds": CPU_SECONDS, "megabytes": MEGABYTES, "length": MAX_LENGTH}
    request = json.dumps({"template": template, "conversations": conversations, **limits})
    # By its path, as `-m` would import from the working folder, which may be the model's.
    command = [sys.executable, str(Path(__file__).with_name("renderer.py"))]
    too_slow = BrokenTemplate(f"ran past its time limit of {CPU_SECONDS} s, and was stopped")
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
    if "fault" in answer:
        raise BrokenTemplate(answer["fault"])
    return [Rendered(**result) for result in answer["results"]]
