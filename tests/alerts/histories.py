"""Stores made-up histories, and reads back what the analysis made of them."""

import random

from tests.analysing import analyse_stale
from tests.factories import make_result, make_run
from tracker.alert_listings import AlertFilter
from tracker.store.alerts import changes_of_series, list_alerts
from tracker.store.runs import add_run

TIME = "compile_time_s"


def noisy(*stretches, noise=0.01, seed=0):
    """Values for pairs of a level and a length."""
    rng = random.Random(seed)
    return [level * rng.gauss(1, noise) for level, length in stretches for _ in range(length)]


def runs_of(metrics, prefix="r", **fields):
    """One run an hour, r0 first. `metrics` maps a metric, or a workload and a metric, to its values."""
    runs = []
    for index, values in enumerate(zip(*metrics.values(), strict=True)):
        by_workload = {}
        for name, value in zip(metrics, values, strict=True):
            workload, metric = name if isinstance(name, tuple) else ("rnn", name)
            by_workload.setdefault(workload, {})[metric] = value
        results = [make_result(workload, samples=[sample]) for workload, sample in by_workload.items()]
        runs.append(make_run(index, results, id=f"{prefix}{index}", **fields))
    return runs


def store(database, runs, thresholds=None, every=None):
    """Analyses at the end, and after `every` so many runs."""
    for count, run in enumerate(runs, 1):
        add_run(database, run)
        if every and count % every == 0:
            analyse_stale(database, thresholds)
    analyse_stale(database, thresholds)


def alerts(database, **wanted):
    """Oldest first."""
    return list_alerts(database, AlertFilter(limit=1000, **wanted)).items[::-1]


def states(database, **wanted):
    return [(alert.run, alert.state) for alert in alerts(database, **wanted)]


def all_changes(database):
    return [change for changes in changes_of_series(database, range(1, 200)).values() for change in changes]


def outcome(database):
    """All that the analysis found, without the ids, which depend on the order of arrival."""
    ids = {"series_id", "alert_id"}
    changes = sorted(change.model_dump_json(exclude=ids) for change in all_changes(database))
    return changes, [
        a.model_dump(exclude={"id": True, "changes": {"__all__": ids}}) for a in alerts(database)
    ]
