"""Cuts a series of any length into level stretches, one overlapping window at a time.

A full window never looks at later points, so a new point costs one window however long the history is,
and resuming at a window gives just what starting over would.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from tracker.analysis.noise import LEAST_NOISE, Floats, deviation_between_neighbours, median
from tracker.analysis.segmentation import Step, segment

WINDOW = 256
# The points that a window sees on either side of those that it answers for.
_CONTEXT = 64
_HANDOVERS = np.arange(WINDOW - _CONTEXT, WINDOW - _CONTEXT - 32, -1)
# Calls repeat within 15 in a million. Should they ever be noisier, this many points will show it.
_CALLS_JITTER = 0.001
_ENOUGH_FOR_NOISE = 20
# A release that was sampled once shows no spread, so it is given that of a busy machine.
_LONE_SAMPLE_DOUBT = 0.1
# A stretch slopes if it climbs by this many standard errors, and is then followed in pieces.
_SLOPE_ERRORS = 5.0
_SLOPE_PIECES = 8
_SHORTEST_PIECE = 4


class Points(NamedTuple):
    """`low` and `high` span each point's samples. A `release` is evidence by itself, never a spike."""

    values: Floats
    low: Floats
    high: Floats
    samples: Floats
    release: NDArray[np.bool_]

    @classmethod
    def of(cls, values: Floats) -> Self:
        return cls(values, values, values, np.ones(len(values)), np.zeros(len(values), dtype=bool))

    def between(self, start: int, stop: int) -> "Points":
        return Points._make(column[start:stop] for column in self)


class Stretch(NamedTuple):
    """Points at one level. It begins with a `step`, or with a window, an era or a piece of a slope."""

    start: int
    stop: int
    level: float
    error: float
    step: Step | None


class Window(NamedTuple):
    """A full window has seen the points before `horizon`, and the next one begins at `next_start`."""

    stretches: list[Stretch]
    horizon: int | None = None
    next_start: int | None = None


def find_steps(values: Sequence[float]) -> list[int]:
    """Values that are not finite count as not measured."""
    given = np.asarray(values, dtype=float)
    measured = np.flatnonzero(np.isfinite(given))
    windows = scan(Points.of(given[measured]), "time")
    return [int(measured[s.start]) for window in windows for s in window.stretches if s.step]


def scan(points: Points, kind: str, resumed: bool = False, eras: Sequence[int] = ()) -> Iterator[Window]:
    """`resumed`: the points begin at a window's `next_start`. `eras`: indexes that must begin a stretch."""
    start, owned = 0, _CONTEXT * resumed
    while start + owned < len(points.values):
        window = points.between(start, start + WINDOW)
        size = len(window.values)
        steps, noise = _steps(window, kind)
        begun = [era - start for era in eras if start < era < start + size]
        pieces = _pieces(window.values, steps, begun, noise, may_slope=noise > 0 and kind != "calls")
        handover = _handover(steps) if size == WINDOW else size
        stretches = list(_stretches(window.values, steps, pieces, range(owned, handover), start))
        if size < WINDOW:
            yield Window(stretches)
            return
        yield Window(stretches, start + WINDOW, start + handover - _CONTEXT)
        start, owned = start + handover - _CONTEXT, _CONTEXT


def _steps(window: Points, kind: str) -> tuple[list[Step], float]:
    """The steps, and the noise: relative if all values are positive."""
    values = window.values
    if values.min() == values.max():
        return [], 0.0
    if kind == "count":
        return _exact_steps(values, 0.0), 0.0
    if kind == "calls":
        noise = 0.0
        if len(values) >= _ENOUGH_FOR_NOISE and not window.release.any() and values.min() > 0:
            # Of the differences, so that a steady climb is not taken for noise.
            noise = deviation_between_neighbours(np.diff(np.log(values))) / math.sqrt(3)
        return _exact_steps(values, max(_CALLS_JITTER, 7 * noise)), noise
    # A point with twice the usual samples was measured again, which a spike does not survive.
    confirmed = window.samples >= 2 * max(2.0, median(window.samples))
    doubt = _LONE_SAMPLE_DOUBT * np.abs(values) * (window.release & (window.samples == 1))
    with np.errstate(over="ignore"):
        low, high = window.low - doubt, window.high + doubt
    return segment(values, low, high, confirmed | window.release)


def _exact_steps(values: Floats, tolerance: float) -> list[Step]:
    steps = []
    level = float(values[0])
    for index, value in enumerate(values.tolist()):
        if abs(value - level) > tolerance * abs(level):
            steps.append(Step(index, index, index))
            level = value
    return steps


def _handover(steps: list[Step]) -> int:
    """Far from any step, since two windows may place one a little differently."""
    if not steps:
        return int(_HANDOVERS[0])
    distances = np.abs(_HANDOVERS[:, None] - np.array([step.at for step in steps]))
    return int(_HANDOVERS[distances.min(axis=1).argmax()])


def _pieces(
    values: Floats, steps: list[Step], eras: list[int], noise: float, may_slope: bool
) -> Iterator[tuple[int, int, float]]:
    """Start, stop and noise of what lies between steps. A slope has no one level, so it is cut further."""
    gradual = {step.at for step in steps if step.gradual}
    scaled = np.log(values) if may_slope and values.min() > 0 else values
    for start, stop in pairwise(sorted({0, *(step.at for step in steps), *eras, len(values)})):
        scatter = _scatter_about_slope(scaled[start:stop]) if may_slope else None
        wanted = _SLOPE_PIECES if scatter else 2 if gradual & {start, stop} else 1
        count = max(1, min(wanted, (stop - start) // _SHORTEST_PIECE))
        edges = [start + (stop - start) * piece // count for piece in range(count + 1)]
        yield from ((first, end, scatter or noise) for first, end in pairwise(edges))


def _scatter_about_slope(values: Floats) -> float | None:
    """None unless the last third is clearly above or below the first."""
    third = len(values) // 3
    if third < _SHORTEST_PIECE or np.abs(values).max() > 1e300:
        return None
    climb = abs(median(values[-third:]) - median(values[:third]))
    scatter = max(deviation_between_neighbours(np.diff(values)) / math.sqrt(3), LEAST_NOISE)
    return scatter if climb > _SLOPE_ERRORS * scatter * math.sqrt(math.pi / third) else None


def _stretches(
    values: Floats, steps: list[Step], pieces: Iterable[tuple[int, int, float]], owned: range, offset: int
) -> Iterator[Stretch]:
    step_at = {step.at: step for step in steps}
    for start, stop, noise in pieces:
        first, end = max(start, owned.start), min(stop, owned.stop)
        if first < end:
            level = median(values[start:stop])
            deviation = noise * level if noise and values.min() > 0 else noise
            error = deviation * math.sqrt(math.pi / 2 / (stop - start))  # of a median
            if step := step_at.get(first):
                step = Step(first + offset, step.earliest + offset, step.latest + offset, step.gradual)
            yield Stretch(first + offset, end + offset, level, error, step)
