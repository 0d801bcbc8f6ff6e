"""Keeps a position's points true to the runs that stand there.

Every upload comes through here, so the statements are built once: building one costs more than running it.
"""

from collections.abc import Collection
from typing import Any

from sqlalchemy import Connection, bindparam, delete, insert, select, update

from tracker.document import CaseKey, Run
from tracker.store import ordering
from tracker.store.database import batches, insert_rows
from tracker.store.documents import unpack_outline
from tracker.store.points import Points, PointValues, SeriesKey, points_of
from tracker.store.tables import CaseRow, LineRow, PointRow, PositionRow, RunRow, SeriesRow, StaleRow

CASE_COLUMNS = tuple(getattr(CaseRow, field) for field in CaseKey._fields)
_POINT_COLUMNS = ("series_id", "sort_key", "position_id", "run_number", *PointValues._fields)

_LINE = select(LineRow.id).filter_by(
    track=bindparam("track"), machine=bindparam("machine"), environment=bindparam("environment")
)
_POSITION = select(PositionRow.id).filter_by(line_id=bindparam("line_id"), identity=bindparam("identity"))
_NEW_POSITION = insert(PositionRow).returning(PositionRow.id)
_RUNS_AT = (
    select(PositionRow.line_id, PositionRow.sort_key, RunRow.number, RunRow.outline)
    .outerjoin_from(PositionRow, RunRow)
    .where(PositionRow.id == bindparam("position"))
    .order_by(RunRow.sort_key)
)
_CASES = select(CaseRow.id, *CASE_COLUMNS).where(CaseRow.workload.in_(bindparam("workloads")))
_SERIES = select(SeriesRow.case_id, SeriesRow.metric, SeriesRow.id).where(
    SeriesRow.line_id == bindparam("line"), SeriesRow.case_id.in_(bindparam("cases"))
)
_MARK_STALE = insert(StaleRow).inline()


def line_id(connection: Connection, track: str, machine: str, environment: str) -> int:
    line = {"track": track, "machine": machine, "environment": environment}
    found = connection.scalar(_LINE, line)
    return found or connection.execute(insert(LineRow).returning(LineRow.id), line).scalar_one()


def position_id(connection: Connection, run: Run) -> int:
    """The position that the run joins, or a new one."""
    environment = "" if run.order == "version" else run.environment.name
    place = {
        "line_id": line_id(connection, run.track, run.machine.name, environment),
        "identity": ordering.identity(run),
    }
    found = connection.scalar(_POSITION, place)
    return found or connection.execute(_NEW_POSITION, place | _position_facts(run)).scalar_one()


def index_new_run(connection: Connection, position: int, points: Points) -> None:
    """`points` are those of the run alone, and hold unless it has joined others."""
    stored = connection.execute(_RUNS_AT, {"position": position}).all()
    if len(stored) > 1:
        rebuild_position(connection, position)
    else:
        line, key, number, _ = stored[0]
        _mark_stale(connection, line, key, _write_points(connection, line, position, key, [number], points))


def rebuild_position(connection: Connection, position: int) -> None:
    """Replace its points, and mark their series stale."""
    stored = connection.execute(_RUNS_AT, {"position": position}).all()
    line, old_key = stored[0][:2]
    runs = {row.number: unpack_outline(row.outline) for row in stored if row.number is not None}
    dropped = delete(PointRow).where(PointRow.position_id == position).returning(PointRow.series_id)
    stale = set(connection.scalars(dropped))
    if not runs:
        connection.execute(delete(PositionRow).where(PositionRow.id == position))
        key = old_key
    else:
        facts = _position_facts(next(iter(runs.values())))
        key = facts["sort_key"]
        if key != old_key:
            connection.execute(update(PositionRow).where(PositionRow.id == position), facts)
        stale.update(
            _write_points(connection, line, position, key, list(runs), points_of(list(runs.values())))
        )
    _mark_stale(connection, line, min(key, old_key), stale)


def series_ids(connection: Connection, line: int, wanted: Collection[SeriesKey]) -> dict[SeriesKey, int]:
    """Makes those that do not exist yet."""
    cases = case_ids(connection, {case for case, _ in wanted})

    def existing() -> dict[tuple[int, str], int]:
        return {
            (case, metric): series
            for batch in batches(list(cases.values()))
            for case, metric, series in connection.execute(_SERIES, {"line": line, "cases": batch}).all()
        }

    known = existing()
    keys = [(cases[case], metric) for case, metric in wanted]
    if missing := [(line, *key) for key in keys if key not in known]:
        insert_rows(connection, SeriesRow.__tablename__, ("line_id", "case_id", "metric"), missing)
        known = existing()
    return {series: known[key] for series, key in zip(wanted, keys, strict=True)}


def case_ids(connection: Connection, wanted: Collection[CaseKey]) -> dict[CaseKey, int]:
    """Makes those that do not exist yet."""

    def existing() -> dict[tuple[str, ...], int]:
        return {
            row[1:]: row[0]
            for batch in batches(list({case.workload for case in wanted}))
            for row in connection.execute(_CASES, {"workloads": batch}).all()
        }

    known = existing()
    if missing := sorted(case for case in wanted if case not in known):
        insert_rows(connection, CaseRow.__tablename__, CaseKey._fields, missing)
        known = existing()
    return {case: known[case] for case in wanted}


def _write_points(
    connection: Connection, line: int, position: int, key: bytes, run_numbers: list[int], points: Points
) -> Collection[int]:
    """Returns their series."""
    ids = series_ids(connection, line, points.keys())
    rows = [(ids[series], key, position, run_numbers[run], *point) for series, (run, point) in points.items()]
    insert_rows(connection, PointRow.__tablename__, _POINT_COLUMNS, rows)
    return ids.values()


def _mark_stale(connection: Connection, line: int, since: bytes, series: Collection[int]) -> None:
    connection.execute(_MARK_STALE, {"line_id": line, "since": since, "series_ids": sorted(series)})


def _position_facts(run: Run) -> dict[str, Any]:
    return {
        "sort_key": ordering.sort_key(run),
        "run_id": run.id,
        "time": ordering.run_time(run),
        "commit_sha": run.commit.sha if run.commit else None,
        "torch": run.environment.torch,
        "python": run.environment.python,
    }
