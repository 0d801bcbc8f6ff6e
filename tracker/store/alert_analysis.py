"""What the analysis reads, and how it saves its findings.

It reads from a snapshot and holds no lock while it thinks. Saving is one transaction, which also removes
the marks that it worked off, and which does nothing if another process has saved since the snapshot.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sqlalchemy import Connection, LargeBinary, bindparam, delete, func, insert, select, update

from tracker.store.alert_matching import close_retired, regroup
from tracker.store.alert_tables import AnalysisRow, ChangeRow, DeferredRow, LevelRow, WindowRow
from tracker.store.alerts import AnyRow
from tracker.store.database import Database, batches
from tracker.store.tables import CaseRow, Id, LineRow, PointRow, PositionRow, RunRow, SeriesRow, StaleRow

_SERIES = (
    select(SeriesRow.__table__, CaseRow.workload, (LineRow.environment == "").label("by_version"))
    .join_from(SeriesRow, CaseRow)
    .join_from(SeriesRow, LineRow)
)
_POINTS = (
    select(
        PointRow.sort_key,
        PointRow.run_number,
        PointRow.under_load,
        PointRow.value,
        PointRow.low,
        PointRow.high,
        PointRow.samples,
    )
    .where(PointRow.series_id == bindparam("series"), PointRow.sort_key >= bindparam("start"))
    .order_by(PointRow.sort_key)
)
PointValues = tuple[Any, ...]  # the columns above, in their order
_POINTS_AND_VERSIONS = _POINTS.add_columns(PositionRow.python, PositionRow.torch).join(
    PositionRow, PositionRow.id == PointRow.position_id
)
_WINDOWS = (
    select(WindowRow.next_start, WindowRow.levels)
    .where(WindowRow.series_id == bindparam("series"), WindowRow.horizon < bindparam("since"))
    .order_by(WindowRow.horizon)
)


class Stale(NamedTuple):
    """From where on each series is stale, by the marks of one line up to `last_mark`."""

    since: dict[int, bytes]
    line: int | None = None
    last_mark: int = 0
    from_scratch: bool = False


@dataclass
class Findings:
    """The rows to write. A change that is in `dropped_changes` and `changes` is replaced."""

    dropped_windows: list[dict[str, Any]] = field(default_factory=list)
    windows: list[dict[str, Any]] = field(default_factory=list)
    dropped_changes: list[dict[str, Any]] = field(default_factory=list)
    changes: list[dict[str, Any]] = field(default_factory=list)
    levels: dict[int, float] = field(default_factory=dict)
    deferred: dict[int, bytes] = field(default_factory=dict)


def settings(connection: Connection) -> AnyRow:
    return connection.execute(select(AnalysisRow.__table__)).one()


def adopt(database: Database, thresholds: str, defaults: str) -> None:
    """Keep these settings, and have every series judged again."""
    with database.write() as connection:
        connection.execute(update(AnalysisRow).values(thresholds=thresholds, defaults=defaults))
        judge_again(connection)


def judge_again(connection: Connection, workload: str | None = None) -> None:
    query = select(SeriesRow.id, SeriesRow.line_id).join(CaseRow)
    lines = defaultdict(list)
    for series, line in connection.execute(query.where(CaseRow.workload == workload) if workload else query):
        lines[line].append(series)
    for line, series_ids in lines.items():
        mark_stale(connection, line, series_ids)


def mark_stale(connection: Connection, line: int, series_ids: Collection[int]) -> None:
    """Have these series judged from their first point, and the line's alerts matched again."""
    connection.execute(insert(StaleRow), {"line_id": line, "since": b"", "series_ids": sorted(series_ids)})
    connection.execute(update(AnalysisRow).values(revision=AnalysisRow.revision + 1))


def stale_lines(database: Database) -> list[int]:
    """The line that was marked last comes first, since someone may be waiting for it."""
    query = select(StaleRow.line_id).group_by(StaleRow.line_id).order_by(func.max(StaleRow.id).desc())
    with database.read() as connection:
        return list(connection.scalars(query))


