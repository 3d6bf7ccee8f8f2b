"""Finds, reads and orders patch files, and applies them in memory. Nothing here writes to disk."""
