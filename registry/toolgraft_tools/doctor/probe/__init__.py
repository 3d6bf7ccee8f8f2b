"""Asks a live server a few questions, and judges what its parsers made of the answers."""

from toolgraft_tools.doctor.probe.server_report import Probe, probe

__all__ = ["Probe", "probe"]
