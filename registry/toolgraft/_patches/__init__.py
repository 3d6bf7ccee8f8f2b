"""Reads patch files and applies them in memory. Writing to disk is the patch manager's job."""
