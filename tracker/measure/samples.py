"""A job's outcome as a sample, timed or counted."""

from collections.abc import Sequence
from pathlib import Path

from tracker.document import Sample
from tracker.measure.events import of_kind, sample_from_events
from tracker.measure.parent import Outcome


def to_sample(outcome: Outcome, counted: bool, roots: Sequence[Path]) -> Sample:
    sample = sample_from_events(outcome.events, outcome.status, outcome.message, outcome.stack, roots)
    sample.load = outcome.load
    if not counted:
        return sample
    # Counting slows the compile, so its records, which hold times, are dropped.
    sample = Sample(
        counted=True, metrics={}, **sample.model_dump(include={"status", "message", "stack", "load"})
    )
    for profile in of_kind(outcome.events, "calls"):
        from tracker.measure.calls import charge_calls  # NumPy is slow to import

        sample.metrics["python_calls"] = float(sum(profile["calls"]))
        sample.functions = charge_calls(profile["calls"], profile["owners"], profile["edges"])
    return sample
