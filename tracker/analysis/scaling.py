"""Finds the sweeps in a run, and how each metric and each function's calls grow along them."""

import json
import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, Field

from tracker.analysis.comparison_noise import student_quantile
from tracker.analysis.growth import Floats, fit_growth, fit_power
from tracker.document import MAX_CASE_KEY_BYTES, CaseKey, Result, Sample, canonical_params, pool_results
from tracker.fields import canonical_param
from tracker.metrics import EXPONENT_OF, PHASES, UNCHARGED, exponent_metric, metric_named

SCALED_METRICS = ("compile_time_s", *PHASES, "graph_op_count", "python_calls")
_MOST_SIZES = 64
_USUAL_TIME_NOISE = 0.05  # assumed where no size has a second sample
_BUSY_CORES = 0.5
_LEAST_NOISE = 1e-4  # how closely calls repeat
# Below this share of a compile's calls, a function's growth is mostly rounding.
_LEAST_SHARE = 1e-4
_SUPERLINEAR = 1.2


class Estimate(BaseModel):
    """Extrapolated, not measured."""

    size: float
    value: float
    low: float
    high: float


class _Fitted(BaseModel):
    workload: str
    params: dict[str, Any] = Field(description="The params that stay the same along the sweep")
    case: CaseKey = Field(exclude=True)
    param: str
    sizes: list[float]
    values: list[float]
    shape: Literal["polynomial", "exponential"]
    exponent: float = Field(description="k in size**k, or in exp(k * size) for the exponential shape")
    low: float = Field(description="With `high`, the exponent's 95% interval")
    high: float
    vague: bool = Field(description="The exponent could be off by a whole power")
    fixed: float | None = Field(description="The cost that does not grow; null with only two sizes")
    estimate: Estimate

    @property
    def formula(self) -> str:
        """T^1.93, 1.84^n or flat."""
        if self.shape == "exponential":
            return f"{math.exp(min(self.exponent, 700)):.4g}^{self.param}"
        return f"{self.param}^{self.exponent:.2f}" if self.exponent else "flat"


class Scaling(_Fitted):
    device: str
    backend: str
    mode: str
    cache: str
    metric: str


class FunctionGrowth(_Fitted):
    name: str


@dataclass(frozen=True)
class Sweep:
    """Cases that differ only in one numeric param. `case` has the params that they share."""

    case: CaseKey
    param: str
    results: dict[float, Result]  # by size, ascending

    def measured(self, metric: str) -> tuple[Floats, Floats, float] | None:
        """Sizes, median costs and their relative error; None without two sizes to compare."""
        samples = {size: values for size, result in self.results.items() if (values := result.values(metric))}
        if len(samples) < 2 or not all(0 <= v < 1e100 for values in samples.values() for v in values):
            return None
        costs = [statistics.median(values) for values in samples.values()]
        noise = _LEAST_NOISE
        if metric_named(metric).kind == "time":
            waits = (_share_waited(sample) for result in self.results.values() for sample in result.samples)
            noise = max(_time_noise(list(samples.values())), *waits)
        return np.array(list(samples), float), np.array(costs), noise


class ExponentPoint(NamedTuple):
    case: CaseKey
    metric: str
    value: float
    low: float
    high: float
    sweep: Sweep


def find_sweeps(results: Iterable[Result]) -> list[Sweep]:
    families: dict[CaseKey, list[Result]] = defaultdict(list)
    for case, result in pool_results(r for r in results if r.params or r.defaults).items():
        families[case._replace(params="")].append(result)
    return [sweep for family in families.values() for sweep in _sweeps_of(family)]


def scaling_of(
    sweep: Sweep, metrics: Sequence[str] = SCALED_METRICS, estimate_at: float | None = None
) -> list[Scaling]:
    setup = {field: getattr(sweep.case, field) for field in ("device", "backend", "mode", "cache")}
    return [
        Scaling(metric=metric, **setup, **_fitted(sweep, *measured, estimate_at))
        for metric in metrics
        if (measured := sweep.measured(metric))
    ]


def function_growth(sweep: Sweep, most: int = 20, estimate_at: float | None = None) -> list[FunctionGrowth]:
    """Those that outgrow the size come first, by the calls that they are about to add. Needs details."""
    counts = {
        size: sample.functions
        for size, result in sweep.results.items()
        for sample in result.samples
        if sample.functions and sample.status == "ok"
    }
    if len(counts) < 2:
        return []
    sizes, largest = np.array(list(counts), float), counts[max(counts)]
    least = _LEAST_SHARE * sum(largest.values())
    smallest = counts[min(counts)]
    names = [n for n, calls in largest.items() if calls - smallest.get(n, 0) > least and n != UNCHARGED]
    if not names:
        return []
    table = np.array([[functions.get(name, 0) for functions in counts.values()] for name in names], float)
    # Only the likely ones get a full fit. The slope between the two largest sizes picks them.
    pivot = int(len(sizes) > 2)
    grown = np.maximum(table - table[:, :1] * pivot, 1)
    spans = sizes - sizes[0] * pivot
    outgrowth = grown[:, -1] / grown[:, -2] / (spans[-1] / spans[-2])
    order = np.lexsort((-table[:, -1], -table[:, -1] * np.clip(outgrowth - 1, 0, 100).round(1)))
    fits = [
        FunctionGrowth(name=names[i], **_fitted(sweep, sizes, table[i], _LEAST_NOISE, estimate_at))
        for i in order[: 3 * most]
    ]
    # A function that only the largest size calls says nothing about growth.
    fits = [fit for fit in fits if fit.exponent > 0 and fit.values[-2] > 0]
    return sorted(fits, key=_concern, reverse=True)[:most]


