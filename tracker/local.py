"""The backend of a process that has the database at hand: a server, or a command with --db."""

import sys
from collections.abc import Collection, Iterable

from tracker.document import CaseKey, Run
from tracker.errors import TrackerError
from tracker.listings import Page, Renaming, RunFilter, RunSummary
from tracker.store import runs
from tracker.store.database import Database
from tracker.triage import Triage


class LocalBackend:
    """What touches alerts is imported late: it brings NumPy, which reading runs does not need."""

    def __init__(self, url: str) -> None:
        self.database = Database(url)
        self.name = self.database.name
        self._wrote = False

    def add_run(self, run: Run) -> bool:
        self._wrote = True
        return runs.add_run(self.database, run)

    def get_run(self, run_id: str, details: bool | Collection[CaseKey] = True) -> Run:
        return runs.get_run(self.database, run_id, details)

    def get_document(self, run_id: str) -> Iterable[bytes]:
        return runs.get_document(self.database, run_id).json()

    def list_runs(self, wanted: RunFilter) -> Page[RunSummary]:
        return runs.list_runs(self.database, wanted)

    def delete_run(self, run_id: str) -> None:
        self._wrote = True
        runs.delete_run(self.database, run_id)

    def rename(self, change: Renaming) -> int:
        from tracker.store.renaming import rename

        self._wrote = True
        return rename(self.database, change)

    def list_triage(self) -> list[Triage]:
        from tracker.store.alert_triage import list_triage

        return list_triage(self.database)

    def restore_triage(self, triage: Triage) -> None:
        from tracker.store.alert_triage import restore_triage

        self._wrote = True
        restore_triage(self.database, triage)

    def close(self) -> None:
        """Brings the alerts up to date, once for all that was written."""
        try:
            if self._wrote:
                from tracker.alerts import update_alerts

                update_alerts(self.database)
        except TrackerError as error:  # what was stored is safe, and stays marked for the next analysis
            print(f"ctrack: the alerts are not up to date yet: {error}", file=sys.stderr)
        finally:
            self.database.close()
