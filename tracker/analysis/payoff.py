"""Whether compiling pays: the speed-up over eager, and after how many steps it has made up its cost."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from tracker.document import CaseKey, Result, pool_results

EAGER_BACKEND = "none"
# Two timings of the very same step differ by about this much, so a smaller gain is none.
_LEAST_GAIN = 0.02


@dataclass(frozen=True)
class Payoff:
    """`break_even_steps` is None if the compile never pays, or if nothing was compiled."""

    case: CaseKey
    compile_time_s: float | None
    run_time_s: float
    eager_time_s: float
    compiled: bool

    @property
    def speedup(self) -> float | None:
        return self.eager_time_s / self.run_time_s if self.compiled else None

    @property
    def break_even_steps(self) -> int | None:
        gain = self.eager_time_s - self.run_time_s
        if not self.compiled or self.compile_time_s is None or gain <= _LEAST_GAIN * self.eager_time_s:
            return None
        return math.ceil(min(self.compile_time_s / gain, 1e18))

    @property
    def break_even(self) -> str:
        if not self.compiled:
            return "eager" if self.case.backend == EAGER_BACKEND else "nothing compiled"
        steps = self.break_even_steps
        return "never" if steps is None else f"{steps:,} steps"


def median_of(result: Result, metric: str) -> float | None:
    values = result.values(metric)
    return statistics.median(values) if values else None


def nothing_compiled(result: Result) -> bool:
    """It ran, but no graph came of it, so whatever time it took is no fast compile."""
    return 0 in (median_of(result, "compile_count"), median_of(result, "graph_op_count"))


def payoff_of(result: Result) -> Payoff | None:
    """None where run time was not measured."""
    run_time, eager_time = median_of(result, "run_time_s"), median_of(result, "eager_time_s")
    if not run_time or not eager_time:
        return None
    return Payoff(
        result.key, median_of(result, "compile_time_s"), run_time, eager_time, not nothing_compiled(result)
    )


def payoff_tables(results: Iterable[Result]) -> dict[str, list[Payoff]]:
    """By workload, with each size's backends together and the fastest of them first."""
    tables: dict[str, dict[str, list[Payoff]]] = defaultdict(lambda: defaultdict(list))
    for case, result in pool_results(results).items():
        if payoff := payoff_of(result):
            tables[case.workload][case.params].append(payoff)
    return {
        workload: [
            payoff for rows in sizes.values() for payoff in sorted(rows, key=lambda row: row.run_time_s)
        ]
        for workload, sizes in tables.items()
    }
