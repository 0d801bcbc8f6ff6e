"""Runs a case eagerly, in processes of its own: to time it, and once to check the compiled answers."""

import shutil
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tracker.document import Sample
from tracker.measure.checking import Verdict, check, failure_of, not_checked
from tracker.measure.events import MAX_MESSAGE, of_kind, shortened
from tracker.measure.parent import Outcome
from tracker.measure.samples import step_metrics
from tracker.measure.states import CacheStates
from tracker.metrics import EAGER_BACKEND

# Eager time gates nothing, so a few samples of a case are enough.
_TIMED_SAMPLES = 3


class EagerSide:
    def __init__(self, states: CacheStates, reference: Path, timeout: float) -> None:
        self._states, self._reference, self._timeout = states, reference, timeout
        self._verdicts: dict[str, Verdict] = {}
        self._timed: Counter[str] = Counter()

    def complete(self, sample: Sample, outcome: Outcome, job: Mapping[str, Any], case: str) -> None:
        """Gives the sample that was just taken, and is ok so far, its eager times and its final status."""
        if job["backend"] == EAGER_BACKEND:
            sample.metrics |= step_metrics(outcome.events, "eager")
            return
        if self._timed[case] < _TIMED_SAMPLES:
            checks = case not in self._verdicts and bool(sample.metrics.get("graph_op_count"))
            shutil.rmtree(self._reference, ignore_errors=True)
            self._reference.mkdir()
            eager_job = {**job, "job": "eager", "backend": EAGER_BACKEND, "mode": None}
            eager_job["reference"] = str(self._reference) if checks else None
            eager = self._states.run(eager_job, self._timeout)
            times = step_metrics(eager.events, "eager")
            sample.metrics |= times
            self._timed[case] += 1 if eager.exited and (times or checks) else _TIMED_SAMPLES
            if checks:
                self._verdicts[case] = self._check(eager, job, eager_job)
        verdict = self._verdicts.get(case, Verdict())
        message = "\n".join(filter(None, [verdict.message, sample.message]))
        sample.status, sample.message = verdict.status, shortened(message, MAX_MESSAGE)

    def _check(self, eager: Outcome, job: Mapping[str, Any], eager_job: Mapping[str, Any]) -> Verdict:
        if of_kind(eager.events, "no_check"):
            return Verdict()
        if not (references := of_kind(eager.events, "reference")):
            return not_checked(f"the eager step failed: {failure_of(eager)}")

        def compare(steps: int, trial: int | None) -> Outcome:
            how = {"job": "compare", "reference": str(self._reference), "steps": steps, "trial": trial}
            if trial is None:
                return self._states.repeat({**job, **how, "draws": references[0]["draws"]}, self._timeout)
            return self._states.run({**eager_job, **how, "draws": False}, self._timeout)

        return check(references[0], compare)
