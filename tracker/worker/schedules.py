"""Hands the schedules to DBOS, and turns their ticks into jobs: one at a time, however many are due."""

import uuid
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from dbos import DBOS, ScheduleInput

from tracker.worker.queue import JobQueue, queues_of, schedule_prefix
from tracker.worker.settings import Schedule
from tracker.worker_listings import ACTIVE, Job, JobRequest, JobSpec, ScheduleReport

_JOB_IDS = uuid.UUID("5d0f6c0e-3b1a-4f0b-9d55-6a1c7f2e8b94")


def derived_id(*parts: object) -> str:
    """The same on any worker, so that what two of them queue, or one twice, is one job."""
    return str(uuid.uuid5(_JOB_IDS, repr(parts)))


def fire(queue: JobQueue, spec: JobSpec, tick: datetime) -> None:
    """A tick that came while a job of the schedule was queued or running has been served."""
    jobs = jobs_of(spec, queue.jobs(queues_of(spec.request.machine, spec.origin)))
    if not any(job.state in ACTIVE or (job.ended_at and job.ended_at > tick) for job in jobs):
        queue.submit(
            derived_id(spec.request.machine, spec.digest, tick.timestamp()), spec, only_one_of=spec.digest
        )


def jobs_of(spec: JobSpec, jobs: Sequence[Job]) -> list[Job]:
    """Those of the same schedule: this worker's, even from before an edit, or its equal on another."""
    return [
        job
        for job in jobs
        if (job.kind, job.request) == ("sweep", spec.request)
        and (job.origin == spec.origin or job.digest == spec.digest)
    ]


class Schedules:
    def __init__(self, schedules: Sequence[Schedule], worker: str, machine: str) -> None:
        self._prefix = schedule_prefix(worker)
        self._specs = [
            (s, JobSpec(request=JobRequest(machine=machine, schedule=s.name), origin=worker, digest=s.digest))
            for s in schedules
        ]
        self._since: dict[str, datetime] = {}

    def run_now(self, queue: JobQueue) -> None:
        """Instead of `start`. One whose job is not over goes on with that."""
        for _, spec in self._specs:
            fire(queue, spec, datetime.now(UTC))

    def start(self, queue: JobQueue, tick: Callable[[datetime, Any], None]) -> None:
        """DBOS makes up for all missed ticks or for none, so the latest is queued here."""
        now = datetime.now(UTC)
        known = {s["schedule_name"]: s for s in DBOS.list_schedules(schedule_name_prefix=self._prefix)}
        entries = []
        for schedule, spec in self._specs:
            name = self._prefix + schedule.name
            old = known.pop(name, None)
            same = old and (old["schedule"], old["cron_timezone"]) == (schedule.cron, schedule.timezone)
            since = self._since[schedule.name] = old["context"]["since"] if old and same else now
            if (missed := schedule.tick_before(now)) > since:
                fire(queue, spec, missed)
            entries.append(
                ScheduleInput(
                    schedule_name=name,
                    workflow_fn=tick,
                    schedule=schedule.cron,
                    cron_timezone=schedule.timezone,
                    context={"spec": spec.model_dump_json(), "since": since},
                )
            )
        DBOS.apply_schedules(entries)
        for name in known:
            DBOS.delete_schedule(name)

    def reports(self, jobs: Sequence[Job]) -> list[ScheduleReport]:
        reports = []
        for schedule, spec in self._specs:
            ended = [job for job in jobs_of(spec, jobs) if job.state in ("done", "failed")]
            done_at = next((job.ended_at for job in ended if job.state == "done"), None)
            since = self._since.get(schedule.name)
            due = since and schedule.tick_after(max(since, done_at or since))
            reports.append(
                ScheduleReport(
                    **schedule.model_dump(include={"name", "cron", "timezone"}),
                    digest=schedule.digest,
                    next_at=since and schedule.tick_after(datetime.now(UTC)),
                    last_done_at=done_at,
                    overdue_at=due and due + timedelta(seconds=schedule.overdue_after),
                    error=ended[0].error if ended else None,
                )
            )
        return reports


def expired(jobs: Sequence[Job], keep: int) -> list[str]:
    """All but the newest that are over. A schedule keeps its last in each state, to tell when it is due."""
    over = [job for job in jobs if job.state not in ACTIVE]
    whole = [job for job in reversed(over) if job.kind == "sweep" and job.request.is_whole_schedule]
    kept = {(job.origin, job.request.schedule, job.state): job.id for job in whole}.values()
    return [job.id for job in over[keep:] if job.id not in kept]
