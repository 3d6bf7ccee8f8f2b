"""Which commands a shell script would run, worked out without running any."""

from toolgraft_tools.doctor.launch.shell.evaluator import commands

__all__ = ["commands"]
