"""Chooses the points of a long history that are worth drawing."""

from collections.abc import Sequence

import numpy as np

BUCKETS = 150
MOST_POINTS = 4 * BUCKETS + 2


def thin(values: Sequence[float]) -> set[int]:
    """The indexes to keep: both ends, and in each stretch the extremes and both sides of the largest jump.

    So a spike keeps its height and a step its place, which averaging or taking every nth point would lose.
    """
    count = len(values)
    if count <= MOST_POINTS:
        return set(range(count))
    width = -(-count // BUCKETS)
    padded = np.pad(np.asarray(values, float) / 2, (0, -count % width), "edge")  # halved, against overflow
    stretches = padded.reshape(-1, width)
    starts = np.arange(0, len(padded), width)
    jumps = starts + np.abs(np.diff(padded, prepend=padded[0])).reshape(-1, width).argmax(1)
    kept = [starts + stretches.argmin(1), starts + stretches.argmax(1), jumps, jumps - 1]
    return {0, count - 1, *np.concatenate(kept).clip(0, count - 1).tolist()}
