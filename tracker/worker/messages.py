"""The words of notifications, as plain text."""

from collections.abc import Sequence
from datetime import datetime

from tracker.alert_causes import explain_alert
from tracker.alert_listings import Alert, Change, Place
from tracker.display import case_label, format_change, format_value
from tracker.experiments.confirmation import doubted_cases
from tracker.metrics import STATUS, metric_named
from tracker.reports.causes import leading_causes
from tracker.store.database import Database
from tracker.thresholds import Thresholds
from tracker.worker_listings import Notification, ScheduleReport, Worker

_MOST_LINES = 10
_LONGEST_LINE = 300


def about_alert(database: Database, thresholds: Thresholds, alert: Alert, key: str) -> Notification:
    line = ", ".join(filter(None, [alert.track, alert.machine, alert.environment]))
    lines = [f"Since {_place(alert.first_bad, alert.last_good)} ({line})."]
    if alert.first_bad_commit:
        lines.append(f"First bad commit: {alert.first_bad_commit[:10]} {alert.bisection}")
    if alert.confirmed_by:
        lines.append("Measured again, and it is still slower.")
    elif doubted_cases(alert):
        lines.append("No worker has measured it again.")
    for cause in leading_causes(explain_alert(database, thresholds, alert)):
        lines.append(": ".join(filter(None, [cause.title, cause.subject, cause.detail])))
    if others := [_change(change) for change in alert.changes[1:]]:
        lines += ["Also:", *_shortened(others, _MOST_LINES // 2)]
    return brief(alert, key).model_copy(update={"body": "\n".join(map(_one_line, lines))})


def brief(alert: Alert, key: str) -> Notification:
    title = f"Regression on {alert.track}: {_change(alert.changes[0])}"
    return Notification(keys=[key], title=_one_line(title), body="", path=f"/alerts?id={alert.id}")


def about_silence(worker: Worker, key: str) -> Notification:
    last_sign = "It was stopped" if worker.state == "stopped" else "Its last heartbeat came"
    body = f"{last_sign} at {_when(worker.last_seen)}, and it has not been heard of since."
    title = f"The worker {worker.name} ({worker.machine}) has gone quiet"
    return Notification(keys=[key], title=title, body=body, path="/workers")


def about_schedule(worker: Worker, schedule: ScheduleReport, key: str) -> Notification:
    title = f"The schedule {schedule.name} of {worker.name} {'failed' if schedule.error else 'is overdue'}"
    done = (
        f"It was last done at {_when(schedule.last_done_at)}."
        if schedule.last_done_at
        else "It was never done."
    )
    return Notification(
        keys=[key], title=title, body="\n".join(filter(None, [schedule.error, done])), path="/workers"
    )


def summary(notifications: Sequence[Notification]) -> Notification:
    return Notification(
        keys=[key for notification in notifications for key in notification.keys],
        title=f"{len(notifications)} regressions and faults at once",
        body="\n".join(_shortened([notification.title for notification in notifications], _MOST_LINES)),
        path="/",
    )


def _change(change: Change) -> str:
    before, after = (format_value(change.metric, value) for value in (change.before, change.after))
    if change.metric == STATUS:
        return f"{case_label(change.case)} went from {before} to {after}"
    what = f"{metric_named(change.metric).label} of {case_label(change.case)}"
    return f"{what} went from {before} to {after} ({format_change(change.before, change.after)})"


def _place(bad: Place, good: Place | None) -> str:
    if bad.commit and bad.commit != (good and good.commit):
        return f"commit {bad.commit[:10]}" + (f", after {good.commit[:10]}" if good and good.commit else "")
    if bad.torch and good and good.torch != bad.torch:
        return f"torch {bad.torch}, after {good.torch}"
    return f"the run of {_when(bad.time)}" if bad.time else "a deleted run"


def _shortened(lines: Sequence[str], most: int) -> list[str]:
    return [f"- {line}" for line in lines[:most]] + [f"and {len(lines) - most} more"] * (len(lines) > most)


def _one_line(text: str) -> str:
    return text.strip().partition("\n")[0][:_LONGEST_LINE]


def _when(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M} UTC"
