"""The tables of workers, and of what was done about alerts. The queue has a database of its own."""

from datetime import datetime

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from tracker.store.alert_tables import AlertRow
from tracker.store.tables import Base


class WorkerRow(Base):
    __tablename__ = "workers"

    name: Mapped[str] = mapped_column(primary_key=True)
    last_seen: Mapped[datetime]
    heartbeat: Mapped[str]


class FollowUpRow(Base):
    __tablename__ = "follow_ups"

    alert_id: Mapped[int] = mapped_column(ForeignKey(AlertRow.id), primary_key=True)
    confirmed_by: Mapped[str | None]
    first_bad_commit: Mapped[str | None]
    bisection: Mapped[str | None]


class NotificationRow(Base):
    """An alert or a fault that a process has claimed, sent, or passed over as history."""

    __tablename__ = "notifications"

    key: Mapped[str] = mapped_column(primary_key=True)
    state: Mapped[str]
    # Claimed: when another process may try. Otherwise: when it was settled.
    time: Mapped[datetime] = mapped_column(index=True)
