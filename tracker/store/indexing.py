"""Derives a position's points from the runs that stand there."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

from sqlalchemy import Connection, delete, insert, select, update

from tracker.document import STATUSES, CaseKey, Result, Run, pool_results, values_by_metric
from tracker.metrics import STATUS
from tracker.store import ordering
from tracker.store.database import batches
from tracker.store.documents import unpack_outline
from tracker.store.tables import CaseRow, LineRow, PointRow, PositionRow, RunRow, SeriesRow, StaleRow

CASE_COLUMNS = tuple(getattr(CaseRow, field) for field in CaseKey._fields)
SeriesKey = tuple[CaseKey, str]


def line_id(connection: Connection, track: str, machine: str, environment: str) -> int:
    line = {"track": track, "machine": machine, "environment": environment}
    found = connection.scalar(select(LineRow.id).filter_by(**line))
    return found or connection.execute(insert(LineRow).returning(LineRow.id), line).scalar_one()


def position_id(connection: Connection, run: Run) -> int:
    """The position that the run joins, or a new one."""
    environment = "" if run.order == "version" else run.environment.name
    place = {
        "line_id": line_id(connection, run.track, run.machine.name, environment),
        "identity": ordering.identity(run),
    }
    found = connection.scalar(select(PositionRow.id).filter_by(**place))
    new = insert(PositionRow).returning(PositionRow.id)
    return found or connection.execute(new, place | _position_facts(run)).scalar_one()


def rebuild_position(connection: Connection, position: int, at_hand: dict[int, Run] | None = None) -> None:
    """Replace its points, and mark their series stale. `at_hand` spares reading runs again, by number."""
    line, old_key = connection.execute(
        select(PositionRow.line_id, PositionRow.sort_key).where(PositionRow.id == position)
    ).one()
    dropped = delete(PointRow).where(PointRow.position_id == position).returning(PointRow.series_id)
    stale = set(connection.scalars(dropped))
    stored = select(RunRow.number, RunRow.outline).where(RunRow.position_id == position)
    runs = {
        number: (at_hand or {}).get(number) or unpack_outline(outline)
        for number, outline in connection.execute(stored.order_by(RunRow.sort_key))
    }
    if not runs:
        connection.execute(delete(PositionRow).where(PositionRow.id == position))
        key = old_key
    else:
        facts = _position_facts(next(iter(runs.values())))
        key = facts["sort_key"]
        if key != old_key:
            connection.execute(update(PositionRow).where(PositionRow.id == position), facts)
        points = dict(_points(runs))
        ids = series_ids(connection, line, points.keys())
        place = {"sort_key": key, "position_id": position}
        connection.execute(insert(PointRow), [{"series_id": ids[s], **place, **p} for s, p in points.items()])
        stale.update(ids[series] for series in points)
    mark = {"line_id": line, "since": min(key, old_key), "series_ids": sorted(stale)}
    connection.execute(insert(StaleRow), mark)


def series_ids(connection: Connection, line: int, wanted: Collection[SeriesKey]) -> dict[SeriesKey, int]:
    """Makes those that do not exist yet."""
    cases = case_ids(connection, {case for case, _ in wanted})

    def existing() -> dict[tuple[int, str], int]:
        query = select(SeriesRow.case_id, SeriesRow.metric, SeriesRow.id).where(SeriesRow.line_id == line)
        return {
            (case, metric): series
            for batch in batches(list(cases.values()))
            for case, metric, series in connection.execute(query.where(SeriesRow.case_id.in_(batch))).all()
        }

    known = existing()
    if missing := [(cases[case], metric) for case, metric in wanted if (cases[case], metric) not in known]:
        connection.execute(
            insert(SeriesRow), [{"line_id": line, "case_id": c, "metric": m} for c, m in missing]
        )
        known = existing()
    return {(case, metric): known[cases[case], metric] for case, metric in wanted}


def case_ids(connection: Connection, wanted: Collection[CaseKey]) -> dict[CaseKey, int]:
    """Makes those that do not exist yet."""

    def existing() -> dict[tuple[str, ...], int]:
        query = select(CaseRow.id, *CASE_COLUMNS)
        return {
            tuple(row[1:]): row[0]
            for batch in batches(list({case.workload for case in wanted}))
            for row in connection.execute(query.where(CaseRow.workload.in_(batch))).all()
        }

    known = existing()
    if missing := sorted(case for case in wanted if case not in known):
        connection.execute(insert(CaseRow), [case._asdict() for case in missing])
        known = existing()
    return {case: known[case] for case in wanted}


def _position_facts(run: Run) -> dict[str, Any]:
    return {
        "sort_key": ordering.sort_key(run),
        "run_id": run.id,
        "time": ordering.run_time(run),
        "commit_sha": run.commit.sha if run.commit else None,
        "torch": run.environment.torch,
        "python": run.environment.python,
    }


def _points(runs: dict[int, Run]) -> Iterator[tuple[SeriesKey, dict[str, Any]]]:
    first_run = {result.key: number for number, run in reversed(runs.items()) for result in run.results}
    for case, result in pool_results(r for run in runs.values() for r in run.results).items():
        for metric, point in _points_of_case(result):
            yield (case, metric), point | {"run_number": first_run[case]}


def _points_of_case(result: Result) -> Iterator[tuple[str, dict[str, Any]]]:
    yield STATUS, _point([STATUSES.index(result.status)], source_hash=result.source_hash)
    quiet = {name for s in result.samples if s.status == "ok" and not s.under_load for name in s.metrics}
    for metric, values in values_by_metric(result.samples).items():
        yield metric, _point(values, under_load=metric not in quiet)


def _point(
    values: Iterable[float], under_load: bool = False, source_hash: str | None = None
) -> dict[str, Any]:
    ordered = sorted(values)
    middle = len(ordered) // 2
    return {
        # Halved before they are added, so that the largest floats do not overflow.
        "value": ordered[middle] / 2 + ordered[~middle] / 2,
        "low": ordered[0],
        "high": ordered[-1],
        "samples": len(ordered),
        "under_load": under_load,
        "source_hash": source_hash,
    }
