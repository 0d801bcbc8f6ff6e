"""Adding, reading, listing and deleting runs."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import BigInteger, Connection, Row, bindparam, delete, insert, select, type_coerce

from tracker.document import FAILURES, CaseKey, Order, Run
from tracker.errors import ConflictError, InputError, NotFoundError
from tracker.listings import Page, RunFilter, RunSummary
from tracker.store import documents, indexing, ordering
from tracker.store.database import Database
from tracker.store.paging import beyond, fetch_page
from tracker.store.points import points_of
from tracker.store.tables import RunRow

_SUMMARY = {
    field: getattr(RunRow, {"order": "track_order", "commit": "commit_sha"}.get(field, field))
    for field in RunSummary.model_fields
}
_FIND = select(RunRow.number, RunRow.position_id, RunRow.outline).where(RunRow.id == bindparam("id"))
_INSERT = insert(RunRow).returning(RunRow.number)
_TRACK_ORDER = select(RunRow.track_order).where(RunRow.track == bindparam("track")).limit(1)


def add_run(database: Database, run: Run) -> bool:
    """Store it whole or not at all. False if the same document was there already."""
    details, points = documents.pack_details(run), points_of([run])  # before the lock: they can take long
    with database.write() as connection:
        stored = _find(connection, run.id)
        if stored is None:
            run = run.model_copy(update={"order": _track_order(connection, run)})
            row = run_columns(connection, run)
            number = connection.execute(_INSERT, row).scalar_one()
            documents.write_details(connection, number, details, run.configs)
            indexing.index_new_run(connection, row["position_id"], points)
            return True
        document = documents.read_document(connection, stored.number, stored.outline, details=True)
    first = document.run()
    if not _is_same(first, run.model_copy(update={"order": run.order or first.order})):
        raise ConflictError(f"id: a run {run.id} with other content is already stored")
    return False


def get_run(database: Database, run_id: str, details: bool | Collection[CaseKey] = True) -> Run:
    """Without details, samples have their status and metrics but no compiles, functions or findings."""
    if details is not False:
        return get_document(database, run_id, details).run()
    with database.read() as connection:
        return documents.unpack_outline(_require(connection, run_id).outline)


def get_document(
    database: Database, run_id: str, details: bool | Collection[CaseKey] = True
) -> documents.StoredDocument:
    with database.read() as connection:
        stored = _require(connection, run_id)
        return documents.read_document(connection, stored.number, stored.outline, details)


def delete_run(database: Database, run_id: str) -> None:
    with database.write() as connection:
        stored = _require(connection, run_id)
        connection.execute(delete(RunRow).where(RunRow.number == stored.number))
        documents.drop_unused_configs(connection)
        indexing.rebuild_position(connection, stored.position_id)


def list_runs(database: Database, wanted: RunFilter) -> Page[RunSummary]:
    query = select(*(column.label(field) for field, column in _SUMMARY.items()))
    for field in ("track", "machine", "environment", "commit"):
        if (value := getattr(wanted, field)) is not None:
            # An expression has no index, so SQLite takes the commit's and does not walk the whole track.
            column = _SUMMARY[field].concat("") if wanted.commit and field != "commit" else _SUMMARY[field]
            query = query.where(column == value)
    key = [RunRow.sort_key if wanted.track else type_coerce(RunRow.started_at, BigInteger), RunRow.number]
    with database.read() as connection:
        if wanted.following:
            on_track = [RunRow.track == wanted.track] if wanted.track else []
            start = connection.execute(select(*key).where(RunRow.id == wanted.following, *on_track)).first()
            if start is None:
                raise NotFoundError(f"following: this list has no run with the id {wanted.following!r}")
            query = query.where(beyond(key, start, descending=not wanted.oldest_first))
        return fetch_page(
            connection,
            query,
            key,
            wanted,
            lambda row: RunSummary(**row._mapping),
            descending=not wanted.oldest_first,
        )


def run_columns(connection: Connection, run: Run) -> dict[str, Any]:
    """Its row in `runs`, at a position that exists from here on."""
    cases = run.cases().values()
    return {
        "id": run.id,
        "sort_key": ordering.sort_key(run),
        "position_id": indexing.position_id(connection, run),
        "started_at": run.started_at,
        "track": run.track,
        "track_order": run.order,
        "machine": run.machine.name,
        "environment": run.environment.name,
        "torch": run.environment.torch,
        "commit_sha": run.commit.sha if run.commit else None,
        "dirty": bool(run.commit and run.commit.dirty),
        "workloads": sorted({result.workload for result in cases}),
        "case_count": len(cases),
        "failed_case_count": sum(result.status in FAILURES for result in cases),
        "outline": documents.pack_outline(run),
    }


def _is_same(stored: Run, sent: Run) -> bool:
    """Python takes true for 1, which a case's key does not; and a fact that is null is not stored."""
    return list(stored.cases()) == list(sent.cases()) and (
        stored == sent or stored.model_dump(exclude_none=True) == sent.model_dump(exclude_none=True)
    )


def _track_order(connection: Connection, run: Run) -> Order:
    """A track keeps the order that it was begun with, and each stored run says which that is."""
    begun: Any = connection.scalar(_TRACK_ORDER, {"track": run.track})
    if begun and run.order and run.order != begun:
        raise InputError(
            f"order: the track {run.track!r} is ordered by {begun}; use a new track to order by {run.order}"
        )
    return begun or run.order or "time"


def _find(connection: Connection, run_id: str) -> Row[int, int, bytes] | None:
    return connection.execute(_FIND, {"id": run_id}).one_or_none()


def _require(connection: Connection, run_id: str) -> Row[int, int, bytes]:
    # No id holds a control character, and PostgreSQL refuses even to look for a NUL.
    stored = _find(connection, run_id) if run_id.isprintable() else None
    if stored is None:
        raise NotFoundError(f"no run has the id {run_id[:130]!r}")
    return stored
