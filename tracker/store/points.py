"""Computes the points of the runs that share a position."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tracker.document import STATUSES, CaseKey, Result, Run, pool_results, values_by_metric
from tracker.metrics import STATUS, undisturbed

SeriesKey = tuple[CaseKey, str]


class PointValues(NamedTuple):
    value: float
    low: float
    high: float
    samples: int
    under_load: bool = False
    source_hash: str | None = None


# Each with the index of the first run that measured its case.
Points = dict[SeriesKey, tuple[int, PointValues]]


def points_of(runs: Sequence[Run]) -> Points:
    cases = pool_results(result for run in runs for result in run.results)
    first_run = {}
    if len(runs) > 1:
        first_run = {result.key: i for i in reversed(range(len(runs))) for result in runs[i].results}
    points = {
        (case, metric): (first_run.get(case, 0), point)
        for case, result in cases.items()
        for metric, point in _points_of_case(result)
    }
    if any(result.params or result.defaults for result in cases.values()):
        points.update((series, (0, point)) for series, point in _exponents(list(cases.values())))
    return points


def _points_of_case(result: Result) -> Iterator[tuple[str, PointValues]]:
    status = float(STATUSES.index(result.status))
    yield STATUS, PointValues(status, status, status, 1, source_hash=result.source_hash)
    quiet = _quiet_metrics(result)
    for metric, values in values_by_metric(result.samples).items():
        values.sort()
        middle = len(values) // 2
        # Halved before they are added, so that the largest floats do not overflow.
        median = values[middle] if len(values) % 2 else values[middle] / 2 + values[middle - 1] / 2
        yield metric, PointValues(median, values[0], values[-1], len(values), metric not in quiet)


def _exponents(results: list[Result]) -> Iterator[tuple[SeriesKey, PointValues]]:
    from tracker.analysis.scaling import exponent_points  # brings NumPy, which reading runs does not need

    for point in exponent_points(results):
        sizes = point.sweep.results.values()
        under_load = any(
            sample.under_load and not sample.counted for result in sizes for sample in result.samples
        )
        values = PointValues(float(point.value), float(point.low), float(point.high), len(sizes), under_load)
        yield (point.case, point.metric), values


def _quiet_metrics(result: Result) -> set[str]:
    return set().union(
        *(undisturbed(s.metrics) for s in result.samples if s.status == "ok" and not s.under_load)
    )
