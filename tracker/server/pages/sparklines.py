"""A few values as a small line, in a box of 120 by 28."""

from collections.abc import Sequence
from typing import NamedTuple

_WIDTH, _HEIGHT = 120, 28
# Without a step to show, the box spans at least this share of the level, or noise would look like one.
_LEAST_SPAN = 0.3


class Sparkline(NamedTuple):
    before: str  # SVG points
    after: str
    end: tuple[float, float]


def sparkline(before: Sequence[float], after: Sequence[float] = ()) -> Sparkline | None:
    values = [value / 2 for value in (*before, *after)]  # halved, against overflow
    if len(values) < 2:
        return None
    low, high = min(values), max(values)
    span = max(high - low, 0 if after else _LEAST_SPAN * abs(high)) or 1
    middle = (low + high) / 2
    places = [
        (round(index * _WIDTH / (len(values) - 1), 1), round(_HEIGHT * (0.5 - (value - middle) / span), 1))
        for index, value in enumerate(values)
    ]
    points = [f"{x},{y}" for x, y in places]
    step = max(len(before) - 1, 0) if after else len(points)
    return Sparkline(" ".join(points[: len(before)]), " ".join(points[step:]), places[-1])
