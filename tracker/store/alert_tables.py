"""The tables of the analysis. All but an alert's id and triage can be derived from the points again."""

from datetime import datetime
from typing import Any

from sqlalchemy import JSON, ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from tracker.store.tables import Base, RunRow

# These tell when a machine and a track were last heard of.
Index(None, RunRow.machine, RunRow.started_at)
Index(None, RunRow.track, RunRow.started_at)


class AnalysisRow(Base):
    """One row. Each write raises `revision`, so a process can tell that another got there first."""

    __tablename__ = "analysis"

    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    revision: Mapped[int]
    thresholds: Mapped[str]
    defaults: Mapped[str]  # a hash of the built-in rules that the alerts were judged by


class DeferredRow(Base):
    """Stale series that can raise no alert, and so wait for those that can."""

    __tablename__ = "deferred"

    series_id: Mapped[int] = mapped_column(ForeignKey("series.id"), primary_key=True)
    since: Mapped[bytes]


class WindowRow(Base):
    """The levels of a full window, which hold until a point at or before `horizon` changes."""

    __tablename__ = "windows"

    series_id: Mapped[int] = mapped_column(ForeignKey("series.id"), primary_key=True)
    horizon: Mapped[bytes] = mapped_column(primary_key=True)
    next_start: Mapped[bytes]
    levels: Mapped[list[list[Any]]] = mapped_column(JSON)


class LevelRow(Base):
    """Where a series that has changes stands now."""

    __tablename__ = "levels"

    series_id: Mapped[int] = mapped_column(ForeignKey("series.id"), primary_key=True)
    value: Mapped[float]


class AlertRow(Base):
    """Never deleted, so other tables may refer to it."""

    __tablename__ = "alerts"
    __table_args__ = (Index(None, "line_id", "sort_key"), Index(None, "state", "rank"), Index(None, "time"))

    id: Mapped[int] = mapped_column(primary_key=True)
    line_id: Mapped[int] = mapped_column(ForeignKey("lines.id"))
    sort_key: Mapped[bytes]
    series_ids: Mapped[list[int]] = mapped_column(JSON)  # kept when it is withdrawn, to know it again
    run: Mapped[str]
    time: Mapped[datetime]
    last_good_run: Mapped[str | None]
    fixed_run: Mapped[str | None]
    severity: Mapped[str]
    rank: Mapped[int]
    still_worse: Mapped[bool]
    withdrawn: Mapped[bool]
    retired: Mapped[bool]
    triage: Mapped[str]
    overrules: Mapped[str | None]  # the automatic state that held when a person chose another
    state: Mapped[str]  # follows from the five above and `fixed_run`
    note: Mapped[str | None]
    link: Mapped[str | None]


class ChangeRow(Base):
    __tablename__ = "changes"

    series_id: Mapped[int] = mapped_column(ForeignKey("series.id"), primary_key=True)
    sort_key: Mapped[bytes] = mapped_column(primary_key=True)
    earliest: Mapped[bytes]
    latest: Mapped[bytes]
    gradual: Mapped[bool]
    run: Mapped[str]
    last_good_run: Mapped[str | None]
    fixed_run: Mapped[str | None]
    before: Mapped[float]
    after: Mapped[float]
    budget: Mapped[float | None]
    verdict: Mapped[str]
    rank: Mapped[int]  # higher is worse; 0 for what raises no alert
    alert_id: Mapped[int | None] = mapped_column(ForeignKey("alerts.id"), index=True)
