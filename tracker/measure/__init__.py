"""Starts probes: cache states, timeouts, and the facts of the machine and the environment."""
