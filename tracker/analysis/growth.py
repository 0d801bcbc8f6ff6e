"""Fits how a cost grows with a size, net of its fixed part.

Both shapes, `fixed + a * size**k` and `fixed + a * exp(k * size)`, are linear once k is chosen. So each k on
a grid is fitted by least squares on relative errors, and the interval is every k that fits nearly as well as
the best (a profile likelihood; Bates and Watts, Nonlinear Regression Analysis, chapter 6).
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_POWERS = np.arange(5, 801) / 100
_E_FOLDINGS = np.geomspace(0.5, 60, 400)  # over the measured range of sizes
# Sums of two powers bend upwards on log-log axes too, and must not be taken for exponentials.
_MIXED_POWERS = np.array(
    [(p, q, w) for p, q in ((1, 2), (1, 3), (2, 3)) for w in np.geomspace(1e-2, 1e3, 200)]
)
# No compiler pass is plausibly polynomial beyond this, and three sizes cannot tell the shapes apart by fit.
_STEEPEST_POLYNOMIAL = 4.5
_NINETY_FIVE_PERCENT = 1.96
# A larger rise that is within the noise is of unknown shape, which is not the same as flat.
_MOST_FLAT = 0.05


@dataclass(frozen=True)
class Growth:
    """`exponent` is k in either shape. From two sizes, the fixed part is unknown and taken as zero."""

    shape: Literal["polynomial", "exponential"]
    exponent: float
    low: float
    high: float
    fixed: float
    largest: float
    # Rows of (k, fixed, a): the best fit, then the others within the interval.
    curves: Floats

    @property
    def vague(self) -> bool:
        """It could be off by a whole power. Of a steep one, only the least value matters."""
        return self.shape == "polynomial" and self.high - self.low > max(1, self.low)

    def estimate(self, size: float) -> tuple[float, float, float]:
        """The cost at any size, with the least and the most that the interval allows."""
        k, fixed, scale = self.curves.T
        with np.errstate(over="ignore"):
            curve = (
                (size / self.largest) ** k
                if self.shape == "polynomial"
                else np.exp(k * (size - self.largest))
            )
            costs = np.clip(fixed + scale * curve, 0, np.finfo(float).max)
        return float(costs[0]), float(costs.min()), float(costs.max())


def fit_growth(sizes: Floats, costs: Floats, noise: float) -> Growth:
    """`sizes` ascend from above zero; `noise` is the relative standard error of one cost."""
    power = fit_power(sizes, costs, noise)
    if len(sizes) < 3 or power.low <= 1:
        return power
    rates = _E_FOLDINGS / (sizes[-1] - sizes[0])
    exponential = _Fits(np.exp(np.outer(rates, sizes - sizes[-1])), costs)
    spare = len(sizes) - 3
    if power.exponent > _STEEPEST_POLYNOMIAL:
        return exponential.growth("exponential", rates, sizes[-1], noise, spare)
    relative = sizes / sizes[-1]
    p, q, weight = _MIXED_POWERS.T[:, :, None]
    polynomials = _Fits(np.vstack([relative**p + weight * relative**q, relative ** _POWERS[:, None]]), costs)
    if spare and polynomials.least - exponential.least > 2 * exponential.tolerance(noise, spare):
        return exponential.growth("exponential", rates, sizes[-1], noise, spare)
    return power


def fit_power(sizes: Floats, costs: Floats, noise: float) -> Growth:
    """The polynomial shape, whether or not it is the better one."""
    unseen = min(_NINETY_FIVE_PERCENT * noise, _MOST_FLAT)
    if costs[-1] - costs[0] <= unseen * np.hypot(costs[0], costs[-1]):
        level = float(np.median(costs))
        return Growth("polynomial", 0.0, 0.0, 0.0, level, sizes[-1], np.array([[0.0, level, 0.0]]))
    fits = _Fits((sizes / sizes[-1]) ** _POWERS[:, None], costs, with_fixed=len(sizes) > 2)
    return fits.growth("polynomial", _POWERS, sizes[-1], noise, max(len(sizes) - 3, 0))


class _Fits:
    """`fixed + scale * curve` for each row of `curves`."""

    def __init__(self, curves: Floats, costs: Floats, with_fixed: bool = True) -> None:
        self.unit = np.abs(costs).max()
        costs = costs / self.unit
        weights = np.maximum(costs, 1e-4) ** -2.0  # a cost of zero has no relative error
        mean_curve = curves @ weights / weights.sum() * with_fixed
        mean_cost = costs @ weights / weights.sum() * with_fixed
        centred = curves - mean_curve[:, None]
        spread = np.maximum(centred**2 @ weights, np.finfo(float).tiny)
        self.scale = centred @ (weights * (costs - mean_cost)) / spread
        self.fixed = mean_cost - self.scale * mean_curve
        self.errors = (costs - mean_cost - self.scale[:, None] * centred) ** 2 @ weights
        self.least = float(self.errors.min())

    def tolerance(self, noise: float, spare: int) -> float:
        """How much worse a fit may be. Where even the best one misses by more than noise, that decides."""
        return max((_NINETY_FIVE_PERCENT * noise) ** 2, self.least / spare * 2**2 if spare else 0.0)

    def growth(
        self,
        shape: Literal["polynomial", "exponential"],
        grid: Floats,
        largest: float,
        noise: float,
        spare: int,
    ) -> Growth:
        order = np.argsort(self.errors)
        plausible = order[self.errors[order] <= self.least + self.tolerance(noise, spare)]
        curves = np.column_stack([grid, self.fixed * self.unit, self.scale * self.unit])[plausible]
        ks = curves[:, 0]
        return Growth(
            shape, float(ks[0]), float(ks.min()), float(ks.max()), float(curves[0, 1]), largest, curves
        )
