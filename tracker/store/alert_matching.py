"""Keeps a line's alerts in step with its changes, each under the id that it has had from the start."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, func, insert, select, update

from tracker.analysis.grouping import group_changes
from tracker.store.alert_tables import AlertRow, ChangeRow
from tracker.store.alerts import AnyRow, refresh_states
from tracker.store.indexing import CASE_COLUMNS
from tracker.store.tables import CaseRow, LineRow, PositionRow, RunRow, SeriesRow

_NEARBY_POINTS = 5
# Longer than a holiday, and than the gaps of a weekly or fortnightly schedule.
_RETIRED_AFTER = timedelta(days=30)
UNTRIAGED = {"triage": "open", "overrules": None, "note": None, "link": None}


class Spot(NamedTuple):
    """Where an alert should be. Creep has no one place, so it spans `earliest` to `latest`."""

    sort_key: bytes
    series_ids: Collection[int]
    earliest: bytes
    latest: bytes


def regroup(connection: Connection, line: int) -> None:
    """Gives each group of changes for the worse its alert, and withdraws the alerts that are left."""
    worse = (
        select(ChangeRow.__table__)
        .join(SeriesRow)
        .join(CaseRow)
        .where(SeriesRow.line_id == line, ChangeRow.rank > 0)
        .order_by(ChangeRow.rank.desc(), *CASE_COLUMNS, SeriesRow.metric, ChangeRow.sort_key)
    )
    changes: Sequence[Any] = connection.execute(worse).all()
    groups = sorted(group_changes(changes), key=lambda group: group[0])
    alerts = alerts_of_line(connection, line)
    pairs = list(nearby(connection, line, [_spot(*group) for group in groups], alerts))
    matched: dict[int, AnyRow] = {}
    left = {alert.id for alert in alerts}
    for index, alert in pairs:
        if index not in matched and alert.id in left:
            matched[index] = alert
            left.remove(alert.id)
    # When two alerts turn out to be one, what people said about either is kept.
    heirs = {i: alert for i, alert in pairs if alert.id in left and not alert.withdrawn and is_triaged(alert)}
    moves = []
    for index, (key, members) in enumerate(groups):
        alert_id = _save_alert(connection, line, _facts(key, members), matched.get(index), heirs.get(index))
        moves += [
            {"series": change.series_id, "key": change.sort_key, "alert_id": alert_id}
            for change in members
            if change.alert_id != alert_id
        ]
    if moves:
        this = (ChangeRow.series_id == bindparam("series")) & (ChangeRow.sort_key == bindparam("key"))
        connection.execute(update(ChangeRow).where(this), moves)
    if gone := [{"gone": alert.id} for alert in alerts if alert.id in left and not alert.withdrawn]:
        withdraw = update(AlertRow).where(AlertRow.id == bindparam("gone"))
        connection.execute(withdraw.values(withdrawn=True, still_worse=False), gone)
    refresh_states(connection, AlertRow.line_id == line)


def alerts_of_line(connection: Connection, line: int) -> Sequence[AnyRow]:
    return connection.execute(select(AlertRow.__table__).where(AlertRow.line_id == line)).all()


def is_triaged(alert: AnyRow) -> bool:
    return any(getattr(alert, field) != value for field, value in UNTRIAGED.items())


def nearby(
    connection: Connection, line: int, spots: Sequence[Spot], alerts: Iterable[AnyRow]
) -> Iterator[tuple[int, AnyRow]]:
    """Each spot's index with each alert that shares a series and is within five points; the best first."""
    by_key = defaultdict(list)
    for alert in alerts:
        by_key[alert.sort_key].append(alert)
    keys = sorted(by_key)
    pairs = []
    for index, spot in enumerate(spots):
        series = set(spot.series_ids)
        same = [a for a in by_key.get(spot.sort_key, ()) if series == set(a.series_ids) and not a.withdrawn]
        if len(same) == 1:  # as nearly all are, which spares the queries
            yield index, same[0]
        elif keys:
            around = _points_around(connection, line, spot)
            for key in keys[bisect_left(keys, around[0]) : bisect_right(keys, around[-1])]:
                distance = abs(bisect_left(around, key) - bisect_left(around, spot.sort_key))
                for alert in by_key[key]:
                    if shared := len(series.intersection(alert.series_ids)):
                        preference = (not is_triaged(alert), alert.withdrawn, distance, -shared, alert.id)
                        pairs.append((preference, index, alert))
    yield from ((index, alert) for _, index, alert in sorted(pairs, key=lambda pair: pair[:2]))


