"""Listing series and reading their points."""

import json
from typing import Any

from sqlalchemy import Row, exists, select

from tracker.errors import NotFoundError
from tracker.listings import Page, Point, Series, SeriesFilter, SeriesSummary
from tracker.metrics import EXPONENT_OF, STATUS, exponent_metric
from tracker.store.database import Database
from tracker.store.indexing import CASE_COLUMNS
from tracker.store.paging import fetch_page
from tracker.store.tables import CaseRow, LineRow, PointRow, PositionRow, RunRow, SeriesRow

_SERIES = (
    select(SeriesRow.id, SeriesRow.metric, *CASE_COLUMNS, LineRow.track, LineRow.machine, LineRow.environment)
    .join_from(SeriesRow, CaseRow)
    .join_from(SeriesRow, LineRow)
    .where(exists().where(PointRow.series_id == SeriesRow.id))
)
_IS_MEASURED = (
    SeriesRow.metric != STATUS,
    *(~SeriesRow.metric.startswith(exponent_metric(metric, ""), autoescape=True) for metric in EXPONENT_OF),
)


def list_series(database: Database, wanted: SeriesFilter) -> Page[SeriesSummary]:
    query = _SERIES if wanted.metric else _SERIES.where(*_IS_MEASURED)
    for field in ("workload", "metric", "track", "machine", "environment"):
        if (value := getattr(wanted, field)) is not None:
            query = query.where(_SERIES.selected_columns[field] == value)
    with database.read() as connection:
        return fetch_page(
            connection, query, [SeriesRow.id], wanted, lambda row: SeriesSummary(**_fields(row))
        )


def get_series(database: Database, series_id: int) -> Series:
    points = (
        select(
            RunRow.id.label("run"),
            PointRow.value,
            PointRow.low,
            PointRow.high,
            PointRow.samples,
            PointRow.under_load,
            PositionRow.time,
            PositionRow.commit_sha.label("commit"),
            PositionRow.torch,
        )
        .join_from(PointRow, RunRow, RunRow.number == PointRow.run_number)
        .join_from(PointRow, PositionRow, PositionRow.id == PointRow.position_id)
        .where(PointRow.series_id == series_id)
        .order_by(PointRow.sort_key)
    )
    with database.read() as connection:
        found = _SERIES.where(SeriesRow.id == series_id)
        row = connection.execute(found).one_or_none() if 0 < series_id < 2**63 else None
        if row is None:
            raise NotFoundError(f"no series has the id {series_id}")
        return Series(**_fields(row), points=[Point(**p) for p in connection.execute(points).mappings()])


def _fields(row: Row[*tuple[Any, ...]]) -> dict[str, Any]:
    return {**row._mapping, "params": json.loads(row.params), "environment": row.environment or None}
