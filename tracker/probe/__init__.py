"""Runs inside the measured interpreter: the standard library and torch only."""
