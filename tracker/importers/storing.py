"""Stores what was read, once."""

from tracker.backend import Backend
from tracker.document import Run
from tracker.errors import ConflictError, NotFoundError
from tracker.importers.reading import Item


def store(backend: Backend, item: Item) -> bool:
    """False if the run was there already."""
    if not isinstance(item.content, Run):
        backend.restore_triage(item.content)
        return True
    # The id alone proves it the same: that spares reading a large run back, and holds after a rename.
    if item.derived and _is_stored(backend, item.content.id):
        return False
    try:
        return backend.add_run(item.content)
    except ConflictError:
        if item.derived:  # the same import, sent at the same time
            return False
        raise


def _is_stored(backend: Backend, run_id: str) -> bool:
    try:
        backend.get_run(run_id, details=False)
    except NotFoundError:
        return False
    return True
