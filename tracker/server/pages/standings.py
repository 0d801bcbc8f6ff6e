"""Where each workload stands now, and which cases fail."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import timedelta
from typing import NamedTuple

from tracker.alert_listings import Alert
from tracker.document import FAILURES, STATUSES, CaseKey
from tracker.metrics import STATUS
from tracker.server.pages.cases import case_order, short_labels
from tracker.server.pages.groups import alert_of, headline_metric
from tracker.server.pages.sparklines import Sparkline, sparkline
from tracker.server.pages.trend_figure import Curve
from tracker.store import catalog, history
from tracker.store.catalog import Group, Latest
from tracker.store.database import Connection

RECENT_POINTS = 30
# A case that was last measured this long before the rest of its workload has been dropped.
_DROPPED_AFTER = timedelta(days=7)


class Standing(NamedTuple):
    """A workload on a line, by one of its cases: one with an open alert, or else the costliest."""

    group: Group
    case_count: int
    curve: Curve
    alert: Alert | None
    spark: Sparkline | None


class Failure(NamedTuple):
    group: Group
    case: CaseKey
    status: str
    run: str


def current_cases(group: Group, statuses: Mapping[int, Latest]) -> dict[CaseKey, Latest]:
    latest = {case: statuses[series[STATUS]] for case, series in group.cases.items()}
    last = max(latest.values(), key=lambda point: point.sort_key)
    if group.line.by_version:
        return {case: point for case, point in latest.items() if point.torch == last.torch}
    return {case: point for case, point in latest.items() if last.time - point.time <= _DROPPED_AFTER}


def failures(groups: Collection[Group], statuses: Mapping[int, Latest]) -> Iterator[Failure]:
    for group in groups:
        failing = {
            case: Failure(group, case, status, point.run)
            for case, point in current_cases(group, statuses).items()
            if (status := STATUSES[int(point.value)]) in FAILURES
        }
        yield from (failing[case] for case in sorted(failing, key=case_order))


def standings(
    connection: Connection, groups: list[Group], statuses: Mapping[int, Latest], worst: Sequence[Alert]
) -> Iterator[Standing]:
    alerted = {change.series_id for alert in worst for change in alert.changes}
    metrics = [headline_metric(connection, group) for group in groups]
    ids = [s[m] for group, m in zip(groups, metrics, strict=True) for s in group.cases.values() if m in s]
    values = catalog.latest_points(connection, ids)
    for group, metric in zip(groups, metrics, strict=True):
        cases = current_cases(group, statuses)
        ranks = {}
        for case, status in cases.items():
            series = group.cases[case].get(metric, 0)
            point = values.get(series)
            is_current = point is not None and point.sort_key == status.sort_key
            ranks[case] = (is_current, series in alerted, point.value if point else 0)
        lead = max(ranks, key=ranks.__getitem__)
        readings = history.read_case(connection, group.cases[lead], metric, b"", RECENT_POINTS)
        curve = Curve(lead, short_labels([lead])[lead], (0, 0), metric, readings, [])
        yield Standing(group, len(cases), curve, alert_of(group, worst), sparkline(curve.measured))
