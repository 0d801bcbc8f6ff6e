"""How long the rest of a sweep will take."""

import math
import statistics
from collections.abc import Sequence

from tracker.measure.cases import Case
from tracker.measure.options import Options

_COUNTING_COST = 2


class Estimate:
    """Takes a sample's time to be linear in the product of its case's numbers, as it roughly is."""

    def __init__(self, cases: Sequence[Case], options: Options) -> None:
        self._cases = {case.identity: (case.name, _size(case)) for case in cases}
        self._left = dict.fromkeys(self._cases, options.samples + _COUNTING_COST * options.count)
        self._seen: list[tuple[str, float, float]] = []

    def add_sample(self, case: Case, seconds: float, counted: bool) -> None:
        cost = _COUNTING_COST if counted else 1
        self._left[case.identity] -= cost
        self._seen.append((*self._cases[case.identity], seconds / cost))

    def end_case(self, case: Case) -> None:
        self._left[case.identity] = 0

    def seconds_left(self) -> float | None:
        if not self._seen:
            return None
        lines = {name: self._line(name) for name in {name for name, _ in self._cases.values()}}
        return sum(
            self._left[case] * (lines[name][0] + lines[name][1] * size)
            for case, (name, size) in self._cases.items()
        )

    def _line(self, workload: str) -> tuple[float, float]:
        """The fixed time, and the time for each unit of size."""
        points = [(size, seconds) for name, size, seconds in self._seen if name == workload]
        if not points:
            return statistics.median(seconds for *_, seconds in self._seen), 0.0
        sizes, times = zip(*points, strict=True)
        size, time = statistics.fmean(sizes), statistics.fmean(times)
        slope = statistics.linear_regression(sizes, times).slope if len(set(sizes)) > 1 else time / size / 2
        slope = min(max(slope, 0.0), time / size)
        return time - slope * size, slope


def _size(case: Case) -> float:
    numbers = [value for value in (case.defaults | case.params).values() if type(value) is int and value > 0]
    return float(min(math.prod(numbers), 10**100))
