"""Tells whether torch.compile got slower, since when, and why."""
