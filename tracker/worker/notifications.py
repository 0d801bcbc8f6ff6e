"""Decides what is to be notified, and claims it, so that each alert and each fault is told once."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from tracker.experiments.confirmation import doubted_cases
from tracker.store import notifications as store
from tracker.store.alerts import get_alert
from tracker.store.database import Database
from tracker.store.workers import read_workers
from tracker.worker import messages
from tracker.worker.review import kept_thresholds
from tracker.worker_listings import Notification, Settlement, Worker

# An alert is history, and no news, if none of its first points was measured lately.
_FIRST_POINTS = 10
_LATELY = timedelta(days=7)
# More than so many in such a time go as one summary, after which the rest waits.
_MOST_MESSAGES = 10
_WINDOW = timedelta(minutes=10)
_MOST_AT_ONCE = 1000
_CLAIM = timedelta(minutes=5)
_RETRY_AFTER = timedelta(seconds=30)


def claim_notifications(database: Database, listening: datetime) -> list[Notification]:
    """`listening` is since when this process could have taken heartbeats."""
    now = datetime.now(UTC)
    with database.read() as connection:
        workers = read_workers(connection, now, listening)
        faults = {fault.keys[0]: fault for worker in workers for fault in _faults(worker, listening)}
        due = sorted(store.untold(connection, faults, now))
        untold = store.untold_alerts(connection, now)
        history = {a for a in untold if not store.measured_since(connection, a, _FIRST_POINTS, now - _LATELY)}
        news = [alert_id for alert_id in untold if alert_id not in history][:_MOST_AT_ONCE]
        confirming = [run for w in workers if not w.quiet and w.state != "finished" for run in w.confirming]
        held = store.alerts_along(connection, confirming) if news and confirming else set()
        room = _MOST_MESSAGES - store.count_told(connection, now - _WINDOW)
    store.take(database, [f"{store.ALERT_KEY}{old}" for old in history], now, "history", now)
    if room <= 0:
        return []
    alerts = {
        f"{store.ALERT_KEY}{alert.id}": alert
        for alert in (get_alert(database, alert_id) for alert_id in news)
        if alert.changes and not (alert.id in held and doubted_cases(alert))
    }
    won = store.take(database, [*due, *alerts], now, "claimed", now + _CLAIM)
    told = [faults[key] for key in due if key in won]
    if len(won) > room:
        return [messages.summary(told + [messages.brief(alerts[key], key) for key in alerts if key in won])]
    return told + [
        messages.about_alert(database, kept_thresholds(database), alerts[key], key)
        for key in alerts
        if key in won
    ]


def settle(database: Database, settlement: Settlement) -> None:
    now = datetime.now(UTC)
    if settlement.sent:
        store.settle(database, settlement.keys, "sent", now)
    else:
        store.settle(database, settlement.keys, "claimed", now + _RETRY_AFTER)


def _faults(worker: Worker, listening: datetime) -> Iterator[Notification]:
    """A key stays the same for as long as its fault lasts."""
    if worker.quiet:
        yield messages.about_silence(worker, f"quiet:{worker.name}:{worker.last_seen.isoformat()}")
    elif worker.last_seen >= listening:
        for schedule in worker.schedules:
            if schedule.error or schedule.name in worker.overdue:
                key = f"schedule:{worker.machine}:{schedule.digest}:{schedule.last_done_at}"
                yield messages.about_schedule(worker, schedule, key)
