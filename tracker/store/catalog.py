"""What there is to plot: lines, the cases on them, and where each case stands now."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import Connection, ScalarSelect, bindparam, case, exists, select
from sqlalchemy.orm import aliased

from tracker.document import CaseKey
from tracker.metrics import STATUS
from tracker.store.database import batches
from tracker.store.indexing import CASE_COLUMNS
from tracker.store.tables import CaseRow, LineRow, PointRow, PositionRow, RunRow, SeriesRow

MOST_LINES = 300
_MAIN_TRACKS = ("main", "master")
_PULL_REQUEST = "pr-"


class Line(NamedTuple):
    id: int
    track: str
    machine: str
    environment: str
    time: datetime  # of its last position

    @property
    def by_version(self) -> bool:
        return not self.environment

    @property
    def is_pull_request(self) -> bool:
        return self.track.startswith(_PULL_REQUEST)


@dataclass
class Group:
    """One workload on one line: the ids of its series, by case and metric."""

    line: Line
    workload: str
    cases: dict[CaseKey, dict[str, int]] = field(default_factory=dict)


class Latest(NamedTuple):
    value: float
    sort_key: bytes
    run: str
    time: datetime
    torch: str | None


def _lines() -> Any:
    last = select(PositionRow.time).where(PositionRow.line_id == LineRow.id)
    time = last.order_by(PositionRow.sort_key.desc()).limit(1).scalar_subquery().label("time")
    rank = case((LineRow.track.in_(_MAIN_TRACKS), 0), (LineRow.track.startswith(_PULL_REQUEST), 2), else_=1)
    return (
        select(LineRow.id, LineRow.track, LineRow.machine, LineRow.environment, time)
        .where(exists().where(PositionRow.line_id == LineRow.id))
        .order_by(rank, time.desc(), LineRow.id.desc())
        .limit(MOST_LINES)
    )


def _last_key() -> ScalarSelect[bytes]:
    point = aliased(PointRow)
    keys = select(point.sort_key).where(point.series_id == SeriesRow.id)
    return keys.order_by(point.sort_key.desc()).limit(1).correlate(SeriesRow).scalar_subquery()


# Statements are built once: building one costs more than running it.
_LINES = _lines()
_OF_WORKLOADS = SeriesRow.case_id.in_(
    select(CaseRow.id).where(CaseRow.workload.in_(bindparam("workloads"))).correlate(None)
)
_HAS_WORKLOADS = exists().where(SeriesRow.line_id == LineRow.id, SeriesRow.metric == STATUS, _OF_WORKLOADS)
_LINES_OF_WORKLOADS = _LINES.where(_HAS_WORKLOADS)
_ON_LINES = SeriesRow.line_id.in_(bindparam("lines"))
_HAS_POINTS = exists().where(PointRow.series_id == SeriesRow.id)
_SERIES = (
    select(SeriesRow.line_id, SeriesRow.metric, SeriesRow.id, *CASE_COLUMNS)
    .join_from(SeriesRow, CaseRow)
    .where(_ON_LINES, SeriesRow.metric.in_(bindparam("metrics")), _HAS_POINTS)
)
_SERIES_OF_WORKLOADS = _SERIES.where(_OF_WORKLOADS)
_METRICS = select(SeriesRow.metric).where(_ON_LINES, _OF_WORKLOADS).distinct().limit(500)
_WORKLOADS = select(CaseRow.workload).distinct().order_by(CaseRow.workload).limit(1000)
_LATEST = (
    select(SeriesRow.id, PointRow.value, PointRow.sort_key, RunRow.id, PositionRow.time, PositionRow.torch)
    .join_from(SeriesRow, PointRow, (PointRow.series_id == SeriesRow.id) & (PointRow.sort_key == _last_key()))
    .join(PositionRow, PositionRow.id == PointRow.position_id)
    .join(RunRow, RunRow.number == PointRow.run_number)
    .where(SeriesRow.id.in_(bindparam("series")))
)


def find_lines(
    connection: Connection,
    workloads: Collection[str] = (),
    track: str | None = None,
    machine: str | None = None,
) -> list[Line]:
    """The main track first and pull requests last, and otherwise the newest first."""
    query = _LINES_OF_WORKLOADS if workloads else _LINES
    if track:
        query = query.where(LineRow.track == track)
    if machine:
        query = query.where(LineRow.machine == machine)
    return [Line(*row) for row in connection.execute(query, {"workloads": list(workloads)}).all()]


def find_groups(
    connection: Connection, lines: list[Line], metrics: Collection[str], workloads: Collection[str] = ()
) -> list[Group]:
    """With the series of `metrics` and of the status. In the order of `lines`, then by workload."""
    wanted = {"lines": [line.id for line in lines], "metrics": [STATUS, *metrics], "workloads": [*workloads]}
    by_id = {line.id: line for line in lines}
    groups: dict[tuple[int, str], Group] = {}
    for line, metric, series, *key in connection.execute(
        _SERIES_OF_WORKLOADS if workloads else _SERIES, wanted
    ).all():
        group = groups.get((line, key[0])) or groups.setdefault((line, key[0]), Group(by_id[line], key[0]))
        group.cases.setdefault(CaseKey(*key), {})[metric] = series
    rank = {line.id: index for index, line in enumerate(lines)}
    return sorted(groups.values(), key=lambda group: (rank[group.line.id], group.workload))


def metric_names(connection: Connection, groups: Collection[Group]) -> set[str]:
    wanted = {"lines": list({g.line.id for g in groups}), "workloads": list({g.workload for g in groups})}
    return set(connection.scalars(_METRICS, wanted)) - {STATUS}


def workload_names(connection: Connection) -> list[str]:
    return list(connection.scalars(_WORKLOADS))


def latest_points(connection: Connection, series: list[int]) -> dict[int, Latest]:
    return {
        row[0]: Latest(*row[1:])
        for batch in batches(series)
        for row in connection.execute(_LATEST, {"series": batch}).all()
    }


def line_choices(lines: list[Line]) -> dict[str, list[str]]:
    """The tracks, machines and environments that a filter can offer."""
    fields = ("track", "machine", "environment")
    return {f: list(dict.fromkeys(filter(None, (getattr(line, f) for line in lines)))) for f in fields}
