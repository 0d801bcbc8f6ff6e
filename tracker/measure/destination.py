"""Finds out before measuring whether the run can be stored."""

import sys

from tracker.backend import open_backend, server_url
from tracker.errors import InputError, TrackerError
from tracker.listings import RunFilter
from tracker.measure.labels import Labels


def check_destination(db: str | None, server: str | None, labels: Labels) -> None:
    """A server that fails only gets a warning: it may be back in time, and if not, the run goes to a file."""
    try:
        with open_backend(db, server) as backend:
            begun = backend.list_runs(RunFilter(track=labels.track, limit=1)).items
    except TrackerError as error:
        if isinstance(error, InputError) or not server_url(db, server):
            raise
        print(f"{error}\nMeasuring anyway. If that lasts, the run is saved to a file.", file=sys.stderr)
        return
    if begun and labels.order not in (None, begun[0].order):
        raise InputError(
            f"--order: the track {labels.track!r} is ordered by {begun[0].order};"
            f" use a new track to order by {labels.order}"
        )
