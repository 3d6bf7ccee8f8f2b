"""Replays cases through an engine's real server, with only token generation scripted."""