def exponent_points(results: Iterable[Result]) -> Iterator[ExponentPoint]:
    """The points of the exponent series. Other sizes give another exponent, so they are part of the case."""
    for sweep in find_sweeps(results):
        for metric in EXPONENT_OF:
            measured = sweep.measured(metric)
            if measured is None or len(measured[0]) < 3:
                continue
            growth = fit_power(*measured)
            swept = json.loads(sweep.case.params) | {sweep.param: canonical_param(measured[0].tolist())}
            case = _with_params(sweep.case, swept)
            fits = len("".join(case).encode()) <= MAX_CASE_KEY_BYTES
            if fits and growth.exponent and not growth.vague:
                name = exponent_metric(metric, sweep.param)
                yield ExponentPoint(case, name, growth.exponent, growth.low, growth.high, sweep)


def _sweeps_of(family: list[Result]) -> Iterator[Sweep]:
    sizes: dict[str, set[float]] = defaultdict(set)
    for result in family:
        for name, value in result.all_params.items():
            if _is_size(value):
                sizes[name].add(value)
    for param in sorted(name for name, seen in sizes.items() if len(seen) > 1):
        groups: dict[CaseKey, dict[float, Result]] = defaultdict(dict)
        for result in family:
            if _is_size(size := result.all_params.get(param, 0)):
                shared = {name: value for name, value in result.params.items() if name != param}
                groups[_with_params(result.key, shared)][size] = result
        for case, results in groups.items():
            if len(results) > 1:
                kept = sorted(results, reverse=True)[:: math.ceil(len(results) / _MOST_SIZES)]
                yield Sweep(case, param, {size: results[size] for size in reversed(kept)})


def _is_size(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and 1e-12 < value < 2**53


def _with_params(case: CaseKey, params: dict[str, Any]) -> CaseKey:
    return case._replace(params=canonical_params(params))


def _time_noise(samples: list[list[float]]) -> float:
    """The relative error of a median, widened for how few samples tell the spread."""
    freedom = sum(len(values) - 1 for values in samples)
    if not freedom:
        return _USUAL_TIME_NOISE
    squares = sum(
        (v / mean - 1) ** 2 for values in samples if (mean := statistics.fmean(values)) for v in values
    )
    fewest = min(len(values) for values in samples)
    of_median = math.sqrt(squares / freedom * min(1, math.pi / 2 / fewest))
    return max(
        of_median * student_quantile(0.025, min(freedom, 100)) / student_quantile(0.025, 100), _LEAST_NOISE
    )


def _share_waited(sample: Sample) -> float:
    """How much of its time a busy machine may have added, which repeating the sample would not show."""
    wall, cpu = sample.metrics.get("first_call_s"), sample.metrics.get("cpu_time_s")
    return 1 - cpu / wall if wall and cpu and (sample.load or 0) >= _BUSY_CORES else 0.0


def _fitted(
    sweep: Sweep, sizes: Floats, costs: Floats, noise: float, estimate_at: float | None
) -> dict[str, Any]:
    growth = fit_growth(sizes, costs, noise)
    size = estimate_at or _next_size(sizes)
    value, low, high = growth.estimate(size)
    return {
        "workload": sweep.case.workload,
        "params": json.loads(sweep.case.params),
        "case": sweep.case,
        "param": sweep.param,
        "sizes": sizes.tolist(),
        "values": costs.tolist(),
        "shape": growth.shape,
        "exponent": growth.exponent,
        "low": growth.low,
        "high": growth.high,
        "vague": growth.vague,
        "fixed": growth.fixed if len(sizes) > 2 else None,
        "estimate": Estimate(size=size, value=value, low=low, high=high),
    }


def _next_size(sizes: Floats) -> float:
    """One step on, in the way that the sweep steps: by a factor, or by a difference."""
    evenly = len(sizes) > 2 and math.isclose(sizes[-1] - sizes[-2], sizes[-2] - sizes[-3])
    size = float(2 * sizes[-1] - sizes[-2] if evenly else sizes[-1] ** 2 / sizes[-2])
    return math.ceil(size) if all(sizes == sizes.round()) else size


def _concern(fit: FunctionGrowth) -> tuple[bool, float]:
    outgrows = fit.shape == "exponential" or (fit.exponent >= _SUPERLINEAR and not fit.vague)
    return outgrows, fit.estimate.value - fit.values[-1]
