"""Replays test cases through an engine's real server. Only token generation is scripted."""
