"""One measurement at a time on a machine, whoever started it."""

import fcntl
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from tracker.errors import TrackerError

# Not under TMPDIR, which differs between users.
DEFAULT_LOCK = "/tmp/ctrack-measuring.lock"


class _MachineLock:
    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._holders = 0
        self._descriptor = -1

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._guard:
            if not self._holders:
                self._descriptor = _acquire(os.environ.get("CTRACK_LOCK") or DEFAULT_LOCK)
            self._holders += 1
        try:
            yield
        finally:
            with self._guard:
                self._holders -= 1
                if not self._holders:
                    os.close(self._descriptor)


# `with machine_lock():` waits for other processes; within one process it can be held many times.
machine_lock = _MachineLock()


def _acquire(path: str) -> int:
    try:
        # Linux refuses O_CREAT on another user's file in /tmp, and flock needs only to read.
        with suppress(FileExistsError):
            created = os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY)
            os.fchmod(created, 0o644)
            os.close(created)
        descriptor = os.open(path, os.O_RDONLY)
    except OSError as error:
        raise TrackerError(
            f"cannot open the lock {path}: {error.strerror}. CTRACK_LOCK names another"
        ) from None
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print("Waiting for another measurement on this machine to end.", file=sys.stderr, flush=True)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
    except BaseException:
        os.close(descriptor)
        raise
    return descriptor
