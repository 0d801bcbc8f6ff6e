"""Stores what was just measured, so that a database or server that is down cannot lose it."""

import shlex
import tempfile
from pathlib import Path

from tracker.backend import open_backend, server_url
from tracker.document import Run
from tracker.errors import TrackerError
from tracker.redaction import without_credentials


def deliver(run: Run, db: str | None, server: str | None) -> str:
    """Returns where it is stored. If it cannot be, it goes to a file, and the error says how to send that."""
    try:
        with open_backend(db, server) as backend:
            backend.add_run(run)
            return backend.name
    except TrackerError as error:
        raise unsent(run, error, db, server) from error


def unsent(run: Run, error: TrackerError, db: str | None, server: str | None) -> TrackerError:
    """Saves the run, and returns the error with the command that sends it."""
    command = ["ctrack", "import", str(_save(run)), *_destination(db, server)]
    return TrackerError(f"{error}\nThe run is saved. Send it later with: {shlex.join(command)}")


def _save(run: Run) -> Path:
    name = f"ctrack-run-{run.id}.json"
    try:
        (path := Path.cwd() / name).write_bytes(run.to_json())
    except OSError:
        (path := Path(tempfile.mkdtemp(prefix="ctrack-unsent-")) / name).write_bytes(run.to_json())
    return path


def _destination(db: str | None, server: str | None) -> list[str]:
    if url := server or server_url(db, None):
        return ["--server", without_credentials(url)]
    return ["--db", without_credentials(db)] if db else []
