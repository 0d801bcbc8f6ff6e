"""Reading alerts and changes, and triaging an alert."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import UTC
from typing import Any

from sqlalchemy import BigInteger, Connection, Row, Select, bindparam, case, func, select, type_coerce, update

from tracker.alert_listings import Alert, AlertFilter, AlertPatch, Change, Place
from tracker.errors import NotFoundError
from tracker.listings import Page
from tracker.store.alert_tables import AlertRow, ChangeRow, LevelRow
from tracker.store.database import Database, batches
from tracker.store.indexing import CASE_COLUMNS
from tracker.store.paging import fetch_page
from tracker.store.tables import CaseRow, LineRow, PositionRow, RunRow, SeriesRow
from tracker.store.worker_tables import FollowUpRow

AnyRow = Row[*tuple[Any, ...]]
AnySelect = Select[*tuple[Any, ...]]

_AUTOMATIC = case((AlertRow.fixed_run.is_not(None), "fixed"), (AlertRow.retired, "closed"))
_STATE = case(
    (AlertRow.withdrawn, "withdrawn"),
    (_AUTOMATIC.is_not_distinct_from(AlertRow.overrules), AlertRow.triage),
    (AlertRow.fixed_run.is_not(None), "fixed"),
    (AlertRow.retired & AlertRow.triage.in_(["open", "acknowledged"]), "closed"),
    else_=AlertRow.triage,
)
_ALERTS: AnySelect = (
    select(AlertRow.__table__, LineRow.track, LineRow.machine, LineRow.environment)
    .add_columns(FollowUpRow.confirmed_by, FollowUpRow.first_bad_commit, FollowUpRow.bisection)
    .join_from(AlertRow, LineRow)
    .outerjoin_from(AlertRow, FollowUpRow)
)
_CHANGES: AnySelect = (
    select(ChangeRow.__table__, SeriesRow.metric, *CASE_COLUMNS, LevelRow.value.label("current"))
    .join_from(ChangeRow, SeriesRow)
    .join_from(SeriesRow, CaseRow)
    .join_from(SeriesRow, LevelRow)
)
_CHANGES_OF_SERIES = _CHANGES.where(ChangeRow.series_id.in_(bindparam("series"))).order_by(ChangeRow.sort_key)


def list_alerts(database: Database, wanted: AlertFilter, most_changes: int | None = None) -> Page[Alert]:
    """`most_changes` keeps only each alert's worst; `change_count` still counts all."""
    first = AlertRow.rank if wanted.order == "worst" else type_coerce(AlertRow.time, BigInteger)
    with database.read() as connection:
        query = _filtered(_ALERTS, wanted)
        page = fetch_page(connection, query, [first, AlertRow.id], wanted, lambda row: row, descending=True)
        return Page(items=_alerts(connection, page.items, most_changes), next=page.next)


def count_alerts(database: Database, wanted: AlertFilter) -> int:
    query = _filtered(select(func.count()).select_from(AlertRow).join(LineRow), wanted)
    with database.read() as connection:
        return int(connection.execute(query).scalar_one())


def get_alert(database: Database, alert_id: int) -> Alert:
    with database.read() as connection:
        return _alerts(connection, [_require(connection, alert_id)])[0]


def update_alert(database: Database, alert_id: int, patch: AlertPatch) -> Alert:
    values: dict[str, Any] = {
        field: getattr(patch, field) or None for field in patch.model_fields_set - {"state"}
    }
    with database.write() as connection:
        # A form sends the state that it shows along with a new note, and that overrules nothing.
        if patch.state not in (_require(connection, alert_id).state, None):
            values |= {"triage": patch.state, "overrules": _AUTOMATIC}
        if values:
            connection.execute(update(AlertRow).where(AlertRow.id == alert_id).values(values))
            refresh_states(connection, AlertRow.id == alert_id)
        return _alerts(connection, [_require(connection, alert_id)])[0]


def changes_of_series(database: Database, series_ids: Collection[int]) -> dict[int, list[Change]]:
    """In track order, whatever their verdict."""
    changes: dict[int, list[Change]] = {series: [] for series in series_ids}
    with database.read() as connection:
        for batch in batches(list(changes)):
            for row in connection.execute(_CHANGES_OF_SERIES, {"series": batch}):
                changes[row.series_id].append(_change(row))
    return changes


def refresh_states(connection: Connection, which: Any) -> None:
    connection.execute(update(AlertRow).where(which, AlertRow.state != _STATE).values(state=_STATE))


def _filtered(query: AnySelect, wanted: AlertFilter) -> AnySelect:
    query = query.where(AlertRow.state.in_(wanted.state) if wanted.state else ~AlertRow.withdrawn)
    for field in ("severity", "still_worse", "track", "machine", "environment"):
        if (value := getattr(wanted, field)) is not None:
            query = query.where(_ALERTS.selected_columns[field] == value)
    since, until = (time and time.replace(tzinfo=time.tzinfo or UTC) for time in (wanted.since, wanted.until))
    if since:
        query = query.where(AlertRow.time >= since)
    if until:
        query = query.where(AlertRow.time <= until)
    if wanted.workload is not None:
        changes = select(ChangeRow.alert_id).join(SeriesRow).join(CaseRow)
        query = query.where(AlertRow.id.in_(changes.where(CaseRow.workload == wanted.workload)))
    if wanted.run is not None:
        here = (PositionRow.line_id == AlertRow.line_id) & (PositionRow.sort_key == AlertRow.sort_key)
        alerts = select(AlertRow.id).join(PositionRow, here).join(RunRow).where(RunRow.id == wanted.run)
        query = query.where(AlertRow.id.in_(alerts.correlate(None)))
    return query


def _require(connection: Connection, alert_id: int) -> AnyRow:
    query = _ALERTS.where(AlertRow.id == alert_id)
    row = connection.execute(query).one_or_none() if 0 < alert_id < 2**63 else None
    if row is None:
        raise NotFoundError(f"no alert has the id {alert_id}")
    return row


def _alerts(connection: Connection, rows: Sequence[AnyRow], most_changes: int | None = None) -> list[Alert]:
    if not rows:
        return []
    changes = defaultdict(list)
    query = _CHANGES.where(ChangeRow.alert_id.in_([row.id for row in rows]))
    for change in connection.execute(query.order_by(ChangeRow.rank.desc(), *CASE_COLUMNS, SeriesRow.metric)):
        changes[change.alert_id].append(change)
    places = _places(connection, (run for row in rows for run in (row.run, row.last_good_run, row.fixed_run)))
    return [
        Alert.model_validate(
            row._asdict()
            | {
                "environment": row.environment or None,
                "first_bad": places[row.run],
                "last_good": places.get(row.last_good_run),
                "fixed_at": places.get(row.fixed_run),
                "change_count": len(changes[row.id]),
                "changes": [_change(change) for change in changes[row.id][:most_changes]],
            }
        )
        for row in rows
    ]


def _change(row: AnyRow) -> Change:
    derived = {"params": json.loads(row.params), "still_worse": bool(row.rank) and row.fixed_run is None}
    return Change.model_validate(row._asdict() | derived)


def _places(connection: Connection, runs: Iterable[str | None]) -> dict[str, Place]:
    places = {run: Place(run=run) for run in runs if run}
    query = select(RunRow.id, RunRow.commit_sha, RunRow.torch, PositionRow.time).join(PositionRow)
    for run, commit, torch, time in connection.execute(query.where(RunRow.id.in_(places))):
        places[run] = Place(run=run, commit=commit, torch=torch, time=time)
    return places
