"""Finds the first bad commit of an alert, in the environment's repository."""

from collections.abc import Callable
from dataclasses import replace

from tracker.errors import TrackerError
from tracker.experiments.bisect import bisect_commits
from tracker.experiments.repository import Repository
from tracker.experiments.sides import Experiment
from tracker.measure.events import shortened
from tracker.worker.plans import Plan
from tracker.worker.sweeps import Sweep
from tracker.worker_listings import LONGEST_TEXT, BisectionReport


def bisect_alert(sweep: Sweep, plan: Plan, say: Callable[[str], None]) -> BisectionReport:
    """A search that finds nothing is reported too, so that it is not made again."""
    assert plan.suspect
    case, good, bad = plan.cases[0], plan.suspect.good, plan.suspect.bad
    say(f"Bisecting {good[:10]}..{bad[:10]}")
    if (root := sweep.repository) is None or case.workload not in sweep.workloads:
        raise TrackerError("the configuration no longer has the repository or the workload")
    params = {name: [value] for name, value in (case.defaults | case.params).items()}
    experiment = Experiment(
        sweep.workloads[case.workload],
        params,
        replace(sweep.settings.options, backend=case.backend, mode=case.mode),
        sweep.config,
        Repository(root),
        sweep.environment.build,
        progress=say,
    )
    try:
        found = bisect_commits(experiment, good, bad, str(sweep.python))
    except TrackerError as error:
        commit, words = None, f"No commit was found: {error}"
    else:
        among = ", ".join(sha[:10] for sha in found.candidates)
        commit = found.first_bad
        words = (
            found.subject or ""
            if commit
            else f"Commits that could not be measured hide it. It is one of {among}"
        )
    return BisectionReport(first_bad_commit=commit, bisection=shortened(words, LONGEST_TEXT) or "")
