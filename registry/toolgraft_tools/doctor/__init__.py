"""Finds what is wrong with a deployment, from its launch or from its answers."""
