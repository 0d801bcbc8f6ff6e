"""How large a change noise alone could produce. Changes are differences of logarithms."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from statistics import NormalDist, fmean, geometric_mean, median

Values = Sequence[float]

# The chance that noise fails a whole comparison, however many rows it has.
FALSE_ALARM = 0.005
# That of `ab`, over all its looks. It can afford less, since it takes more samples when in doubt.
FALSE_ALARM_IN_PAIRS = 0.002
# The doubt that `ab` may have about which side of the threshold a change is on, when it stops early.
DOUBT = 0.05
MAX_PAIRS = 20
FIRST_LOOK = 3

# Deviations. Samples vary by about 2% on an idle machine; the first figure stands in where there is only one.
ASSUMED_NOISE = 0.03
LEAST_NOISE = 0.005
WORST_PAIR_NOISE = 0.3
# What the samples of one run cannot show: a machine that is slower for minutes, or for the whole run.
CASE_DRIFT = 0.01
RUN_DRIFT = 0.02
RUN_DRIFT_UNDER_LOAD = 0.10
# A side's samples are forks of one process and share its memory layout, so no number of them averages its
# effect out. Steps of 30 microseconds differed by up to 4% between two sides that ran the same code.
LAYOUT_BIAS = 0.02
LAYOUT_BIAS_OF_SHORT_STEPS = 0.04
SHORT_STEP_S = 1e-3
# Scatter among rows may be real changes, so it never excuses more than this: 25%.
MOST_SCATTER = math.log(1.25)
ROWS_TO_SHOW_SCATTER = 10


@dataclass(frozen=True)
class Estimate:
    """`margin` is what noise could explain. `doubt` is the narrower band that tells `ab` when to stop."""

    base: float
    head: float
    change: float
    margin: float
    doubt: float = 0.0


def between_runs(rows: Sequence[tuple[Values, Values]], tests: int, drift: float) -> list[Estimate]:
    """One metric's base and head samples for each case, from runs taken at different times.

    Three samples say little about their own noise, so a row is held to the larger of its own and that of
    the typical row. Drift that the whole run shares is one event, so it is not corrected for `tests` rows.
    """
    scaled = [_scaled(base, head) for base, head in rows]
    changes = [median(head) - median(base) for base, head in scaled]
    spreads = [_variance(base, head) for base, head in scaled]
    # Divided by the median of chi-squared over its mean (Wilson and Hilferty).
    known = [variance / (1 - 2 / (9 * freedom)) ** 3 for variance, freedom in spreads if freedom]
    typical = max(median(known), LEAST_NOISE**2) if known else ASSUMED_NOISE**2
    # The floors below are knowledge too, worth a few degrees of freedom.
    freedom = min(sum(freedom for _, freedom in spreads) + 6, 30) if known else 30
    critical = student_quantile(FALSE_ALARM / tests, freedom)
    drift = drift and max(drift, math.sqrt(typical) / 2)
    shared = -NormalDist().inv_cdf(FALSE_ALARM) * math.sqrt(2) * drift
    scatter = min(critical * _scatter(changes, shared), MOST_SCATTER)
    estimates = []
    for (base, head), change, (variance, _) in zip(rows, changes, spreads, strict=True):
        sampling = max(variance, typical) * (_median_variance(len(base)) + _median_variance(len(head)))
        own = critical * math.sqrt(sampling + 2 * min(drift, CASE_DRIFT) ** 2)
        estimates.append(Estimate(median(base), median(head), change, math.hypot(max(own, scatter), shared)))
    return estimates


def between_pairs(base: Values, head: Values, tests: int) -> Estimate:
    """Samples taken in turn, so that drift cancels within each pair.

    A trimmed mean with its winsorized error (Tukey and McLaughlin, 1963) lets a few disturbed pairs cost
    little. The chance of a false alarm is split over the rows. Half goes to the last look, which has the most
    to go by, and the earlier looks share the rest.
    """
    differences = [after - before for before, after in zip(*_scaled(base, head), strict=True)]
    pairs = len(differences)
    cut = (pairs - 1) // 6
    middle = sorted(range(pairs), key=differences.__getitem__)[cut : pairs - cut]
    kept = [differences[index] for index in middle]
    mean = geometric_mean if min(*base, *head) > 0 else fmean
    before, after = (mean([side[index] for index in middle]) for side in (base, head))
    if pairs < FIRST_LOOK:
        return Estimate(before, after, fmean(kept), math.inf, math.inf)
    winsorized = [kept[0]] * cut + kept + [kept[-1]] * cut
    centre = fmean(winsorized)
    squares = sum((value - centre) ** 2 for value in winsorized)
    error = math.sqrt(max(squares / (len(kept) - 1), 2 * LEAST_NOISE**2) / len(kept))
    chance = FALSE_ALARM_IN_PAIRS / tests / 2 / (1 if pairs >= MAX_PAIRS else MAX_PAIRS - FIRST_LOOK)
    margin, doubt = (error * student_quantile(tail, len(kept) - 1) for tail in (chance, DOUBT))
    # With few pairs, t allows for noise that no machine has, and would leave a tenfold rise in doubt.
    worst_error = max(4 * error, WORST_PAIR_NOISE / math.sqrt(len(kept)))
    margin = min(margin, -NormalDist().inv_cdf(chance) * worst_error)
    return Estimate(before, after, fmean(kept), margin, doubt)


def with_layout_bias(step: Estimate) -> Estimate:
    """For the time of a step, which repeats the same few instructions on the same memory."""
    bias = LAYOUT_BIAS_OF_SHORT_STEPS if step.base < SHORT_STEP_S else LAYOUT_BIAS
    return replace(
        step, margin=math.hypot(step.margin, NormalDist().inv_cdf(FALSE_ALARM_IN_PAIRS / 2) * bias)
    )


@cache
def student_quantile(tail: float, freedom: int) -> float:
    """The t that is exceeded with chance `tail`. Importing SciPy for it would take longer than comparing."""
    low, high = 0.0, math.pi / 2
    for _ in range(48):
        angle = (low + high) / 2
        low, high = (angle, high) if _student_tail(angle, freedom) > tail else (low, angle)
    return math.sqrt(freedom) * math.tan(high)


def _student_tail(angle: float, freedom: int) -> float:
    """Abramowitz and Stegun, 26.7.3 and 26.7.4, where t = sqrt(freedom) tan(angle)."""
    odd = freedom % 2
    term, series = math.cos(angle) ** odd, 0.0
    for power in range(odd, freedom - 1, 2):
        series += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    within = math.sin(angle) * series
    return (1 - ((angle + within) * 2 / math.pi if odd else within)) / 2


def _scaled(base: Values, head: Values) -> tuple[list[float], list[float]]:
    if min(*base, *head) > 0:
        return [math.log(value) for value in base], [math.log(value) for value in head]
    # No logarithm exists. Shares of the largest value behave alike for small changes.
    scale = max(abs(value) for value in (*base, *head)) or 1.0
    return [value / scale for value in base], [value / scale for value in head]


def _variance(base: Values, head: Values) -> tuple[float, int]:
    """Of one sample, with its degrees of freedom. A lone spike, which moves no median, is clipped."""
    freedom = len(base) + len(head) - 2
    if not freedom:
        return 0.0, 0
    centred = [(side, median(side)) for side in (base, head)]
    distances = sorted(abs(value - centre) for side, centre in centred for value in side)
    if min(len(base), len(head)) >= 3:
        distances[-1] = min(distances[-1], 3 * max(distances[-2], LEAST_NOISE))
    return sum(distance**2 for distance in distances) / freedom, freedom


def _median_variance(samples: int) -> float:
    return (1.0 if samples < 3 else 1.4) / samples


def _scatter(changes: Values, shared: float) -> float:
    """The deviation among rows, if there are many and the typical one did not move."""
    centre = median(changes)
    if len(changes) < ROWS_TO_SHOW_SCATTER or abs(centre) > shared:
        return 0.0
    return 1.4826 * median(abs(change - centre) for change in changes)