def stale_series(connection: Connection, line: int) -> Stale:
    marks = select(StaleRow.id, StaleRow.since, StaleRow.series_ids).where(StaleRow.line_id == line)
    since: dict[int, bytes] = {}
    last, key = 0, None
    # In falling order, so that each series ends up with its earliest.
    for mark, key, series_ids in connection.execute(marks.order_by(StaleRow.since.desc())):
        since |= dict.fromkeys(series_ids, key)
        last = max(last, mark)
    return Stale(since, line, last, from_scratch=key == b"")


def deferred_series(connection: Connection, most: int) -> Stale:
    query = select(DeferredRow.series_id, DeferredRow.since).order_by(DeferredRow.since).limit(most)
    return Stale(dict(connection.execute(query).all()))


def describe_series(connection: Connection, series_ids: Sequence[int]) -> list[AnyRow]:
    """With `deferred_since`, if it has been waiting."""
    query = _SERIES.add_columns(DeferredRow.since.label("deferred_since")).outerjoin(DeferredRow)
    return [
        row for ids in batches(series_ids) for row in connection.execute(query.where(SeriesRow.id.in_(ids)))
    ]


def sibling_series(connection: Connection, series: AnyRow, metrics: Collection[str]) -> Sequence[AnyRow]:
    same_case = _SERIES.where(SeriesRow.line_id == series.line_id, SeriesRow.case_id == series.case_id)
    return connection.execute(same_case.where(SeriesRow.metric.in_(metrics))).all()


def windows_before(connection: Connection, series: int, since: bytes) -> Sequence[AnyRow]:
    return connection.execute(_WINDOWS, {"series": series, "since": since}).all()


def points_from(connection: Connection, series: int, start: bytes, *, versions: bool) -> list[PointValues]:
    """Plain tuples, since thousands of live Rows set off full garbage collections, which double the time."""
    query = _POINTS_AND_VERSIONS if versions else _POINTS
    return [tuple(row) for row in connection.execute(query, {"series": series, "start": start})]


def stored_changes(connection: Connection, series_ids: Sequence[int]) -> dict[int, list[dict[str, Any]]]:
    changes = defaultdict(list)
    columns = [column for column in ChangeRow.__table__.columns if column.name != "alert_id"]
    for batch in batches(series_ids):
        for row in connection.execute(select(*columns).where(ChangeRow.series_id.in_(batch))):
            changes[row.series_id].append(row._asdict())
    return changes


def run_ids(connection: Connection, numbers: Collection[int]) -> dict[int, str]:
    query = select(RunRow.number, RunRow.id)
    return {
        number: run
        for batch in batches(list(numbers))
        for number, run in connection.execute(query.where(RunRow.number.in_(batch)))
    }


def save(database: Database, revision: int, stale: Stale, findings: Findings) -> bool:
    """False if the findings came too late."""
    with database.write() as connection:
        claim = update(AnalysisRow).where(AnalysisRow.revision == revision).values(revision=revision + 1)
        if not connection.execute(claim).rowcount:
            return False
        _write(connection, stale, findings)
        if stale.line is not None:
            worked_off = (StaleRow.line_id == stale.line) & (StaleRow.id <= stale.last_mark)
            connection.execute(delete(StaleRow).where(worked_off))
            if stale.from_scratch or any(
                change["rank"] for change in findings.dropped_changes + findings.changes
            ):
                regroup(connection, stale.line)
            close_retired(connection)
    return True


def _write(connection: Connection, stale: Stale, findings: Findings) -> None:
    series, key = bindparam("series_id", type_=Id), bindparam("sort_key", type_=LargeBinary)
    levels = [{"series_id": series, "value": value} for series, value in findings.levels.items()]
    deferred = [{"series_id": series, "since": since} for series, since in findings.deferred.items()]
    for batch in batches(list(stale.since)):
        connection.execute(delete(DeferredRow).where(DeferredRow.series_id.in_(batch)))
    for statement, rows in (
        (insert(DeferredRow), deferred),
        (
            delete(WindowRow).where(WindowRow.series_id == series, WindowRow.horizon >= key),
            findings.dropped_windows,
        ),
        (insert(WindowRow), findings.windows),
        (
            delete(ChangeRow).where(ChangeRow.series_id == series, ChangeRow.sort_key == key),
            findings.dropped_changes,
        ),
        (insert(ChangeRow), findings.changes),
        (delete(LevelRow).where(LevelRow.series_id == series), levels),
        (insert(LevelRow), levels),
    ):
        if rows:
            connection.execute(statement, rows)
