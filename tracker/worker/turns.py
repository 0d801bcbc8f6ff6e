"""Lets one job work at a time, and stops it: cancelling a workflow does not interrupt its step."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil


class Interrupted(BaseException):
    """No Exception, so that DBOS records nothing of the step, and the job can go on from before it."""


class Turns:
    def __init__(self) -> None:
        self.stopping = threading.Event()
        self.holder: str | None = None
        self._interrupted = threading.Event()
        self._turn = threading.Lock()
        self._guard = threading.Lock()

    @contextmanager
    def take(self, job_id: str) -> Iterator[None]:
        with self._turn:
            with self._guard:
                self.holder = job_id
                if not self.stopping.is_set():
                    self._interrupted.clear()
            try:
                self.check()
                yield
            finally:
                with self._guard:
                    self.holder = None

    def interrupt(self, job_id: str | None) -> None:
        """Kills whatever the job started: probes, `prepare`, a build."""
        with self._guard:
            if job_id and job_id == self.holder:
                self._interrupted.set()
                for child in psutil.Process().children(recursive=True):
                    with suppress(psutil.Error):
                        child.kill()

    def check(self) -> None:
        """What was measured since the last check counts only if this one passes."""
        if self.stopping.is_set() or self._interrupted.is_set():
            raise Interrupted

    def sleep(self, seconds: float) -> None:
        self._interrupted.wait(seconds)
        self.check()
