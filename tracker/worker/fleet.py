"""Workers and their jobs as a server sees them: from heartbeats, and from the queue if it has one."""

from __future__ import annotations

import logging
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from tracker.background import in_background
from tracker.errors import ConflictError, InputError, NotFoundError, TrackerError
from tracker.store import workers as store
from tracker.store.database import Database
from tracker.worker.backend import DatabaseBackend
from tracker.worker.location import QueueLocation
from tracker.worker.notifier import Notifier
from tracker.worker_listings import ACTIVE, Job, JobRequest, JobSpec, Worker, listed_workload

if TYPE_CHECKING:
    from tracker.worker.queue import JobQueue

MOST_QUEUED = 1000
_POLL_S = 2.0
_OWED_S = 60.0
_NO_QUEUE = "this server has no queue: give `ctrack serve` the same --queue as the workers"
_log = logging.getLogger(__name__)


class Fleet:
    def __init__(self, database: Database, location: QueueLocation, notifier: Notifier, address: str) -> None:
        self.backend = DatabaseBackend(database)
        self._database, self._location, self._notifier, self._address = database, location, notifier, address
        self._queue: JobQueue | None = None
        self._opening = threading.Lock()

    @contextmanager
    def watched(self) -> Iterator[None]:
        """Sends notifications meanwhile."""
        try:
            with in_background("notifier", self._watch):
                yield
        finally:
            if self._queue:
                self._queue.close()

    def workers(self) -> list[Worker]:
        return store.list_workers(self._database, datetime.now(UTC))

    def controlled(self) -> set[str]:
        """The workers that take their jobs from this server's queue."""
        queue = self._opened()
        return queue.workers() if queue else set()

    def jobs(self, workers: list[Worker], from_queue: bool = True) -> list[Job]:
        """Newest first. Those of other queues are as their workers last told."""
        queue = self._opened() if from_queue else None
        members = self.controlled() if queue else set()
        told = [job for worker in workers if worker.name not in members for job in worker.jobs]
        jobs = {job.id: job.model_copy(update={"controllable": False}) for job in told}
        jobs |= {job.id: job for job in (queue.jobs() if queue else [])}
        quiet = {worker.name for worker in workers if worker.quiet}
        # Its worker may have died before its first heartbeat, or been forgotten since.
        known = {worker.name for worker in workers}
        for job in jobs.values():
            if job.state == "running" and (job.worker in quiet or job.worker not in known):
                job.state = "stalled"
        return sorted(jobs.values(), key=lambda job: (job.created_at, job.id), reverse=True)

    def job(self, job_id: str) -> Job:
        if job := next((job for job in self.jobs(self.workers()) if job.id == job_id), None):
            return job
        raise NotFoundError(f"no job has the id {job_id[:130]!r}")

    def submit(self, request: JobRequest) -> Job:
        if (queue := self._opened()) is None:
            raise ConflictError(_NO_QUEUE)
        members = self.controlled()
        worker = _choose([worker for worker in self.workers() if worker.name in members], request)
        if (
            sum(job.state in ACTIVE and job.request.machine == worker.machine for job in queue.jobs())
            >= MOST_QUEUED
        ):
            raise ConflictError(f"{MOST_QUEUED:,} jobs wait for {worker.machine} already")
        digest = next((s.digest for s in worker.schedules if s.name == request.schedule), None)
        request = request.model_copy(update={"machine": worker.machine})
        queue.submit(job_id := str(uuid.uuid4()), JobSpec(request=request, origin=worker.name, digest=digest))
        return self.job(job_id)

    def cancel(self, job_id: str) -> Job:
        job, queue = self._controlled_job(job_id)
        if job.state in ("done", "failed"):
            raise ConflictError(f"the job is {job.state} already")
        queue.cancel(job.id)
        return self.job(job.id)

    def retry(self, job_id: str) -> Job:
        job, queue = self._controlled_job(job_id)
        if job.state == "stalled":
            queue.hand_over(job)
            return self.job(job.id)
        if job.state in ACTIVE:
            raise ConflictError(f"the job is {job.state}")
        if job.kind != "sweep":
            raise ConflictError(f"a {job.kind} is queued by its worker, after a sweep")
        return self.submit(job.request)

    def forget(self, name: str) -> None:
        worker = next((worker for worker in self.workers() if worker.name == name), None)
        if worker and worker.state == "running" and not worker.quiet:
            raise ConflictError(f"{name} is running: stop it first")
        if worker and (queue := self._opened()) and name in self.controlled():
            queue.forget(name, [schedule.name for schedule in worker.schedules])
        store.forget_worker(self._database, name)

    def _controlled_job(self, job_id: str) -> tuple[Job, JobQueue]:
        job, queue = self.job(job_id), self._opened()
        if not (job.controllable and queue):
            raise ConflictError(
                f"the job is in the own queue of {job.origin}, which this server cannot reach"
            )
        return job, queue

    def _opened(self) -> JobQueue | None:
        """A file is a queue once a worker has made it. DBOS is large, so it is imported no sooner."""
        with self._opening:
            if self._queue is None and (self._location.file is None or self._location.file.exists()):
                from tracker.worker.queue import JobQueue

                self._queue = JobQueue(self._location)
            return self._queue

    def _watch(self, stop: threading.Event) -> None:
        with suppress(TrackerError):  # so that the first visit to the Workers page need not wait for it
            self._opened()
        owed_at = time.monotonic()
        while self._notifier and not stop.wait(_POLL_S):
            try:
                self._notifier.send_due(self.backend, self._address)
                if time.monotonic() - owed_at > _OWED_S:
                    owed_at = time.monotonic()
                    self._notifier.send_owed()
            except Exception as error:  # what is due stays due
                _log.error("Could not notify: %s", error, exc_info=not isinstance(error, TrackerError))
                stop.wait(_OWED_S)


def _choose(workers: list[Worker], request: JobRequest) -> Worker:
    """One whose configuration has all that the request names. The worker checks that again."""
    if not workers:
        raise ConflictError("no worker of this server's queue has sent a heartbeat yet")
    wanted = [
        ("machine", request.machine),
        ("schedule", request.schedule),
        ("environment", request.environment),
    ]
    for field, name in [*wanted, *(("workloads", name) for name in request.workloads)]:
        if name is not None:
            able = [worker for worker in workers if _offers(worker, field, name)]
            if not able:
                offered = sorted({offer for worker in workers for offer in _offered(worker, field)})
                raise InputError(
                    f"{field}: no worker has {name!r}. There are: {', '.join(offered) or 'none'}"
                )
            workers = able
    if len(machines := sorted({worker.machine for worker in workers})) > 1:
        raise InputError(f"machine: give one of {', '.join(machines)}")
    return max(workers, key=lambda worker: (worker.state == "running", worker.last_seen))


def _offers(worker: Worker, field: str, name: str) -> bool:
    offered = _offered(worker, field)
    return bool(listed_workload(name, offered)) if field == "workloads" else name in offered


def _offered(worker: Worker, field: str) -> list[str]:
    return {
        "machine": [worker.machine],
        "schedule": [schedule.name for schedule in worker.schedules],
        "environment": worker.environments,
        "workloads": worker.workloads,
    }[field]
