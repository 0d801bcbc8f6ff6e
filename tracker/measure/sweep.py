"""Takes all the samples of a case."""

from collections.abc import Iterator

from tracker.document import Sample
from tracker.measure.cases import Case
from tracker.measure.probe import Probe


def case_samples(probe: Probe, case: Case) -> Iterator[Sample]:
    """The timed samples, then the counted one. A timeout, a skip or a mismatch would only come again."""
    any_ok = False
    for _ in range(probe.options.samples):
        yield (sample := probe.sample(case))
        if sample.status in ("timeout", "skipped", "mismatch"):
            return
        any_ok |= sample.status == "ok"
    if probe.options.count and any_ok:
        yield probe.sample(case, counted=True)
