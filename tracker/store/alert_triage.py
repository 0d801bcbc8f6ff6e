"""Carries triage out of one database and into another."""

import json

from sqlalchemy import Connection, select, update

from tracker.store import indexing
from tracker.store.alert_matching import UNTRIAGED, Spot, alerts_of_line, is_triaged, nearby, new_alert
from tracker.store.alert_tables import AlertRow
from tracker.store.alerts import AnyRow, refresh_states
from tracker.store.database import Database, batches
from tracker.store.tables import CaseRow, LineRow, SeriesRow, StaleRow
from tracker.triage import Triage, TriagedSeries


def list_triage(database: Database) -> list[Triage]:
    """Of every alert that someone has touched, withdrawn ones too, since a late run may bring them back."""
    line = (LineRow.track, LineRow.machine, LineRow.environment)
    query = select(AlertRow.__table__, *line).join(LineRow).order_by(*line, AlertRow.sort_key, AlertRow.id)
    with database.read() as connection:
        return [_record(connection, alert) for alert in connection.execute(query).all() if is_triaged(alert)]


def restore_triage(database: Database, triage: Triage) -> None:
    """If its alert has not been found yet, a withdrawn one keeps the triage until it is."""
    said = triage.model_dump(include=set(UNTRIAGED)) | {"triage": triage.state}
    key = bytes.fromhex(triage.sort_key)
    with database.write() as connection:
        line = indexing.line_id(connection, triage.track, triage.machine, triage.environment or "")
        wanted = {(series.case, series.metric) for series in triage.series}
        series_ids = sorted(indexing.series_ids(connection, line, wanted).values())
        # While the analysis is behind, an alert close by may be another than the one that is meant.
        settled = connection.scalar(select(StaleRow.id).where(StaleRow.line_id == line).limit(1)) is None
        here = [
            alert
            for alert in alerts_of_line(connection, line)
            if alert.sort_key == key or (settled and not is_triaged(alert))
        ]
        if found := next(nearby(connection, line, [Spot(key, series_ids, key, key)], here), None):
            connection.execute(update(AlertRow).where(AlertRow.id == found[1].id), said)
        else:
            place = {"sort_key": key, "series_ids": series_ids, "run": triage.run, "time": triage.time}
            unknown = {"severity": "regression", "rank": 0, "still_worse": False, "withdrawn": True}
            new_alert(connection, line, place | unknown | said)
        refresh_states(connection, AlertRow.line_id == line)


def _record(connection: Connection, alert: AnyRow) -> Triage:
    query = select(*indexing.CASE_COLUMNS, SeriesRow.metric).join_from(SeriesRow, CaseRow)
    rows = [
        row
        for ids in batches(alert.series_ids)
        for row in connection.execute(query.where(SeriesRow.id.in_(ids)))
    ]
    return Triage(
        track=alert.track,
        machine=alert.machine,
        environment=alert.environment or None,
        run=alert.run,
        time=alert.time,
        sort_key=alert.sort_key.hex(),
        series=[TriagedSeries(**row._asdict() | {"params": json.loads(row.params)}) for row in sorted(rows)],
        state=alert.triage,
        overrules=alert.overrules,
        note=alert.note,
        link=alert.link,
    )
