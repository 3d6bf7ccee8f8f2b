"""Adds up the CPU time that toolgraft takes in this process, in a file under $BUNDLE_TIMES.

It counts importing toolgraft's modules and libraries, and the functions in TIMED. It leaves out
other modules that those import, which the engine imports anyway, and full garbage collections,
which go through the engine's objects and would only come a moment later.
"""

import gc
import os
import sys
import threading
import time
from functools import wraps
from importlib import _bootstrap

OURS = ("toolgraft", "pluggy", "tomllib", "tomli", "graphlib")
TIMED = {
    "toolgraft_bundle": ["patch_engine"],
    "toolgraft_bundle.importer": ["PatchedLoader.get_code", "_PatchedFolder.find_spec"],
    "toolgraft._registry": ["Registry.__init__", "entry_points"],
    "toolgraft.adapter._grafts": ["grafts"],
    "toolgraft.adapter._startup": ["_warnings"],
}
owners, total, since = [False], 0.0, 0.0
load = _bootstrap._find_and_load


def charge():
    global total, since
    now = time.thread_time()
    total, since = total + (now - since) * owners[-1], now


def run_as(is_ours, function, *arguments):
    if threading.current_thread() is not threading.main_thread():
        return function(*arguments)
    charge()
    owners.append(is_ours)
    try:
        return function(*arguments)
    finally:
        charge()
        if owners.pop() and not owners[-1]:
            with open(f"{os.environ['BUNDLE_TIMES']}/{os.getpid()}", "w") as file:  # noqa: PTH123
                file.write(str(total))
            globals()["since"] = time.thread_time()


def timed(function):
    return wraps(function)(lambda *a, **k: run_as(True, lambda: function(*a, **k)))


def timed_load(name, *rest):
    module = run_as(name.startswith(OURS) and ".scripted" not in name, load, name, *rest)
    for path in TIMED.pop(name, ()):
        owner, _, attribute = path.rpartition(".")
        holder = getattr(sys.modules[name], owner) if owner else sys.modules[name]
        setattr(holder, attribute, timed(getattr(holder, attribute)))
    return module


def skip_full_collections(phase, details):
    if details["generation"] == 2 and threading.current_thread() is threading.main_thread():
        charge()
        if phase == "start":
            owners.append(False)
        else:
            owners.pop()


def reset():
    global total
    total = 0.0


_bootstrap._find_and_load = timed_load
gc.callbacks.append(skip_full_collections)
os.register_at_fork(after_in_child=reset)
