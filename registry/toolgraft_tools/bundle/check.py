"""Finds the plugins that need more than a bundle holds."""

import json
import subprocess
import sys
from pathlib import Path

from toolgraft._errors import ToolgraftError

_PROGRAM = """
import json, sys
sys.path.insert(0, sys.argv[1])
import sitecustomize
from toolgraft._registry import installed
print(json.dumps(installed().broken))
"""


def broken_plugins(bundle: Path) -> dict[str, str]:
    """The error of each plugin that fails in a Python with only the standard library."""
    command = [sys.executable, "-I", "-S", "-B", "-c", _PROGRAM, str(bundle.absolute())]
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if result.returncode:
        error = result.stderr.strip().rpartition("\n")[2]
        raise ToolgraftError(f"The bundle {bundle} does not load ({error}); reinstall toolgraft.")
    broken: dict[str, str] = json.loads(result.stdout.splitlines()[-1])
    return broken
