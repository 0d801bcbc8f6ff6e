"""Runs a command that knows nothing of us, and makes runs of its compiles."""
