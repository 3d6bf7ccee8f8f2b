"""Finds parser problems in a deployment, from its launch configuration or from its responses.

`launch_report.py` is the entry point for a launch: `launch/` reads it, `checks/` diagnoses it and
`autofix.py` edits it. `probe/` checks a live server instead.
"""
