"""Which alerts and faults were notified. A claim lets one process alone send each."""

from collections.abc import Collection
from datetime import datetime
from typing import Literal

from sqlalchemy import ColumnElement, Connection, Text, cast, delete, func, insert, literal, select, update

from tracker.store.alert_tables import AlertRow
from tracker.store.database import Database, batches
from tracker.store.follow_ups import UNRESOLVED_REGRESSION
from tracker.store.tables import PositionRow, RunRow
from tracker.store.worker_tables import NotificationRow

State = Literal["claimed", "sent", "history"]
ALERT_KEY = "alert:"


def untold_alerts(connection: Connection, now: datetime) -> list[int]:
    """Open regressions, worst first, that nobody has sent or is sending."""
    key = literal(ALERT_KEY) + cast(AlertRow.id, Text)
    taken = select(NotificationRow.key).where(NotificationRow.key == key, _is_taken(now))
    query = select(AlertRow.id).where(UNRESOLVED_REGRESSION, ~taken.exists())
    return list(connection.scalars(query.order_by(AlertRow.rank.desc(), AlertRow.id)))


def untold(connection: Connection, keys: Collection[str], now: datetime) -> set[str]:
    left = set(keys)
    for batch in batches(list(keys)):
        taken = select(NotificationRow.key).where(NotificationRow.key.in_(batch), _is_taken(now))
        left.difference_update(connection.scalars(taken))
    return left


def alerts_along(connection: Connection, run_ids: Collection[str]) -> set[int]:
    """Those on the lines of these runs. A run that is not stored has none."""
    lines = select(PositionRow.line_id).join(RunRow).where(RunRow.id.in_(run_ids))
    return set(connection.scalars(select(AlertRow.id).where(AlertRow.line_id.in_(lines))))


def measured_since(connection: Connection, alert_id: int, points: int, since: datetime) -> bool:
    """Whether a run at one of the alert's first few points began after that time."""
    line, key = connection.execute(
        select(AlertRow.line_id, AlertRow.sort_key).where(AlertRow.id == alert_id)
    ).one()
    first = select(PositionRow.id).where(PositionRow.line_id == line, PositionRow.sort_key >= key)
    positions = connection.scalars(first.order_by(PositionRow.sort_key).limit(points)).all()
    runs = select(RunRow.id).where(RunRow.position_id.in_(positions), RunRow.started_at > since)
    return connection.scalar(runs.limit(1)) is not None


def count_told(connection: Connection, since: datetime) -> int:
    told = (NotificationRow.state != "history") & (NotificationRow.time > since)
    return connection.execute(select(func.count()).where(told)).scalar_one()


def take(database: Database, keys: Collection[str], now: datetime, state: State, time: datetime) -> set[str]:
    """Returns those that no other process took first."""
    if not keys:
        return set()
    with database.write() as connection:
        free = untold(connection, keys, now)
        for batch in batches(list(free)):
            connection.execute(delete(NotificationRow).where(NotificationRow.key.in_(batch)))
            connection.execute(
                insert(NotificationRow), [{"key": k, "state": state, "time": time} for k in batch]
            )
    return free


def settle(database: Database, keys: Collection[str], state: State, time: datetime) -> None:
    with database.write() as connection:
        for batch in batches(list(keys)):
            claimed = NotificationRow.key.in_(batch) & (NotificationRow.state == "claimed")
            connection.execute(update(NotificationRow).where(claimed).values(state=state, time=time))


def _is_taken(now: datetime) -> ColumnElement[bool]:
    return (NotificationRow.state != "claimed") | (NotificationRow.time > now)
