"""One case of one run, as the Run and Compare pages show it."""

import shlex
from dataclasses import dataclass
from functools import cached_property
from statistics import median
from typing import Any, NamedTuple

from tracker.analysis.payoff import NOTHING_COMPILED, nothing_compiled
from tracker.compiles import compile_failed, compile_kind, compile_phases
from tracker.display import format_params, format_value
from tracker.document import UNKNOWN, Result, Sample, values_by_metric
from tracker.measure.workloads import built_in_workloads
from tracker.metrics import METRICS, PHASES
from tracker.server.pages.cases import BASELINE, is_baseline

MOST_COMPILES = 30


class Segment(NamedTuple):
    phase: str | None  # None for a time that is not split into phases
    share: float  # of the longest bar beside it
    title: str


class CompileRow(NamedTuple):
    id: Any
    kind: str
    function: Any
    place: str
    phases: dict[str, float]
    ops: float | None
    guards: float | None
    recompile_reason: Any
    graph_breaks: list[Any]
    failure: str | None

    @property
    def seconds(self) -> float | None:
        return sum(self.phases.values()) if self.phases else None

    def bar(self, longest: float) -> list[Segment]:
        return phase_bar(self.phases, self.seconds, longest)


@dataclass
class CaseSummary:
    result: Result

    @cached_property
    def values(self) -> dict[str, list[float]]:
        return values_by_metric(self.result.samples)

    @cached_property
    def medians(self) -> dict[str, float]:
        return {metric: median(values) for metric, values in self.values.items()}

    @cached_property
    def trouble(self) -> str | None:
        if (status := self.result.status) != "ok":
            return status
        if not nothing_compiled(self.result):
            return None
        return BASELINE if is_baseline(self.result.key) else NOTHING_COMPILED

    @property
    def is_fine(self) -> bool:
        return self.trouble in (None, "skipped", BASELINE)

    @property
    def seconds(self) -> float | None:
        return None if self.trouble in (NOTHING_COMPILED, BASELINE) else self.medians.get("compile_time_s")

    @property
    def ops_per_compile(self) -> float | None:
        ops, compiles = self.medians.get("graph_op_count"), self.medians.get("compile_count")
        return ops / compiles if ops and compiles else None

    @property
    def under_load(self) -> bool:
        return any(sample.under_load for sample in self.result.samples)

    @cached_property
    def command(self) -> str | None:
        return reproduce_command(self.result)

    @cached_property
    def sample(self) -> Sample:
        """The one that speaks for the case: that with its status, and the median compile time."""
        timed = [s for s in self.result.samples if not s.counted and s.status == self.result.status]
        timed.sort(key=lambda sample: sample.metrics.get("compile_time_s", 0))
        return timed[len(timed) // 2] if timed else next(iter(self.result.samples), Sample(metrics={}))

    def bar(self, longest: float) -> list[Segment]:
        return phase_bar(self.medians, self.seconds, longest)

    def compiles(self) -> list[CompileRow]:
        """Of very many, the first, the failed and the slowest. Needs details."""
        rows = [_compile_row(record) for record in self.sample.compiles]
        ranked = sorted(range(len(rows)), key=lambda i: (i > 0, not rows[i].failure, -(rows[i].seconds or 0)))
        return [rows[index] for index in sorted(ranked[:MOST_COMPILES])]


def phase_bar(metrics: dict[str, float], seconds: float | None, longest: float) -> list[Segment]:
    """Medians of phases need not add up to the median of their sum, so they share out its length."""
    if not seconds or not longest:
        return []
    phases = {phase: metrics[phase] for phase in PHASES if metrics.get(phase)}
    total = sum(phases.values())
    return [
        Segment(
            phase, part / total * seconds / longest, f"{METRICS[phase].label} {format_value(phase, part)}"
        )
        for phase, part in phases.items()
    ] or [Segment(None, seconds / longest, format_value("compile_time_s", seconds))]


def reproduce_command(result: Result) -> str | None:
    """None for what was imported or recorded, since no workload file stands behind that."""
    if result.source and result.source_hash:
        words = ["./" * result.source.startswith("-") + result.source]
    elif result.workload in built_in_workloads() and result.cache != UNKNOWN:
        words = [result.workload]
    else:
        return None
    for name, value in (result.params | result.all_params).items():
        words += ["-p", format_params({name: value})]
    options = {"device": result.device, "backend": result.backend, "mode": result.mode, "cache": result.cache}
    for option, value in options.items():
        # With several backends in one workload, the label is no backend's name.
        if value not in (UNKNOWN, "default") and "+" not in value:
            words += [f"--{option}", value]
    return shlex.join(["ctrack", "run", *words])


def _compile_row(record: dict[str, Any]) -> CompileRow:
    place = (record.get("co_filename"), record.get("co_firstlineno"))
    failure = ": ".join(str(record[field]) for field in ("fail_type", "fail_reason") if record.get(field))
    restarts = record.get("restart_reasons") or []
    forward = compile_kind(record) == "forward"
    return CompileRow(
        id=record.get("compile_id"),
        kind=compile_kind(record),
        function=record.get("co_name"),
        place=":".join(str(part) for part in place if part is not None),
        phases=compile_phases(record),
        ops=record.get("graph_op_count") if forward else None,
        guards=record.get("guard_count") if forward else None,
        recompile_reason=record.get("recompile_reason"),
        graph_breaks=restarts[:5] if isinstance(restarts, list) else [restarts],
        failure=failure if compile_failed(record) else None,
    )
