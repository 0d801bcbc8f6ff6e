"""The backend of a process that has the database at hand: a server, or a command with --db."""

from collections.abc import Collection

from tracker.document import CaseKey, Run
from tracker.listings import Page, Renaming, RunFilter, RunSummary
from tracker.store import renaming, runs
from tracker.store.database import Database


class LocalBackend:
    def __init__(self, url: str) -> None:
        self.database = Database(url)
        self.name = self.database.name

    def add_run(self, run: Run) -> bool:
        return runs.add_run(self.database, run)

    def get_run(self, run_id: str, details: bool | Collection[CaseKey] = True) -> Run:
        return runs.get_run(self.database, run_id, details)

    def list_runs(self, wanted: RunFilter) -> Page[RunSummary]:
        return runs.list_runs(self.database, wanted)

    def delete_run(self, run_id: str) -> None:
        runs.delete_run(self.database, run_id)

    def rename(self, change: Renaming) -> int:
        return renaming.rename(self.database, change)

    def close(self) -> None:
        self.database.close()
