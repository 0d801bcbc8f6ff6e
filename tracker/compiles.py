"""Reads torch's CompilationMetrics records, of any release, as phases and metrics."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, Literal

Compile = Mapping[str, Any]
# torch's nested timers, outermost first: the phase, its field in seconds, and the newer one in microseconds.
_NESTED_TIMERS = (
    ("dynamo_s", "entire_frame_compile_time_s", "dynamo_cumulative_compile_time_us"),
    ("aot_autograd_s", "backend_compile_time_s", "aot_autograd_cumulative_compile_time_us"),
    ("inductor_s", "inductor_compile_time_s", "inductor_cumulative_compile_time_us"),
    ("codegen_s", "code_gen_time_s", "inductor_code_gen_cumulative_compile_time_us"),
)
_SUMMED_COUNTS = ("graph_op_count", "graph_node_count", "guard_count")
_LIMIT_REASONS = ("recompile limit exceeded", "recompile_limit reached", "cache_size_limit reached")


def compile_kind(record: Compile) -> Literal["forward", "backward", "runtime"]:
    # Runtime records have a direction too, so they are told apart first.
    if record.get("is_runtime"):
        return "runtime"
    return "backward" if record.get("is_forward") is False else "forward"


def compile_failed(record: Compile) -> bool:
    return bool(record.get("fail_type") or record.get("fail_reason"))


def hit_recompile_limit(record: Compile) -> bool:
    reason = str(record.get("fail_reason")).lower()
    return record.get("fail_type") == "RecompileLimitExceeded" or any(r in reason for r in _LIMIT_REASONS)


def compile_phases(record: Compile) -> dict[str, float]:
    """One compile's time, split into phases that do not overlap."""
    kind = compile_kind(record)
    if kind == "forward":
        return _forward_phases(record)
    duration = _seconds(record, "duration_us")
    if kind == "backward":
        own = _seconds(record, "backward_cumulative_compile_time_us", *_NESTED_TIMERS[2][1:], "duration_us")
        return {} if own is None else {"backward_s": own}
    # On 2.7 the duration also spans the graph's own run; later, the two timers can nest.
    timers = [_seconds(record, f"runtime_{timer}_time_us") for timer in ("triton_autotune", "cudagraphify")]
    bounds = [sum(filter(None, timers)), duration]
    return {"autotune_s": min(filter(None, bounds))} if any(bounds) else {}


def metrics_of(compiles: Iterable[Compile]) -> dict[str, float]:
    """The metrics that torch's records determine. What no record measured is absent."""
    totals: Counter[str] = Counter(compile_count=0, failed_compile_count=0, recompile_limit_count=0)
    for record in compiles:
        phases = compile_phases(record)
        totals.update(phases)
        if phases:
            totals.update({"compile_time_s": sum(phases.values())})
        totals.update(failed_compile_count=int(compile_failed(record)))
        if compile_kind(record) == "forward":
            fields = {name: _number(record, name) for name in _SUMMED_COUNTS}
            fields["entire_frame_compile_time_s"] = _frame_seconds(record)
            fields["backend_compile_time_s"] = _seconds(record, *_NESTED_TIMERS[1][1:])
            totals.update({name: value for name, value in fields.items() if value is not None})
            totals.update(compile_count=1, recompile_limit_count=int(hit_recompile_limit(record)))
    return dict(totals)


def _forward_phases(record: Compile) -> dict[str, float]:
    """A timer that this torch lacks stays within the phase around it."""
    timers = {phase: _seconds(record, *fields) for phase, *fields in _NESTED_TIMERS}
    timers["dynamo_s"] = _frame_seconds(record)
    phases: dict[str, float] = {}
    outer = None
    for phase, seconds in timers.items():
        if seconds is None:
            continue
        if outer is not None:
            seconds = min(seconds, phases[outer])
            phases[outer] -= seconds
        phases[phase], outer = seconds, phase
    return phases


def _frame_seconds(record: Compile) -> float | None:
    seconds = _seconds(record, *_NESTED_TIMERS[0][1:])
    if seconds is None and compile_failed(record):
        # Around 2.5, this is the only time that a failed compile has.
        return _seconds(record, "dynamo_time_before_restart_s", "dynamo_compile_time_before_restart_us")
    return seconds


def _seconds(record: Compile, *fields: str) -> float | None:
    for field in fields:
        if (value := _number(record, field)) is not None:
            return value / 1e6 if field.endswith("_us") else value
    return None


def _number(record: Compile, field: str) -> float | None:
    value = record.get(field)
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, int | float) or value < 0:
        raise ValueError(f"{field} must be a number that is not negative")
    return value
