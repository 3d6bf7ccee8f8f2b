"""Sends a live server a few chat requests, and checks how its parsers handled the output."""

from toolgraft_tools.doctor.probe.server_report import probe

__all__ = ["probe"]
