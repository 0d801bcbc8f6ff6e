"""Where the queue is. Apart from the queue itself, since DBOS is slow to import."""

import os
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import URL

from tracker.errors import InputError
from tracker.store.database import parse_url, shown_url

DEFAULT_QUEUE = "sqlite:///ctrack-queue.db"


@dataclass(frozen=True)
class QueueLocation:
    parsed: URL

    @property
    def url(self) -> str:
        return self.parsed.render_as_string(hide_password=False)

    @property
    def name(self) -> str:
        return shown_url(self.parsed)

    @property
    def file(self) -> Path | None:
        """None for a fleet's."""
        return (
            Path(self.parsed.database or "").resolve() if self.parsed.get_backend_name() == "sqlite" else None
        )


def locate_queue(queue: str | None, db: str | None) -> QueueLocation:
    try:
        location = QueueLocation(parse_url(queue or os.environ.get("CTRACK_QUEUE") or DEFAULT_QUEUE))
    except InputError as error:
        raise InputError(f"--queue: {error}") from None
    if not location.parsed.database:
        raise InputError("--queue: the URL must end in the name of a database")
    if db and _place(QueueLocation(parse_url(db))) == _place(location):
        raise InputError(
            "--queue needs a database of its own: who can write to it can run code on the workers"
        )
    return location


def _place(location: QueueLocation) -> object:
    url = location.parsed
    return location.file or (url.host or url.query.get("host"), url.port or 5432, url.database)
