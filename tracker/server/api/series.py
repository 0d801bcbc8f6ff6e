"""Routes for series."""

from typing import Annotated

from fastapi import APIRouter, Query

from tracker.listings import Page, Series, SeriesFilter, SeriesSummary
from tracker.server.dependencies import DatabaseDep
from tracker.store import series

router = APIRouter(tags=["series"])


@router.get("/series")
def list_series(database: DatabaseDep, wanted: Annotated[SeriesFilter, Query()]) -> Page[SeriesSummary]:
    """A series is one metric of one case, on one machine, in one environment, along one track."""
    return series.list_series(database, wanted)


@router.get("/series/{id}")
def get_series(database: DatabaseDep, id: int) -> Series:
    """The series with its points, in track order."""
    return series.get_series(database, id)
