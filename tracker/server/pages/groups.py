"""Which workloads and lines a page shows when nobody has chosen."""

from collections import Counter
from collections.abc import Collection, Sequence

from tracker.alert_listings import Alert, AlertFilter
from tracker.metrics import METRICS
from tracker.server.pages.cases import HEADLINE_METRICS
from tracker.store import alerts, catalog
from tracker.store.catalog import Group, Line
from tracker.store.database import Connection, Database

_LINES_READ = 40
_TRACKS_A_WORKLOAD = 3
_ALERTS_READ, _CHANGES_READ = 12, 30


def choose_groups(
    connection: Connection,
    metrics: Collection[str],
    workloads: Collection[str] = (),
    track: str | None = None,
    machine: str | None = None,
    environment: str | None = None,
) -> tuple[list[Line], list[Group]]:
    """The lines to offer, and the groups to show.

    Branches pile up, so a workload gets only its leading tracks, and pull requests only if there is no other.
    """
    offered = lines = catalog.find_lines(connection, workloads)
    if track or machine:
        lines = catalog.find_lines(connection, workloads, track, machine)
    lines = [line for line in lines if environment in (None, line.environment)]
    if not all(line.is_pull_request for line in lines):
        lines = [line for line in lines if not line.is_pull_request]
    groups, seen = [], set()
    tracks: Counter[str] = Counter()
    for group in catalog.find_groups(connection, lines[:_LINES_READ], metrics, workloads):
        place = (group.workload, group.line.track)
        if place in seen or tracks[group.workload] < _TRACKS_A_WORKLOAD:
            tracks[group.workload] += place not in seen
            seen.add(place)
            groups.append(group)
    return offered, groups


def alerted_first(groups: list[Group], worst: Sequence[Alert]) -> None:
    groups.sort(key=lambda group: worst.index(alert) if (alert := alert_of(group, worst)) else len(worst))


def alert_of(group: Group, worst: Sequence[Alert]) -> Alert | None:
    for alert in worst:
        if (alert.track, alert.machine, alert.environment or "") == group.line[1:4] and any(
            change.workload == group.workload for change in alert.changes
        ):
            return alert
    return None


def worst_open_alerts(database: Database) -> list[Alert]:
    wanted = AlertFilter(state=["open"], order="worst", limit=_ALERTS_READ)
    return alerts.list_alerts(database, wanted, most_changes=_CHANGES_READ).items


def headline_metric(connection: Connection, group: Group) -> str:
    """A workload with none of the usual metrics is shown by one of its own, whose series are added to it."""
    for metric in HEADLINE_METRICS:
        if any(metric in series for series in group.cases.values()):
            return metric
    names = catalog.metric_names(connection, [group])
    # One that only ever failed, or that compiles nothing, has no other metric to be known by.
    if not names or "compile_count" in names:
        return HEADLINE_METRICS[0]
    metric = next((name for name in METRICS if name in names), min(names))
    for found in catalog.find_groups(connection, [group.line], [metric], [group.workload]):
        for case, series in found.cases.items():
            group.cases.setdefault(case, {}).update(series)
    return metric
