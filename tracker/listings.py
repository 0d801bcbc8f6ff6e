"""Requests and answers about stored runs and series, the same from a database and over the API."""

from datetime import datetime
from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel, Field

from tracker.document import Order
from tracker.errors import refusing_invalid
from tracker.fields import Name, RunId

Item = TypeVar("Item")
Model = TypeVar("Model", bound=BaseModel)
DEFAULT_LIMIT = 100
MAX_LIMIT = 1000


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next: str | None = Field(description="The cursor of the next page, or null on the last")


class Paging(BaseModel):
    limit: int = Field(DEFAULT_LIMIT, ge=1, le=MAX_LIMIT)
    cursor: str | None = Field(None, max_length=200, description="`next` of the page before")


class RunFilter(Paging):
    """Newest first: in the track's order if one is named, otherwise by start time."""

    track: Name | None = None
    machine: Name | None = None
    environment: Name | None = None
    commit: Name | None = None
    oldest_first: bool = False
    following: RunId | None = Field(None, description="Only those that follow this run in the list")


class Stored(BaseModel):
    id: str
    created: bool = Field(description="False if the same document was there already")


class RunSummary(BaseModel):
    id: str
    started_at: datetime
    track: str
    order: Order
    machine: str
    environment: str
    torch: str | None
    commit: str | None
    dirty: bool
    workloads: list[str]
    case_count: int
    failed_case_count: int


class SeriesFilter(Paging):
    workload: Name | None = None
    metric: Name | None = Field(None, description="Status and exponent series are listed only when asked for")
    track: Name | None = None
    machine: Name | None = None
    environment: Name | None = None


class SeriesSummary(BaseModel):
    id: int
    workload: str
    params: dict[str, Any]
    device: str
    backend: str
    mode: str
    cache: str
    metric: str
    track: str
    machine: str
    environment: str | None = Field(description="Null on a track ordered by version")


class Point(BaseModel):
    run: str
    value: float = Field(description="The median of its samples")
    low: float
    high: float
    samples: int
    under_load: bool
    time: datetime
    commit: str | None
    torch: str | None


class Series(SeriesSummary):
    points: list[Point] = Field(description="In track order")


class Renaming(BaseModel):
    kind: Literal["workload", "machine"]
    old: Name
    new: Name = Field(description="If it is in use, the two histories merge")


class Renamed(BaseModel):
    runs: int = Field(description="How many runs changed")


def checked(model: type[Model], **fields: Any) -> Model:
    """A request made of what a user typed."""
    with refusing_invalid():
        return model(**fields)
