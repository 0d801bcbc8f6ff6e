"""Finds the steps in one window of noisy values."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
SHORTEST = 3
_FREEDOM = 4.0
_PENALTY = 15.0
_JUMP = 6.5


class Step(NamedTuple):
    at: int
    earliest: int
    latest: int
    gradual: bool = False


def segment(
    values: Floats, low: Floats, high: Floats, trusted: NDArray[np.bool_]
) -> tuple[list[Step], float]:
    scaled = np.log(values) if values.min() > 0 else values
    noise = max(float(np.median(np.abs(np.diff(scaled)))) / 0.954 if len(values) > 1 else 0, 1e-6)
    z = scaled / noise
    levels = np.unique(np.round(np.sort(z)[1::SHORTEST] * 8) / 8)
    if len(z) < 2 * SHORTEST:
        return [], 0.0
    loss = (_FREEDOM + 1) / 2 * np.log1p((z - levels[:, None]) ** 2 / _FREEDOM)
    total = np.zeros((len(levels), len(z) + 1))
    np.cumsum(loss, axis=1, out=total[:, 1:])
    best = total.min(axis=0)
    best[:SHORTEST] = np.inf
    best[0] = -_PENALTY
    while True:
        opening = best + _PENALTY - total
        closing = (np.minimum.accumulate(opening, axis=1)[:, :-SHORTEST] + total[:, SHORTEST:]).min(axis=0)
        if np.all(closing > best[SHORTEST:] - 1e-6):
            break
        best[SHORTEST:] = closing
    cuts = [len(z)]
    while cuts[-1]:
        stop = cuts[-1]
        cuts.append(int((opening[:, : stop - SHORTEST + 1] + total[:, stop, None]).min(axis=0).argmin()))
    return [Step(at, at, at) for at, _ in pairwise(cuts[-2::-1])], noise if values.min() > 0 else 0.0
