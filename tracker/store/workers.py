"""Workers' heartbeats."""

from datetime import datetime

from sqlalchemy import Connection, delete, insert, select

from tracker.errors import NotFoundError
from tracker.store.database import Database
from tracker.store.worker_tables import WorkerRow
from tracker.worker_listings import Heartbeat, Worker


def save_heartbeat(database: Database, heartbeat: Heartbeat, now: datetime) -> None:
    row = {"name": heartbeat.name, "last_seen": now, "heartbeat": heartbeat.model_dump_json()}
    with database.write() as connection:
        connection.execute(delete(WorkerRow).where(WorkerRow.name == heartbeat.name))
        connection.execute(insert(WorkerRow), row)


def list_workers(database: Database, now: datetime) -> list[Worker]:
    with database.read() as connection:
        return read_workers(connection, now)


def read_workers(connection: Connection, now: datetime, listening: datetime | None = None) -> list[Worker]:
    """By name. Silence from before `listening` began may be the listener's fault, and does not count."""
    workers = []
    for last_seen, text in connection.execute(select(WorkerRow.last_seen, WorkerRow.heartbeat)):
        heartbeat = Heartbeat.model_validate_json(text)
        silent_s = (now - max(last_seen, listening or last_seen)).total_seconds()
        quiet = heartbeat.state != "finished" and silent_s > heartbeat.quiet_after
        overdue = [s.name for s in heartbeat.schedules if s.overdue_at and s.overdue_at < now]
        workers.append(Worker(**dict(heartbeat), last_seen=last_seen, quiet=quiet, overdue=overdue))
    return sorted(workers, key=lambda worker: worker.name)


def forget_worker(database: Database, name: str) -> None:
    with database.write() as connection:
        if not connection.execute(delete(WorkerRow).where(WorkerRow.name == name)).rowcount:
            raise NotFoundError(f"no worker is named {name}")
