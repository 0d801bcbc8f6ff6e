"""Pure functions over numbers and documents."""

from collections.abc import Sequence


def find_changes(values: Sequence[float]) -> list[int]:
    """The index of the first point after each change. This is the detector that the server uses."""
    from tracker.analysis.changes import find_steps  # NumPy is slow to import, and `compare` does without

    return find_steps(values)
