"""The tables that hold runs and their series.

Run documents are the truth. Positions and points are an index over them, rebuilt whenever the runs at a
position change. Lines, cases and series are never deleted, so their ids stay valid in links and alerts.
"""

from datetime import UTC, datetime, timedelta
from typing import Any, ClassVar

from sqlalchemy import (
    JSON,
    BigInteger,
    Dialect,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    PrimaryKeyConstraint,
    Text,
    TypeDecorator,
    UniqueConstraint,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_POINT_VALUES = ["position_id", "run_number", "value", "low", "high", "samples", "under_load", "source_hash"]

# SQLite numbers rows by itself only for INTEGER, which is 64 bits there.
Id = BigInteger().with_variant(Integer, "sqlite")


def microseconds(time: datetime) -> int:
    return (time - _EPOCH) // _MICROSECOND


class Instant(TypeDecorator[datetime]):
    """Microseconds since 1970, which mean the same on both databases whatever their time zone."""

    impl = BigInteger
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> int | None:
        return None if value is None else microseconds(value)

    def process_result_value(self, value: int | None, dialect: Dialect) -> datetime | None:
        return None if value is None else _EPOCH + value * _MICROSECOND


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "pk": "pk_%(table_name)s",
        }
    )
    type_annotation_map: ClassVar[dict[Any, Any]] = {
        int: Id,
        float: Double,
        str: Text,
        bytes: LargeBinary,
        datetime: Instant,
    }


class LineRow(Base):
    """One machine and environment along one track. Ordered by version, a track has the environment ''."""

    __tablename__ = "lines"
    __table_args__ = (UniqueConstraint("track", "machine", "environment"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    track: Mapped[str]
    machine: Mapped[str]
    environment: Mapped[str]


class PositionRow(Base):
    """One place on a line, shared by shards and reruns. The columns after `sort_key` are its first run's."""

    __tablename__ = "positions"
    __table_args__ = (UniqueConstraint("line_id", "identity"), Index(None, "line_id", "sort_key"))

    id: Mapped[int] = mapped_column(primary_key=True)
    line_id: Mapped[int] = mapped_column(ForeignKey("lines.id"))
    identity: Mapped[bytes]
    sort_key: Mapped[bytes]
    run_id: Mapped[str]
    time: Mapped[datetime]  # of the commit, else of the start
    commit_sha: Mapped[str | None]
    torch: Mapped[str | None]
    python: Mapped[str | None]


class RunRow(Base):
    __tablename__ = "runs"
    __table_args__ = (Index(None, "track", "sort_key"), Index(None, "started_at", "number"))

    number: Mapped[int] = mapped_column(primary_key=True)
    id: Mapped[str] = mapped_column(unique=True)
    position_id: Mapped[int] = mapped_column(ForeignKey("positions.id"), index=True)
    sort_key: Mapped[bytes]
    started_at: Mapped[datetime]
    track: Mapped[str]
    track_order: Mapped[str]
    machine: Mapped[str]
    environment: Mapped[str]
    torch: Mapped[str | None]
    commit_sha: Mapped[str | None] = mapped_column(index=True)
    dirty: Mapped[bool]
    workloads: Mapped[list[str]] = mapped_column(JSON)
    case_count: Mapped[int]
    failed_case_count: Mapped[int]
    outline: Mapped[bytes]  # the document without its samples' details and its config dumps, compressed


class DetailsRow(Base):
    """The details of one result's samples, compressed."""

    __tablename__ = "details"

    run_number: Mapped[int] = mapped_column(ForeignKey("runs.number", ondelete="CASCADE"), primary_key=True)
    result_index: Mapped[int] = mapped_column(primary_key=True)
    content: Mapped[bytes]


class ConfigRow(Base):
    __tablename__ = "configs"

    hash: Mapped[str] = mapped_column(primary_key=True)
    dump: Mapped[bytes]


class RunConfigRow(Base):
    __tablename__ = "run_configs"

    run_number: Mapped[int] = mapped_column(ForeignKey("runs.number", ondelete="CASCADE"), primary_key=True)
    hash: Mapped[str] = mapped_column(ForeignKey("configs.hash"), primary_key=True, index=True)


class CaseRow(Base):
    __tablename__ = "cases"
    __table_args__ = (UniqueConstraint("workload", "params", "device", "backend", "mode", "cache"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    workload: Mapped[str]
    params: Mapped[str]
    device: Mapped[str]
    backend: Mapped[str]
    mode: Mapped[str]
    cache: Mapped[str]


class SeriesRow(Base):
    __tablename__ = "series"
    __table_args__ = (UniqueConstraint("line_id", "case_id", "metric"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    line_id: Mapped[int] = mapped_column(ForeignKey("lines.id"))
    case_id: Mapped[int] = mapped_column(ForeignKey("cases.id"), index=True)
    metric: Mapped[str]


class PointRow(Base):
    """A stretch of one series is one range of the primary key, which holds every column on both databases.

    PostgreSQL's rows lie in the order of the runs, so there each point would otherwise cost a page.
    """

    __tablename__ = "points"
    __table_args__ = (
        PrimaryKeyConstraint("series_id", "sort_key", postgresql_include=_POINT_VALUES),
        {"sqlite_with_rowid": False},
    )

    # No foreign keys: checking them costs an upload more than the rows do.
    series_id: Mapped[int]
    sort_key: Mapped[bytes]
    position_id: Mapped[int] = mapped_column(index=True)
    run_number: Mapped[int]  # the first run at the position that measured this case
    value: Mapped[float]
    low: Mapped[float]
    high: Mapped[float]
    samples: Mapped[int]
    under_load: Mapped[bool]
    source_hash: Mapped[str | None]  # on the status series only, which has a point wherever its case has


class StaleRow(Base):
    """Series whose points changed at or after `since`, written in the transaction that changed them."""

    __tablename__ = "stale"
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[int] = mapped_column(primary_key=True)
    line_id: Mapped[int] = mapped_column(ForeignKey("lines.id"))
    since: Mapped[bytes]
    series_ids: Mapped[list[int]] = mapped_column(JSON)
