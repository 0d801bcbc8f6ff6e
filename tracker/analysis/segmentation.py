"""Finds the steps in one window of noisy values.

A lenient partition proposes steps. Each is then placed and weighed under the noise that the series really
has, and the weakest is dropped until all that are left have earned their place. Last, a few points in a row
that lie far from their level make a step by themselves, which is what catches a new regression early.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tracker.analysis.noise import (
    LEAST_NOISE,
    Floats,
    Noise,
    deviation_between_neighbours,
    learn_noise,
    median,
    student_loss,
)

Mask = NDArray[np.bool_]

# One or two odd points are a spike.
_SHORTEST = 3
# Gains are log likelihood ratios. A step is proposed at the first, and a window's best one at the second.
_PROPOSAL_GAIN = 12.0
_GAIN_WORTH_A_LOOK = 4.0
# A step must gain EVIDENCE + SHORT_EVIDENCE / (the points on its shorter side), since bursts are short.
EVIDENCE = 12.0
SHORT_EVIDENCE = 80.0
# Real machines wander by about this fraction, so the evidence for a step as small counts half.
_WANDER = 0.007
# A jump is this many deviations, and outliers as frequent as the series' own line up so with this chance.
_JUMP = 4.5
_JUMP_CHANCE = 1e-5
# Most gaps between a few releases may be steps. One this wide is not taken for their scatter.
_WIDE_GAP = math.log(1.4)
_NEARBY = np.ones(11)
_PLAUSIBLE_LOSS = 6.0


class Step(NamedTuple):
    """It could as well begin anywhere from `earliest` to `latest`. `gradual`: a slope fits better."""

    at: int
    earliest: int
    latest: int
    gradual: bool = False


class _Split(NamedTuple):
    step: Step
    margin: float  # the evidence for it, less what is required


def segment(values: Floats, low: Floats, high: Floats, trusted: Mask) -> tuple[list[Step], float]:
    """The steps, and the noise: relative if all values are positive. A `trusted` point is never a spike."""
    unit = None if values.min() > 0 else float(np.abs(values).max())
    if unit:
        values, low, high = (np.clip(column, -unit, unit) / unit for column in (values, low, high))
    else:
        values, low, high = (np.log(np.maximum(column, values.min() / 2)) for column in (values, low, high))
    rough = _release_scatter(values) if trusted.all() and not unit else deviation_between_neighbours(values)
    # A median of three or more samples scatters by at most 0.4 of their range.
    least = max(0.3 * median(high - low), LEAST_NOISE)
    rough = max(rough, least)
    steps, deviation = _weigh(values, _propose(values / rough), max(rough / 2, least), logarithmic=not unit)
    deviation = rough if trusted.all() else max(deviation, rough)
    while jumps := _jumps(values, low, high, trusted, steps, deviation, logarithmic=not unit):
        steps = sorted(steps + jumps)
    return steps, deviation * (unit or 1)


def _release_scatter(logs: Floats) -> float:
    gaps = np.sort(np.abs(np.diff(logs)))
    gaps = gaps[gaps < _WIDE_GAP]
    return float(gaps[(len(gaps) - 1) // 2]) if len(gaps) else 0.0


def _propose(scaled: Floats) -> list[int]:
    """The best partition under a penalty for each step, over a grid of levels: one more step each round."""
    count = len(scaled)
    if count < 2 * _SHORTEST:
        return []
    levels = np.unique(np.rint(np.sort(scaled)[1::_SHORTEST] * 4) / 4)
    total = np.zeros((len(levels), count + 1))
    np.cumsum(student_loss(scaled - levels[:, None]), axis=1, out=total[:, 1:])
    best = total.min(axis=0)  # the least loss of each prefix
    one_step = (best + (total[:, -1:] - total).min(axis=0))[_SHORTEST:-_SHORTEST]
    fallback = [_SHORTEST + int(one_step.argmin())] if best[-1] - one_step.min() > _GAIN_WORTH_A_LOOK else []
    best[0], best[1:_SHORTEST] = -_PROPOSAL_GAIN, np.inf
    while True:
        opening = best + _PROPOSAL_GAIN - total
        closing = (np.minimum.accumulate(opening, axis=1)[:, :-_SHORTEST] + total[:, _SHORTEST:]).min(axis=0)
        if np.all(closing > best[_SHORTEST:] - 1e-6):
            break
        best[_SHORTEST:] = closing
    cuts = [count]
    while stop := cuts[-1]:
        cuts.append(int((opening[:, : stop - _SHORTEST + 1] + total[:, stop, None]).min(axis=0).argmin()))
    return cuts[-2:0:-1] or fallback


def _weigh(values: Floats, cuts: list[int], least: float, logarithmic: bool) -> tuple[list[Step], float]:
    while True:
        if not cuts:
            return [], 1.483 * median(np.abs(values - median(values)))
        bounds = [0, *cuts, len(values)]
        noise = learn_noise(_residuals(values, bounds), len(cuts) + 1, least)
        splits = []
        for index in range(1, len(bounds) - 1):
            splits.append(_best_split(values, bounds[index - 1], bounds[index + 1], noise, logarithmic))
            bounds[index] = splits[-1].step.at
        margins = [np.inf, *(split.margin for split in splits), np.inf]
        if min(margins) > 0:
            return [split.step for split in splits], noise.deviation
        # Dropping a step changes the evidence for its neighbours, so they are weighed again first.
        weakest = [
            m <= 0 and before > m <= after
            for before, m, after in zip(margins, margins[1:], margins[2:], strict=False)
        ]
        cuts = [cut for cut, drop in zip(bounds[1:-1], weakest, strict=True) if not drop]


def _residuals(values: Floats, bounds: list[int]) -> Floats:
    return np.concatenate(
        [values[start:stop] - median(values[start:stop]) for start, stop in pairwise(bounds)]
    )


def _best_split(values: Floats, start: int, stop: int, noise: Noise, logarithmic: bool) -> _Split:
    part = values[start:stop]
    grid = noise.deviation / 8
    levels = np.unique(np.rint(part / grid)) * grid
    total = noise.loss(part - levels[:, None]).cumsum(axis=1)
    losses = total[:, :-1].min(axis=0) + (total[:, -1:] - total[:, :-1]).min(axis=0)
    least = float(losses.min())
    excess = (losses - least) / noise.inflation
    chance = np.exp(-excess / 2)  # tempered, since the noise was learnt from these very points
    # Where no one place stands out, take the one that is most likely to be near the truth.
    near = np.convolve(chance, _NEARBY)[len(_NEARBY) // 2 :][: len(chance)]
    at = 1 + int((near + chance / 8).argmax())
    plausible = start + 1 + np.flatnonzero(excess <= max(_PLAUSIBLE_LOSS, excess[at - 1]))
    shorter = min(at, len(part) - at)
    size = float(levels[total[:, at - 1].argmin()] - levels[(total[:, -1] - total[:, at - 1]).argmin()])
    gain = (float(total[:, -1].min()) - least) / noise.inflation
    margin = (
        (gain / (1 + (_WANDER * logarithmic / size) ** 2) if size else 0.0)
        - EVIDENCE
        - SHORT_EVIDENCE / shorter
    )
    if shorter < _SHORTEST:
        margin = min(margin, 0.0)
    elif margin <= 0 and _is_jump(part, at, noise.scatter, logarithmic):
        margin = np.inf
    gradual = margin > 0 and _is_gradual(part, at, noise.deviation)
    return _Split(Step(start + at, int(plausible[0]), int(plausible[-1]), gradual), margin)


def _reach_up(noise: float, logarithmic: bool) -> float:
    """A jump is counted in deviations of the level that it leaves."""
    return math.log1p(_JUMP * noise) if logarithmic else _JUMP * noise


def _is_jump(part: Floats, at: int, scatter: float, logarithmic: bool) -> bool:
    """Whether the points next to a step, on its shorter side, are all far from the other side's level."""
    if at < len(part) - at:
        away = part[at - _SHORTEST : at] - median(part[at:])
    else:
        away = part[at : at + _SHORTEST] - median(part[:at])
    return bool(away.min() > _reach_up(scatter, logarithmic) or away.max() < -_JUMP * scatter)


