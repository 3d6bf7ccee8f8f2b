"""Reads how a server is launched, and runs none of it. Start at `read.py`."""
