"""A worker's name, which is what DBOS resumes its jobs by, and the files that go with it."""

import hashlib
import re
import shutil
import socket
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from tracker.errors import TrackerError
from tracker.worker.location import QueueLocation
from tracker.worker.settings import Configuration

_TEMPORARY = "ctrack-worker-"


@contextmanager
def own_name(config: Configuration, queue: QueueLocation) -> Iterator[str]:
    """No other process here has it meanwhile. In a fleet, workers without a name may share a folder."""
    state = config.path(config.worker.state).resolve()
    host = re.sub(r"[^A-Za-z0-9.-]+", "-", socket.gethostname()).strip(".-")[:80] or "worker"
    first = config.worker.name or f"{host}-{hashlib.sha256(bytes(state)).hexdigest()[:4]}"
    with ExitStack() as stack:
        try:
            state.mkdir(parents=True, exist_ok=True)
            if queue.file and not _lock(stack, queue.file.with_name(f"{queue.file.name}.lock")):
                raise TrackerError(
                    f"another worker uses {queue.name}. Several need their queue in PostgreSQL."
                )
            names = [first] if config.worker.name else (f"{first}-{n}" if n > 1 else first for n in count(1))
            if (name := next((n for n in names if _lock(stack, state / f"{n}.lock")), None)) is None:
                raise TrackerError(f"a worker named {first} is running already")
            stack.enter_context(_temporary_folder(state / f"{name}.temporary"))
        except OSError as error:
            raise TrackerError(
                f"cannot use {error.filename}: {error.strerror}. See worker.state and --queue."
            ) from None
        yield name


def _lock(stack: ExitStack, path: Path) -> bool:
    with suppress(Timeout):
        stack.enter_context(FileLock(path, blocking=False))
        return True
    return False


@contextmanager
def _temporary_folder(record: Path) -> Iterator[None]:
    """Has all our scratch folders, so that the next start can remove what a power failure left of them."""
    if record.exists() and (left := Path(record.read_text())).name.startswith(_TEMPORARY):
        shutil.rmtree(left, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=_TEMPORARY, ignore_cleanup_errors=True) as folder:
        record.write_text(folder)
        tempfile.tempdir = folder
        yield