def new_alert(connection: Connection, line: int, columns: dict[str, Any]) -> int:
    row = {"line_id": line, "retired": False, "state": "open"} | UNTRIAGED | columns
    return connection.execute(insert(AlertRow).returning(AlertRow.id), row).scalar_one()


def close_retired(connection: Connection) -> None:
    """A machine is retired from a track that has gone on without a word from it. It may come back."""
    latest = select(func.max(RunRow.started_at))
    of_line = select(AlertRow.id).where(AlertRow.line_id == LineRow.id)
    lines = select(
        LineRow.id,
        latest.where(RunRow.machine == LineRow.machine).scalar_subquery(),
        latest.where(RunRow.track == LineRow.track).scalar_subquery(),
        of_line.where(AlertRow.retired).exists(),
        of_line.where(~AlertRow.retired).exists(),
    ).where(of_line.exists())
    now = datetime.now(UTC)  # one run from a machine with a wrong clock must not retire all the others
    for line, machine, track, any_retired, any_active in connection.execute(lines).all():
        retired = bool(machine and track and min(track, now) - machine > _RETIRED_AFTER)
        if any_active if retired else any_retired:
            connection.execute(update(AlertRow).where(AlertRow.line_id == line).values(retired=retired))
            refresh_states(connection, AlertRow.line_id == line)


def _spot(key: bytes, members: list[AnyRow]) -> Spot:
    series = [change.series_id for change in members]
    if not members[0].gradual:
        return Spot(key, series, key, key)
    return Spot(key, series, min(c.earliest for c in members), max(c.latest for c in members))


def _points_around(connection: Connection, line: int, spot: Spot) -> list[bytes]:
    """Their sort keys, in order. Where the line ends sooner, the reach is open on that side."""
    key = PositionRow.sort_key
    keys = select(key).where(PositionRow.line_id == line).limit(_NEARBY_POINTS)
    before = connection.scalars(keys.where(key < spot.earliest).order_by(key.desc())).all()
    after = connection.scalars(keys.where(key > spot.latest).order_by(key)).all()
    ends = [end for end, found in ((b"", before), (b"\xff", after)) if len(found) < _NEARBY_POINTS]
    return sorted({*ends, *before, spot.earliest, spot.sort_key, spot.latest, *after})


def _facts(key: bytes, members: list[AnyRow]) -> dict[str, Any]:
    """Of equals, one that is not fixed counts as the worst."""
    worst = max(members, key=lambda change: (change.rank, change.fixed_run is None))
    first = max((change for change in members if change.sort_key == key), key=lambda change: change.rank)
    return {
        "sort_key": key,
        "series_ids": sorted(change.series_id for change in members),
        "run": first.run,
        "last_good_run": first.last_good_run,
        "fixed_run": worst.fixed_run,
        "severity": worst.verdict,
        "rank": worst.rank,
        "still_worse": any(change.fixed_run is None for change in members),
        "withdrawn": False,
    }


def _save_alert(
    connection: Connection, line: int, facts: dict[str, Any], alert: AnyRow | None, merged: AnyRow | None
) -> int:
    if merged and not (alert and is_triaged(alert)):
        facts |= {field: getattr(merged, field) for field in UNTRIAGED}
    if alert and all(getattr(alert, field) == value for field, value in facts.items()):
        return int(alert.id)
    here = (PositionRow.line_id == line) & (PositionRow.sort_key == facts["sort_key"])
    # If the run has just been deleted, that left a mark, and the next pass will put this right.
    facts["time"] = connection.scalar(select(PositionRow.time).where(here)) or datetime.now(UTC)
    if alert is None:
        return new_alert(connection, line, facts)
    connection.execute(update(AlertRow).where(AlertRow.id == alert.id), facts)
    return int(alert.id)
