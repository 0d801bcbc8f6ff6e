"""What workers need to know about a run's line, and what they found out about its alerts."""

from sqlalchemy import Connection, insert, select, update
from sqlalchemy.orm import aliased

from tracker.store.alert_tables import AlertRow
from tracker.store.database import Database
from tracker.store.tables import PositionRow, RunRow
from tracker.store.worker_tables import FollowUpRow

_MOST_ALERTS = 20
UNRESOLVED_REGRESSION = (
    (AlertRow.state == "open") & (AlertRow.severity == "regression") & AlertRow.still_worse
)


def regressions_along(connection: Connection, run_id: str) -> list[int]:
    """The ids of the newest open regressions on the run's line that are still worse."""
    line = select(PositionRow.line_id).join(RunRow).where(RunRow.id == run_id).scalar_subquery()
    newest = select(AlertRow.id).where(AlertRow.line_id == line, UNRESOLVED_REGRESSION)
    return list(connection.scalars(newest.order_by(AlertRow.sort_key.desc()).limit(_MOST_ALERTS)))


def runs_before(connection: Connection, run_id: str, most: int) -> list[tuple[str, list[str]]]:
    """The ids and workloads of the runs at earlier points of its line, the nearest first. Of the runs at
    one point, a confirming rerun comes before the run that it corrects."""
    own = aliased(PositionRow)
    here = select(own.line_id, own.sort_key).join(RunRow).where(RunRow.id == run_id)
    line, key = connection.execute(here).one()
    query = select(RunRow.id, RunRow.workloads).join(PositionRow)
    query = query.where(PositionRow.line_id == line, PositionRow.sort_key < key)
    query = query.order_by(PositionRow.sort_key.desc(), RunRow.number.desc()).limit(most)
    return [(run, workloads) for run, workloads in connection.execute(query)]


def add_follow_up(database: Database, alert_id: int, **found: str | None) -> None:
    with database.write() as connection:
        this = FollowUpRow.alert_id == alert_id
        if not connection.execute(update(FollowUpRow).where(this).values(found)).rowcount:
            connection.execute(insert(FollowUpRow).values(alert_id=alert_id, **found))
