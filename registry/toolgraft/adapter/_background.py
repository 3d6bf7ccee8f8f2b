"""One thread for work that must never delay or fail a request: comparing and saving outputs."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from queue import Full, Queue
from threading import Thread
from typing import Any

MAX_WAITING = 256


def never_raises(function: Callable[..., None]) -> Callable[..., None]:
    @wraps(function)
    def call(*args: Any) -> None:
        try:
            function(*args)
        except Exception:
            logging.getLogger("toolgraft").exception("toolgraft failed to inspect a response.")

    return call


def in_background(job: Callable[[], None]) -> None:
    """A job is dropped if too many are waiting, as when a disk hangs."""
    with suppress(Full):
        _jobs().put_nowait(job)


@cache
def _jobs() -> "Queue[Callable[[], None]]":
    jobs: Queue[Callable[[], None]] = Queue(MAX_WAITING)

    def work() -> None:
        while True:
            never_raises(jobs.get())()
            jobs.task_done()

    Thread(target=work, name="toolgraft", daemon=True).start()
    return jobs
