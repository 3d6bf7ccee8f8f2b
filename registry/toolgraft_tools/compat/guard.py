"""Runs a command, and kills its process group when it ends or standard input closes.

toolgraft holds the other end of standard input, so this works even if toolgraft gets SIGKILL. This
file is run as a script, in a session of its own.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress


def main() -> int:
    child = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL, start_new_session=True)

    def kill_group() -> bool:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)
            return True
        return False

    def kill_when_abandoned() -> None:
        os.read(0, 1)
        kill_group()

    threading.Thread(target=kill_when_abandoned, daemon=True).start()
    status = child.wait()
    deadline = time.monotonic() + 3  # orphans stay in the group until init has reaped them
    while kill_group() and time.monotonic() < deadline:
        time.sleep(0.02)
    return status


if __name__ == "__main__":
    sys.exit(main())
