"""Where a command keeps and finds runs: a database of its own, or a server."""

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, contextmanager
from typing import Protocol

from tracker.document import CaseKey, Run
from tracker.errors import InputError
from tracker.listings import MAX_LIMIT, Page, Renaming, RunFilter, RunSummary
from tracker.triage import Triage

DEFAULT_DB = "sqlite:///ctrack.db"


class Backend(Protocol):
    name: str

    def add_run(self, run: Run) -> bool:
        """False if the same document was there already."""

    def get_run(self, run_id: str, details: bool | Collection[CaseKey] = True) -> Run: ...

    def get_document(self, run_id: str) -> Iterable[bytes]:
        """The whole run as JSON on one line, in pieces."""

    def list_runs(self, wanted: RunFilter) -> Page[RunSummary]: ...

    def delete_run(self, run_id: str) -> None: ...

    def rename(self, change: Renaming) -> int:
        """Returns how many runs changed."""

    def list_triage(self) -> list[Triage]: ...

    def restore_triage(self, triage: Triage) -> None: ...

    def close(self) -> None: ...


def database_url(db: str | None) -> str:
    return db or os.environ.get("CTRACK_DB") or DEFAULT_DB


def server_url(db: str | None, server: str | None) -> str | None:
    """None means a database. An option outranks the environment, where CTRACK_SERVER outranks CTRACK_DB."""
    if db and server:
        raise InputError("give --db or --server, not both")
    return None if db else server or os.environ.get("CTRACK_SERVER") or None


@contextmanager
def open_backend(db: str | None = None, server: str | None = None) -> Iterator[Backend]:
    backend: Backend
    if url := server_url(db, server):
        from tracker.client import Client

        backend = Client(url, os.environ.get("CTRACK_TOKEN"))
    else:
        from tracker.local import LocalBackend

        backend = LocalBackend(database_url(db))
    with closing(backend):
        yield backend


def all_runs(backend: Backend, wanted: RunFilter) -> Iterator[RunSummary]:
    """Pages grow, so a reader that stops early pays little, and one that goes on asks seldom."""
    while True:
        page = backend.list_runs(wanted)
        yield from page.items
        if page.next is None:
            return
        wanted = wanted.model_copy(update={"cursor": page.next, "limit": min(4 * wanted.limit, MAX_LIMIT)})