def _is_gradual(part: Floats, at: int, deviation: float) -> bool:
    """Whether a slope fits about the step better than it does, judged where both sides have points."""
    reach = min(at, len(part) - at)
    if reach < 2 * _SHORTEST:
        return False
    part = part[at - reach : at + reach]
    sloped = part - (median(part[reach:]) - median(part[:reach])) / reach * np.arange(len(part))
    fits = (sloped - median(sloped), _residuals(part, [0, reach, len(part)]))
    slope_loss, step_loss = (student_loss(residuals / deviation).sum() for residuals in fits)
    return bool(slope_loss < step_loss)


def _jumps(
    values: Floats,
    low: Floats,
    high: Floats,
    trusted: Mask,
    steps: list[Step],
    noise: float,
    logarithmic: bool,
) -> list[Step]:
    """Where runs of points that are far from their level, and all on one side of it, begin and end."""
    bounds = [0, *(step.at for step in steps), len(values)]
    middles = [np.sort(values[start:stop])[(stop - start - 1) // 2] for start, stop in pairwise(bounds)]
    level = np.repeat(middles, np.diff(bounds))
    edges: set[int] = set()
    for far, all_far in (
        (values - level > _reach_up(noise, logarithmic), low - level > _JUMP * noise),
        (level - values > _JUMP * noise, level - high > _JUMP * noise),
    ):
        if not far.any():
            continue
        cuts = sorted({*bounds, *(np.flatnonzero(np.diff(far)) + 1).tolist()})
        runs = [(start, stop) for start, stop in pairwise(cuts) if far[start]]
        for start, stop in runs:
            # One other spike, or one other run, says nothing about how often outliers come.
            others = sorted(min(end - begin, _SHORTEST) for begin, end in runs if begin != start)[:-1]
            rare = (sum(others) / len(values)) ** (stop - start) < _JUMP_CHANCE
            long = stop - start >= (_SHORTEST if start else _SHORTEST - 1)
            if (long and rare) or (trusted & all_far)[start:stop].any():
                edges |= {start, stop}
    return [Step(at, at, at) for at in edges.difference(bounds)]
