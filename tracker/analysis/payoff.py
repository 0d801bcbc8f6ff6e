"""Whether compiling pays: the speed-up over eager, and after how many steps it has made up its cost."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tracker.display import counted
from tracker.document import CaseKey, Result, canonical_params, pool_results, values_by_metric
from tracker.metrics import EAGER_BACKEND

# Cases that differ only in this param do one job in different ways, so they stand together in a table.
IMPL = "impl"
LIBRARY = "library"
NOTHING_COMPILED = "nothing compiled"
# Two timings of the very same step differ by about this much, so a smaller gain is none.
_LEAST_GAIN = 0.02

Values = Mapping[str, Sequence[float]]


class StepTime(NamedTuple):
    """`deviation` is that of one step, within samples and between them."""

    seconds: float
    deviation: float | None


@dataclass(frozen=True)
class Payoff:
    """`job` is the case without its backend, mode and `impl`: what the rows beside it have in common."""

    case: CaseKey
    job: CaseKey
    impl: object
    compiled: bool
    compile_time_s: float | None
    run: StepTime
    eager: StepTime | None
    forward: StepTime | None
    backward: StepTime | None
    bandwidth: float | None
    disturbed: bool
    threads: float | None

    @property
    def speedup(self) -> float | None:
        return self.eager.seconds / self.run.seconds if self.compiled and self.eager else None

    @property
    def break_even_steps(self) -> int | None:
        """None if the compile never pays, or if that cannot be told."""
        if not self.compiled or self.compile_time_s is None or not self.eager:
            return None
        gain = self.eager.seconds - self.run.seconds
        if gain <= _LEAST_GAIN * self.eager.seconds:
            return None
        return max(1, math.ceil(min(self.compile_time_s / gain, 1e18)))

    @property
    def break_even(self) -> str:
        if not self.compiled:
            return "eager" if meant_to_be_eager(self.case.backend, self.impl) else NOTHING_COMPILED
        if self.compile_time_s is None or not self.eager:
            return "unknown"
        steps = self.break_even_steps
        return "never" if steps is None else counted(steps, "step")


def meant_to_be_eager(backend: str, impl: object) -> bool:
    return backend == EAGER_BACKEND or impl == LIBRARY


def median_of(result: Result, metric: str) -> float | None:
    return _median(values_by_metric(result.samples, only=metric), metric)


def nothing_compiled(result: Result) -> bool:
    """It ran, but no graph came of it, so whatever time it took is no fast compile."""
    return _nothing_compiled(values_by_metric(result.samples))


def payoff_of(result: Result) -> Payoff | None:
    """None where run time was not measured."""
    values, case = values_by_metric(result.samples), result.key
    # Times that other processes spoilt are neither plotted nor judged. Here they are shown, and marked.
    spoilt = [s.metrics for s in result.samples if s.status == "ok"]
    spoilt_values = {
        name: [m[name] for m in spoilt if name in m] for m in spoilt for name in m.keys() - values.keys()
    }
    values |= spoilt_values
    if result.status != "ok" or not (run := _step_time(values, "run_time")):
        return None
    params = canonical_params({name: value for name, value in result.params.items() if name != IMPL})
    return Payoff(
        case=case,
        job=case._replace(params=params, backend="inductor", mode="default"),
        impl=result.all_params.get(IMPL),
        compiled=not _nothing_compiled(values),
        compile_time_s=_median(values, "compile_time_s"),
        run=run,
        eager=_step_time(values, "eager_time"),
        forward=_step_time(values, "run_forward"),
        backward=_step_time(values, "run_backward"),
        bandwidth=_median(values, "bandwidth"),
        disturbed=bool(spoilt_values.keys() & {"run_time_s", "eager_time_s"}),
        threads=_median(values, "thread_count"),
    )


def payoff_tables(results: Iterable[Result]) -> dict[str, list[Payoff]]:
    """By workload, with each size's backends and implementations together, and the fastest of them first."""
    jobs: dict[CaseKey, list[Payoff]] = defaultdict(list)
    for result in pool_results(results).values():
        if payoff := payoff_of(result):
            jobs[payoff.job].append(payoff)
    tables: dict[str, list[Payoff]] = defaultdict(list)
    for job, rows in jobs.items():
        # No backend touches the library's own code, so it needs one row.
        library = [row for row in rows if row.impl == LIBRARY and not row.compiled]
        repeats = sorted(library, key=lambda row: row.case.backend != EAGER_BACKEND)[1:]
        tables[job.workload] += sorted((r for r in rows if r not in repeats), key=lambda row: row.run.seconds)
    return dict(tables)


def _median(values: Values, metric: str) -> float | None:
    return statistics.median(values[metric]) if metric in values else None


def _nothing_compiled(values: Values) -> bool:
    compiles, ops = _median(values, "compile_count"), _median(values, "graph_op_count")
    # A frame that Dynamo gave up on leaves a record, which states no ops.
    all_failed = ops is None and compiles is not None and compiles == _median(values, "failed_compile_count")
    return 0 in (compiles, ops) or all_failed


def _step_time(values: Values, name: str) -> StepTime | None:
    if not (seconds := _median(values, f"{name}_s")):
        return None
    times, within = values[f"{name}_s"], _median(values, f"{name}_deviation_s")
    between = math.dist(times, [seconds] * len(times)) / math.sqrt(len(times) - 1) if times[1:] else None
    known = [deviation for deviation in (within, between) if deviation is not None]
    return StepTime(seconds, math.hypot(*known) if known else None)
