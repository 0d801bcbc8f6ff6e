"""Looks at a worker's run where it is stored, and says what the worker should do next."""

from tracker.alerts import update_alerts
from tracker.document import CaseKey, Run
from tracker.experiments.confirmation import cases_behind, doubted_cases, slower_cases
from tracker.store import alert_analysis, follow_ups, runs
from tracker.store.alerts import get_alert
from tracker.store.database import Database
from tracker.thresholds import Thresholds
from tracker.worker_listings import Review, Suspect

# Several schedules may share a line, so the run before need not have the same workloads.
_RUNS_SEARCHED = 30
_RUNS_COMPARED = 5


def review_run(database: Database, run_id: str) -> Review:
    """If the run is a confirming rerun, the alerts that outlast it are confirmed."""
    run = runs.get_run(database, run_id, details=False)
    update_alerts(database)
    with database.read() as connection:
        alert_ids = follow_ups.regressions_along(connection, run_id)
    cases = run.cases()
    trusted = [
        key for key, result in cases.items() if any(not (s.under_load or s.counted) for s in result.samples)
    ]
    doubted = [] if run.confirms else _slower_than_before(database, run)
    suspects = []
    for alert in (get_alert(database, alert_id) for alert_id in alert_ids):
        if doubts := doubted_cases(alert):
            if not (run.confirms and cases_behind(doubts, trusted)):
                doubted += doubts
                continue
            follow_ups.add_follow_up(database, alert.id, confirmed_by=run.id)
        good, bad = alert.last_good and alert.last_good.commit, alert.first_bad.commit
        worst = cases_behind([change.case for change in alert.changes[:1]], cases)
        if good and bad and good != bad and worst and alert.bisection is None:
            suspects.append(Suspect(alert=alert.id, case=worst[-1], good=good, bad=bad))
    return Review(confirm=[] if run.confirms else cases_behind(doubted, trusted), bisect=suspects)


def kept_thresholds(database: Database) -> Thresholds:
    with database.read() as connection:
        return Thresholds.model_validate_json(alert_analysis.settings(connection).thresholds)


def _slower_than_before(database: Database, run: Run) -> list[CaseKey]:
    """Each case against the nearest earlier run that has it."""
    with database.read() as connection:
        earlier = follow_ups.runs_before(connection, run.id, _RUNS_SEARCHED)
    workloads = {result.workload for result in run.results}
    thresholds, left, slower = kept_thresholds(database), set(run.cases()), []
    for run_id in [run_id for run_id, had in earlier if workloads.intersection(had)][:_RUNS_COMPARED]:
        if left:
            base = runs.get_run(database, run_id, details=False)
            slower += [case for case in slower_cases(base, run, thresholds) if case in left]
            left -= base.cases().keys()
    return slower
