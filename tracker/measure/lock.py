"""One measurement at a time on a machine, whoever started it."""

import fcntl
import os
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress

from tracker.errors import TrackerError

# Not under TMPDIR, which differs between users.
DEFAULT_LOCK = "/tmp/ctrack-measuring.lock"
_CHECK_EVERY_S = 0.1


class _MachineLock:
    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._holders = 0
        self._descriptor = -1

    @contextmanager
    def __call__(self, check: Callable[[], None] = lambda: None) -> Iterator[None]:
        """`check` is called while it waits, and gives the wait up by raising."""
        with self._guard:
            if not self._holders:
                self._descriptor = _acquire(os.environ.get("CTRACK_LOCK") or DEFAULT_LOCK, check)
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


def _acquire(path: str, check: Callable[[], None]) -> int:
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
            _wait(descriptor, check)
    except BaseException:
        os.close(descriptor)
        raise
    return descriptor


def _wait(descriptor: int, check: Callable[[], None]) -> None:
    """A thread blocks, which nothing can interrupt: polling would lose each turn to those who block."""
    locked: Future[None] = Future()

    def lock(copy: int) -> None:
        try:
            fcntl.flock(copy, fcntl.LOCK_EX)
            locked.set_result(None)
        except OSError as error:
            locked.set_exception(error)
        finally:
            os.close(copy)  # which unlocks, if the wait was given up

    threading.Thread(target=lock, args=[os.dup(descriptor)], daemon=True).start()
    while not wait([locked], _CHECK_EVERY_S).done:
        check()
    locked.result()
