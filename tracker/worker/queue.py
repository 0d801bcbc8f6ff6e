"""Jobs, which are DBOS workflows, as seen from outside them.

All that is shown of a job is in its workflow's attributes, which are JSON, so a server unpickles nothing.
"""

import contextvars
import logging
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, ParamSpec, TypeVar

from dbos import DBOS, DBOSClient, EnqueueOptions, WorkflowStatus
from dbos import error as dbos_errors
from sqlalchemy.exc import SQLAlchemyError

from tracker.errors import TrackerError
from tracker.redaction import without_credentials
from tracker.worker.location import QueueLocation
from tracker.worker_listings import Job, JobSpec, JobState

APPLICATION = "ctrack"
# DBOS resumes only workflows of its own version. Raise it when a job's steps or their results change.
VERSION = "1"
JOB, TICK = "job", "tick"
_STATES: dict[str, JobState] = {
    "ENQUEUED": "queued",
    "PENDING": "running",
    "SUCCESS": "done",
    "CANCELLED": "cancelled",
}
Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")


def machine_queue(machine: str | None) -> str:
    return f"machine:{machine}"


def worker_queue(worker: str) -> str:
    """For the jobs that only this worker can do."""
    return f"worker:{worker}"


def queues_of(machine: str | None, worker: str) -> list[str]:
    return [machine_queue(machine), worker_queue(worker)]


def schedule_prefix(worker: str) -> str:
    """Schedule names are global in DBOS."""
    return f"{worker}:"


class JobQueue:
    def __init__(self, location: QueueLocation) -> None:
        self.name = location.name
        logging.getLogger("dbos").setLevel(logging.WARNING)
        self._call(DBOS.migrate, location.url)
        self._client = self._call(
            DBOSClient,
            system_database_url=location.url,
            application_name=APPLICATION,
            retry_connection_errors=False,
        )

    def close(self) -> None:
        self._client.destroy()

    def submit(
        self, job_id: str, spec: JobSpec, task: str | None = None, only_one_of: str | None = None
    ) -> None:
        """Does nothing if that id was used, or if a job with the same `only_one_of` is not over."""
        queue = machine_queue(spec.request.machine) if spec.kind == "sweep" else worker_queue(spec.origin)
        options = EnqueueOptions(
            workflow_name=JOB,
            queue_name=queue,
            workflow_id=job_id,
            app_version=VERSION,
            # SQLite's own timestamps are whole seconds.
            attributes=spec.model_dump(mode="json") | {"created_at": datetime.now(UTC).isoformat()},
        )
        if only_one_of:
            options["deduplication_id"] = only_one_of

        def enqueue() -> None:
            with suppress(dbos_errors.DBOSQueueDeduplicatedError):
                self._client.enqueue(options, spec.model_dump_json(), task)

        self._call(enqueue)

    def jobs(self, queues: list[str] | None = None) -> list[Job]:
        """Newest first."""
        jobs = [_job(status) for status in self._list(name=JOB, queue_name=queues)]
        return sorted(jobs, key=lambda job: (job.created_at, job.id), reverse=True)

    def job(self, job_id: str) -> Job | None:
        return next(map(_job, self._list(name=JOB, workflow_ids=[job_id])), None)

    def waiting_for(self, queues: list[str]) -> list[Job]:
        """Queued or running."""
        return [
            _job(status) for status in self._list(name=JOB, queue_name=queues, status=["ENQUEUED", "PENDING"])
        ]

    def report(self, job_id: str, **fields: Any) -> None:
        self._call(self._client.update_workflow_attributes, job_id, fields, merge=True)

    def cancel(self, job_id: str) -> None:
        self._call(self._client.cancel_workflow, job_id)

    def hand_over(self, job: Job, to_origin: bool = False) -> None:
        """Takes it from its worker, with the steps that it has done, and queues it again."""
        own = to_origin or job.kind != "sweep"
        queue = worker_queue(job.origin) if own else machine_queue(job.request.machine)
        self._call(self._client.resume_workflow, job.id, queue_name=queue)

    def delete(self, job_ids: Sequence[str]) -> None:
        """With them goes what is left of the schedules' ticks."""
        ticks = [status.workflow_id for status in self._list(name=TICK, status=["SUCCESS", "ERROR"])]
        if doomed := [*job_ids, *ticks]:
            self._call(self._client.delete_workflows, doomed)

    def workers(self) -> set[str]:
        """Those that use this queue."""
        names = [queue.name for queue in self._call(self._client.list_queues)]
        return {name.removeprefix(worker_queue("")) for name in names if name.startswith(worker_queue(""))}

    def forget(self, worker: str, schedule_names: Iterable[str]) -> None:
        """Drops its schedules, which DBOS would go on firing, and the jobs that only it could do."""
        for name in schedule_names:
            self._call(self._client.delete_schedule, schedule_prefix(worker) + name)
        for job in self.waiting_for([worker_queue(worker)]):
            self.cancel(job.id)
        self._call(self._client.delete_queue, worker_queue(worker))

    def schedules_of(self, worker: str) -> list[str]:
        """For workers alone: it unpickles."""
        prefix = schedule_prefix(worker)
        found = self._call(self._client.list_schedules, schedule_name_prefix=prefix)
        return [schedule["schedule_name"].removeprefix(prefix) for schedule in found]

    def _list(self, **filters: Any) -> list[WorkflowStatus]:
        return self._call(self._client.list_workflows, load_input=False, load_output=False, **filters)

    def _call(
        self, call: Callable[Arguments, Answer], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Answer:
        try:
            # Called from a workflow, DBOS would record it as a step, and answer a replay from the record.
            return contextvars.Context().run(call, *args, **kwargs)
        except (SQLAlchemyError, dbos_errors.DBOSException) as error:
            cause = without_credentials(str(getattr(error, "orig", error))).partition("\n")[0]
            raise TrackerError(f"cannot use the queue {self.name}: {cause}") from error


def _job(status: WorkflowStatus) -> Job:
    state = _STATES.get(status.status, "failed")
    fields = dict(status.attributes or {})
    if state == "done" and fields.get("error"):
        state = "failed"
    elif state == "failed":
        fields.setdefault("error", f"DBOS gave up on it ({status.status}); the worker's log has the cause")
    ended_ms = None if state in ("queued", "running") else status.completed_at or status.updated_at
    ended_at = ended_ms and datetime.fromtimestamp(ended_ms / 1000, UTC)
    worker = None if state == "queued" else status.executor_id
    return Job.model_validate(
        fields | {"id": status.workflow_id, "state": state, "worker": worker, "ended_at": ended_at}
    )
