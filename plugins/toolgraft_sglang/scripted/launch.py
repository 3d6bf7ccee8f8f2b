"""Runs `sglang.launch_server` as it is, but with a scripted scheduler or a scripted sampler."""

import runpy
import sys
from functools import partial
from importlib.metadata import version
from inspect import signature
from typing import Any

from packaging.version import Version

from toolgraft.adapter import when_imported
from toolgraft_sglang.scripted import has_real_tokenizer
from toolgraft_sglang.scripted.kernels import allow_absent_kernels
from toolgraft_sglang.scripted.scheduler import run_scheduler


def _use_scripted_scheduler(http_server: Any) -> None:
    from toolgraft_sglang.scripted.reconfigure import add_route

    add_route(http_server)
    if has_real_tokenizer():
        return
    launch = http_server.launch_server
    if "run_scheduler_process_func" in signature(launch).parameters:
        http_server.launch_server = partial(launch, run_scheduler_process_func=run_scheduler)
    else:
        vars(sys.modules["sglang.srt.entrypoints.engine"])["run_scheduler_process"] = run_scheduler


# Child processes import this module again, and need these too.
if has_real_tokenizer() or Version(version("sglang")) < Version("0.5.20"):
    allow_absent_kernels()
if has_real_tokenizer():
    from toolgraft_sglang.scripted.mailbox_sampler import sample_from_mailbox

    sample_from_mailbox()

if __name__ == "__main__":
    when_imported("sglang.srt.entrypoints.http_server", _use_scripted_scheduler)
    runpy.run_module("sglang.launch_server", run_name="__main__")
