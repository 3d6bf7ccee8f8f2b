"""Works out which commands a shell script would run, without running any of them."""

from toolgraft_tools.doctor.launch.shell.evaluator import commands

__all__ = ["commands"]
