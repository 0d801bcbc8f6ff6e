"""Connections and transactions: all that differs between SQLite and PostgreSQL."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import URL, Engine, create_engine, event, exc, make_url
from sqlalchemy import Connection as Connection  # other layers hand one back, and never use it
from tenacity import retry, retry_if_exception, stop_after_delay, wait_random

from tracker.errors import InputError, TrackerError
from tracker.store import schema

_LOCK_WAIT_S = 120
_WRITER_LOCK = int.from_bytes(b"ctrack")
# A writer whose machine vanishes would otherwise keep the lock until TCP notices, hours later.
_POSTGRES_TURN = (
    f"SELECT set_config('lock_timeout', '{_LOCK_WAIT_S}s', true),"
    " set_config('idle_in_transaction_session_timeout', '10min', true),"
    f" pg_advisory_xact_lock({_WRITER_LOCK})"
)
_MOST_PARAMETERS = 10_000  # SQLite takes 32,766 in a statement, and PostgreSQL 65,535
_PRAGMAS = (
    # A run adds a point to each of its series, so a commit rewrites a page for each. Small pages keep that
    # cheap, and rare checkpoints copy each page once for many commits.
    "page_size = 2048",
    "journal_mode = WAL",
    "wal_autocheckpoint = 8000",
    "journal_size_limit = 33554432",
    "synchronous = FULL",
    "foreign_keys = ON",
)
Item = TypeVar("Item")


class Database:
    """Opening brings the schema up to date. Writers take turns, across processes; readers never wait."""

    def __init__(self, url: str) -> None:
        parsed = parse_url(url)
        self.name = shown_url(parsed)
        self.is_sqlite = parsed.get_backend_name() == "sqlite"
        self._engine = _sqlite_engine(parsed) if self.is_sqlite else _postgres_engine(parsed)
        self._writer = threading.Lock()
        try:
            with self.read() as connection:
                current = schema.is_current(connection, self.name)
            if not current:
                with self.write() as connection:
                    schema.upgrade(connection)
        except BaseException:
            self.close()
            raise

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A consistent snapshot."""
        begin = "BEGIN" if self.is_sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"
        with self._transaction(begin) as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """Durable once the block ends, and undone if it raises."""
        begin = "BEGIN IMMEDIATE" if self.is_sqlite else _POSTGRES_TURN
        with self._writer, self._transaction(begin) as connection:
            yield connection

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        try:
            with self._engine.begin() as connection:
                connection.exec_driver_sql(begin)
                yield connection
        except exc.TimeoutError as error:
            raise TrackerError(f"cannot use the database {self.name}: every connection is busy") from error
        except exc.DBAPIError as error:
            if isinstance(error, exc.IntegrityError | exc.DataError):
                raise  # our own mistake, and nothing that the user can mend
            raise TrackerError(f"cannot use the database {self.name}: {error.orig}") from error


def batches(items: Sequence[Item]) -> Iterator[Sequence[Item]]:
    """Slices small enough for one IN (...)."""
    return (items[start : start + _MOST_PARAMETERS] for start in range(0, len(items), _MOST_PARAMETERS))


def insert_rows(connection: Connection, table: str, columns: Sequence[str], rows: list[Any]) -> None:
    """Inserts tuples of plain values, at a fraction of what SQLAlchemy's handling of each would cost."""
    target = f"{table} ({', '.join(map(connection.dialect.identifier_preparer.quote, columns))})"
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql(f"INSERT INTO {target} VALUES ({', '.join('?' * len(columns))})", rows)
        return
    statement, driver_error = f"COPY {target} FROM STDIN", connection.dialect.loaded_dbapi.Error
    driver: Any = connection.connection.driver_connection
    try:
        with driver.cursor() as cursor, cursor.copy(statement) as copy:
            for row in rows:
                copy.write_row(row)
    except driver_error as error:
        raise exc.DBAPIError.instance(statement, None, error, driver_error) from error


def parse_url(url: str) -> URL:
    usage = "a database URL is sqlite:///FILE or postgresql://USER@HOST/NAME"
    try:
        parsed = make_url(url)
    except (exc.ArgumentError, ValueError):
        raise InputError(usage) from None
    backend = parsed.get_backend_name()
    if backend in ("postgres", "postgresql"):
        # psycopg would wait over two minutes for a host that does not answer.
        return parsed.set(drivername="postgresql+psycopg", query={"connect_timeout": "10", **parsed.query})
    if backend != "sqlite" or parsed.host or parsed.database in (None, "", ":memory:"):
        raise InputError(usage)
    return parsed


def shown_url(url: URL) -> str:
    """As the user wrote it, less what may be secret."""
    return url.set(drivername=url.get_backend_name(), query={}).render_as_string(hide_password=True)


def _sqlite_engine(url: URL) -> Engine:
    if not (folder := Path(url.database or "").parent).is_dir():
        raise TrackerError(f"cannot use the database {shown_url(url)}: there is no folder {folder}")
    # With no isolation level, sqlite3 leaves BEGIN to us, so that reads and DDL are in transactions too.
    engine = create_engine(
        url,
        connect_args={"isolation_level": None, "timeout": _LOCK_WAIT_S},
        pool_size=8,
        max_overflow=-1,
        pool_use_lifo=True,
    )

    @event.listens_for(engine, "connect")
    # Turning WAL on does not wait for a lock, and several processes may open a new file together.
    @retry(
        retry=retry_if_exception(lambda error: "database is locked" in str(error)),
        wait=wait_random(0.01, 0.05),
        stop=stop_after_delay(_LOCK_WAIT_S),
        reraise=True,
    )
    def configure(connection: sqlite3.Connection, _record: object) -> None:
        for pragma in _PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _postgres_engine(url: URL) -> Engine:
    return create_engine(
        url,
        isolation_level="READ COMMITTED",  # so that a writer sees what was written while it waited
        pool_size=10,
        max_overflow=10,
        pool_pre_ping=True,
        pool_use_lifo=True,
    )
