"""Applies patch files to an engine's tree, reverts them, and creates and checks them."""
