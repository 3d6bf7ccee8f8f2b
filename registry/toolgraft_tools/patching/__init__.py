"""Patch files, and applying them to an engine's tree."""
