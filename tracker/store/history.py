"""Stretches of a case's history, read by ranges of the points' primary key."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import BigInteger, Connection, bindparam, select, type_coerce
from sqlalchemy.orm import aliased

from tracker.metrics import STATUS
from tracker.store.database import batches
from tracker.store.tables import CaseRow, PointRow, PositionRow, RunRow, SeriesRow

# What tells whether anything was compiled.
COUNTS = ("compile_count", "graph_op_count")
_NO_SERIES = 0


class Readings(NamedTuple):
    """Columns with an entry for each point of a case, oldest first. What was not measured there is None."""

    keys: Sequence[bytes] = ()
    runs: Sequence[int] = ()
    statuses: Sequence[float] = ()
    source_hashes: Sequence[str | None] = ()
    compile_counts: Sequence[float | None] = ()
    op_counts: Sequence[float | None] = ()
    values: Sequence[float | None] = ()
    lows: Sequence[float | None] = ()
    highs: Sequence[float | None] = ()
    under_load: Sequence[bool | None] = ()


# A run's id, the time of its position in milliseconds, its commit and its torch.
Place = tuple[str, int, str | None, str | None]

_point, _count, _ops = aliased(PointRow), aliased(PointRow), aliased(PointRow)
_READINGS = (
    select(
        PointRow.sort_key,
        PointRow.run_number,
        PointRow.value,
        PointRow.source_hash,
        _count.value,
        _ops.value,
        _point.value,
        _point.low,
        _point.high,
        _point.under_load,
    )
    .outerjoin(_point, (_point.series_id == bindparam("values")) & (_point.sort_key == PointRow.sort_key))
    .outerjoin(_count, (_count.series_id == bindparam("counts")) & (_count.sort_key == PointRow.sort_key))
    .outerjoin(_ops, (_ops.series_id == bindparam("ops")) & (_ops.sort_key == PointRow.sort_key))
    .where(PointRow.series_id == bindparam("statuses"), PointRow.sort_key >= bindparam("since"))
    .order_by(PointRow.sort_key.desc())
    .limit(bindparam("most"))
)
_PLACES = (
    select(
        RunRow.number,
        RunRow.id,
        type_coerce(PositionRow.time, BigInteger) // 1000,
        PositionRow.commit_sha,
        PositionRow.torch,
    )
    .join_from(RunRow, PositionRow)
    .where(RunRow.number.in_(bindparam("runs")))
)
_ON_LINE = PositionRow.line_id == bindparam("line")
_TORCH = select(PositionRow.sort_key, PositionRow.torch).where(
    _ON_LINE, PositionRow.sort_key.between(bindparam("first"), bindparam("last"))
)
_FIRST_SINCE = (
    select(PositionRow.sort_key)
    .where(_ON_LINE, PositionRow.time >= bindparam("time"))
    .order_by(PositionRow.sort_key)
    .limit(1)
)
_NUMBERS = select(RunRow.id, RunRow.number).where(RunRow.id.in_(bindparam("runs")))
_VALUES = select(PointRow.value).where(PointRow.series_id == bindparam("series")).limit(bindparam("most"))
_RUN_KEY = (
    select(PositionRow.sort_key).join_from(RunRow, PositionRow).where(RunRow.id == bindparam("run"))
).scalar_subquery()
_BEFORE = _VALUES.where(PointRow.sort_key < _RUN_KEY).order_by(PointRow.sort_key.desc())
_FROM = _VALUES.where(PointRow.sort_key >= _RUN_KEY).order_by(PointRow.sort_key)
_own, _earlier = aliased(PointRow), aliased(PointRow)
_EARLIER_RUN = (
    select(_earlier.run_number)
    .where(_earlier.series_id == _own.series_id, _earlier.sort_key < _own.sort_key)
    .order_by(_earlier.sort_key.desc())
    .limit(1)
    .scalar_subquery()
)
_POSITION = select(RunRow.position_id).where(RunRow.id == bindparam("run")).correlate(None).scalar_subquery()
_PREVIOUS_RUN = (
    select(RunRow.id)
    .where(
        RunRow.number.in_(
            select(_EARLIER_RUN)
            .select_from(_own)
            .join(SeriesRow, SeriesRow.id == _own.series_id)
            .join(CaseRow)
            .where(_own.position_id == _POSITION, SeriesRow.metric == STATUS)
            .where(CaseRow.workload.in_(bindparam("workloads")))
        )
    )
    .order_by(RunRow.sort_key.desc())
    .limit(1)
)


def read_case(
    connection: Connection, series: Mapping[str, int], metric: str, since: bytes, most: int
) -> Readings:
    """The last `most` points from `since` on. `series` holds the case's series ids by metric."""
    wanted = {
        "statuses": series.get(STATUS) or series[metric],
        "values": series.get(metric, _NO_SERIES),
        "counts": series.get(COUNTS[0], _NO_SERIES),
        "ops": series.get(COUNTS[1], _NO_SERIES),
        "since": since,
        "most": most,
    }
    readings = Readings(*zip(*reversed(connection.execute(_READINGS, wanted).all()), strict=True))
    # An exponent belongs to a whole sweep, which has no status.
    return readings if STATUS in series else readings._replace(statuses=[0.0] * len(readings.keys))


def read_places(connection: Connection, runs: list[int]) -> dict[int, Place]:
    """By run number."""
    return {
        number: (run, time, commit, torch)
        for batch in batches(runs)
        for number, run, time, commit, torch in connection.execute(_PLACES, {"runs": batch}).all()
    }


def torch_versions(connection: Connection, line: int, first: bytes, last: bytes) -> dict[bytes, str | None]:
    rows = connection.execute(_TORCH, {"line": line, "first": first, "last": last}).all()
    return {row[0]: row[1] for row in rows}


def first_key_since(connection: Connection, line: int, time: datetime) -> bytes | None:
    return connection.execute(_FIRST_SINCE, {"line": line, "time": time}).scalar()


def run_numbers(connection: Connection, runs: list[str]) -> dict[str, int]:
    return {
        run: number
        for batch in batches(runs)
        for run, number in connection.execute(_NUMBERS, {"runs": batch})
    }


def values_around(
    connection: Connection, series: int, run: str, most: int
) -> tuple[list[float], list[float]]:
    """The values just before the run's point, and those from it on."""
    earlier = connection.scalars(_BEFORE, {"series": series, "run": run, "most": most}).all()
    later = connection.scalars(_FROM, {"series": series, "run": run, "most": most}).all()
    return list(reversed(earlier)), list(later)


def previous_run(connection: Connection, run: str, workloads: list[str]) -> str | None:
    """The nearest earlier run on its line that has one of its cases."""
    return connection.execute(_PREVIOUS_RUN, {"run": run, "workloads": list(set(workloads))[:1000]}).scalar()
