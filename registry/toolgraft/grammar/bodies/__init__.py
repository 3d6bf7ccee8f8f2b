"""Readers for what is between the markers of a call."""
