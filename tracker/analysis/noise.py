"""How a series scatters about its levels: how widely, in what shape, and with how much memory."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# Stands in for the noise of a series that has none. Far below any threshold, and far above rounding.
LEAST_NOISE = 1e-5
# The histogram of residuals: its bins per deviation, how far it reaches, and how much it is smoothed.
_BINS = 16
_REACH = 12
_BANDWIDTH = 0.3
_OFFSETS = np.arange(-_REACH * _BINS, _REACH * _BINS + 1) / _BINS
_KERNEL = np.exp(-0.5 * (_OFFSETS[abs(_OFFSETS) < 4 * _BANDWIDTH] / _BANDWIDTH) ** 2)
# Student's t counts for this many points, so it prevails while a series is short.
_PRIOR_POINTS = 40
_LAGS = 8
_SPIKE = 6.0


def median(values: Floats) -> float:
    """Several times as fast as NumPy's on so few values."""
    ordered = np.sort(values)
    lower, upper = float(ordered[(len(ordered) - 1) // 2]), float(ordered[len(ordered) // 2])
    return lower if lower == upper else lower / 2 + upper / 2


def deviation_between_neighbours(values: Floats) -> float:
    """Steps hardly affect it. The constants make it the standard deviation of normal noise."""
    gaps = np.sort(np.abs(np.diff(values)))
    # Coarsely rounded values mostly tie with their neighbours, and are noisy all the same.
    return median(gaps) / 0.954 or (float(gaps[len(gaps) * 3 // 4]) / 1.627 if len(gaps) >= 16 else 0.0)


def student_loss(residuals: Floats) -> Floats:
    """Minus the log of Student's t density with 4 degrees of freedom, but for a constant."""
    return 2.5 * np.log1p(residuals * residuals / 4)


class Noise(NamedTuple):
    """Shared runners give lopsided noise with several modes, so its shape is learnt from the residuals."""

    deviation: float  # of the bulk
    scatter: float  # of all but the rarest spikes
    density: Floats
    prior_share: float
    inflation: float  # how many points it takes to say as much as one independent point

    def loss(self, residuals: Floats) -> Floats:
        scaled = residuals / self.deviation
        bins = np.clip(scaled * _BINS + (_REACH * _BINS + 0.5), 0, len(self.density) - 1).astype(np.intp)
        tail = 1 + scaled * scaled / 4
        return -np.log(self.density[bins] + self.prior_share * 0.375 / (tail * tail * np.sqrt(tail)))


def learn_noise(residuals: Floats, levels: int, least: float) -> Noise:
    count = len(residuals)
    deviation = max(1.483 * median(np.abs(residuals)), least)
    scaled = residuals / deviation
    near = scaled[np.abs(scaled) < _REACH - 2]
    counts = np.bincount(np.rint((near + _REACH) * _BINS).astype(np.intp), minlength=len(_OFFSETS))
    density = np.convolve(counts, _KERNEL, "same") * _BINS / _KERNEL.sum() / (count + _PRIOR_POINTS)
    spikes = min(int((np.abs(scaled) > _SPIKE).sum()), 1 + count // 50)
    squares = np.sort(residuals * residuals)[: count - spikes]
    scatter = max(math.sqrt(squares.sum() / max(len(squares) - levels, 1)), least)
    return Noise(deviation, scatter, density, _PRIOR_POINTS / (count + _PRIOR_POINTS), _inflation(scaled))


def _inflation(scaled: Floats) -> float:
    """Long-run variance over plain variance, by Newey and West, with outliers damped."""
    scores = scaled / (4 + scaled * scaled)
    scores -= scores.mean()
    variance = float(scores @ scores)
    if math.isclose(variance, 0, abs_tol=1e-12):
        return 1.0
    lagged = np.correlate(np.concatenate([scores[1:], np.zeros(_LAGS)]), scores)
    return max(1.0, 1 + 2 * float(lagged @ (1 - np.arange(1, _LAGS + 1) / (_LAGS + 1))) / variance)
