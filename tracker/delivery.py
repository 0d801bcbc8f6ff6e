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
        command = ["ctrack", "import", str(_save(run)), *_destination(db, server)]
        raise TrackerError(f"{error}\nThe run is saved. Send it later with: {shlex.join(command)}") from error


def _save(run: Run) -> Path:
    name = f"ctrack-run-{run.id}.json"
    try:
        (path := Path.cwd() / name).write_bytes(run.to_json())
    except OSError:
        (path := Path(tempfile.mkdtemp(prefix="ctrack-unsent-")) / name).write_bytes(run.to_json())
    return path


def _destination(db: str | None, server: str | None) -> list[str]:
    if url := server_url(db, server):
        return ["--server", without_credentials(url)]
    return ["--db", without_credentials(db)] if db else []
