"""A job's outcome as a sample, timed or counted."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from tracker.document import Sample
from tracker.measure.checking import failure_of
from tracker.measure.events import Event, of_kind, sample_from_events, storable
from tracker.measure.parent import Outcome
from tracker.metrics import UNCHARGED


def to_sample(outcome: Outcome, counted: bool, roots: Sequence[Path]) -> Sample:
    kinds = [event["event"] for event in outcome.events]
    if "last_step" in kinds:
        sample = _finished_sample(outcome, outcome.events[: kinds.index("last_step")], roots)
    else:
        sample = sample_from_events(outcome.events, outcome.status, outcome.message, outcome.stack, roots)
    sample.load = outcome.load
    if not counted:
        return sample
    # Counting slows the compile, so its records, which hold times, are dropped.
    sample = Sample(
        counted=True, metrics={}, **sample.model_dump(include={"status", "message", "stack", "load"})
    )
    for profile in of_kind(outcome.events, "calls"):
        calls: Counter[str] = Counter()
        for owner, count in profile["owners"]:
            calls[storable(owner or UNCHARGED)] += count
        sample.metrics["python_calls"] = float(calls.total())
        sample.functions = dict((+calls).most_common())
    return sample


def step_metrics(events: Sequence[Event], side: str) -> dict[str, float]:
    """Named for the `run` or the `eager` side. A later report is a better one."""
    reports = of_kind(events, "run_time")
    if not reports:
        return {}
    parts, metrics = reports[-1]["parts"], {"thread_count": reports[-1]["threads"]}
    metrics[f"{side}_wait_share"] = reports[-1]["wait_share"]
    for part, (mean, deviation) in parts.items():
        name = f"{side}_{'time' if part == 'step' else part}"
        metrics |= {f"{name}_s": mean, f"{name}_deviation_s": deviation}
    if side == "run" and (moved := reports[-1]["bytes_moved"] or 0) > 0:
        metrics["bandwidth"] = moved / parts.get("forward", parts["step"])[0]
    return {name: float(value) for name, value in metrics.items() if value is not None}


def _finished_sample(outcome: Outcome, events: Sequence[Event], roots: Sequence[Path]) -> Sample:
    """The workload promised no more steps than those, so what came after gives run times and nothing else."""
    times = step_metrics(outcome.events, "run")
    cause = "every later step compiled something" if outcome.status == "ok" else failure_of(outcome)
    sample = sample_from_events(
        events, "ok", None if times else f"Run time not measured: {cause}", None, roots
    )
    if scripts := of_kind(events, "script"):
        built = [event for event in scripts if event["ops"] is not None]
        first_step = next(index for index, event in enumerate(events) if event["event"] == "first_step")
        sample.metrics |= {
            "compile_time_s": sum(event["seconds"] for event in scripts),
            "compile_count": float(len(built)),
            "graph_op_count": float(sum(event["ops"] for event in built)),
            "recompile_count": float(
                sum(e["ops"] is not None for e in of_kind(events[first_step:], "script"))
            ),
        }
    if sample.compiles:  # the record of a frame that Dynamo gave up on states no ops
        sample.metrics.setdefault("graph_op_count", 0.0)
    sample.metrics |= times
    return sample
