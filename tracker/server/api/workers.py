"""Routes for workers and their jobs."""

from bisect import bisect_right
from collections.abc import Callable
from typing import Annotated, TypeVar

from fastapi import APIRouter, Depends, Query, Request

from tracker.fields import RunId
from tracker.listings import Page, Paging
from tracker.store.tables import microseconds
from tracker.worker.fleet import Fleet
from tracker.worker_listings import (
    BisectionReport,
    Heartbeat,
    Job,
    JobFilter,
    JobRequest,
    Notification,
    Review,
    Settlement,
    Worker,
    WorkerName,
)

router = APIRouter()
Item = TypeVar("Item")


async def _fleet(request: Request) -> Fleet:
    fleet: Fleet = request.app.state.fleet
    return fleet


FleetDep = Annotated[Fleet, Depends(_fleet)]


@router.get("/jobs", tags=["workers"])
def list_jobs(fleet: FleetDep, wanted: Annotated[JobFilter, Query()]) -> Page[Job]:
    """Newest first. Of a worker with a queue of its own, those that its last heartbeat told of."""
    jobs = [
        job
        for job in fleet.jobs(fleet.workers())
        if wanted.state in (None, job.state) and wanted.machine in (None, job.request.machine)
    ]
    return _page(jobs, wanted, lambda job: f"{10**18 - microseconds(job.created_at):018}-{job.id}")


@router.post("/jobs", status_code=201, tags=["workers"])
def add_job(fleet: FleetDep, request: JobRequest) -> Job:
    """Queues a sweep for any worker of a machine. It can name only what that worker's configuration lists."""
    return fleet.submit(request)


@router.get("/jobs/{id}", tags=["workers"])
def get_job(fleet: FleetDep, id: str) -> Job:
    """A job is kept until `keep_jobs` later ones of its machine are over."""
    return fleet.job(id)


@router.post("/jobs/{id}/cancel", tags=["workers"])
def cancel_job(fleet: FleetDep, id: str) -> Job:
    """If it is running, its worker kills the measurement and stores nothing."""
    return fleet.cancel(id)


@router.post("/jobs/{id}/retry", tags=["workers"])
def retry_job(fleet: FleetDep, id: str) -> Job:
    """A stalled job goes on at its next case, on any worker. One that is over is queued anew."""
    return fleet.retry(id)


@router.get("/workers", tags=["workers"])
def list_workers(fleet: FleetDep, paging: Annotated[Paging, Query()]) -> Page[Worker]:
    """By name, each as of its last heartbeat."""
    return _page(fleet.workers(), paging, lambda worker: worker.name)


@router.delete("/workers/{name}", status_code=204, tags=["workers"])
def forget_worker(fleet: FleetDep, name: WorkerName) -> None:
    """For one that is retired, so that its silence is no fault. Its schedules end, and its runs stay."""
    fleet.forget(name)


@router.post("/heartbeats", status_code=204, tags=["used by workers"])
def add_heartbeat(fleet: FleetDep, heartbeat: Heartbeat) -> None:
    """Replaces the one before."""
    fleet.backend.send_heartbeat(heartbeat)


@router.post("/runs/{id}/review", tags=["used by workers"])
def review_run(fleet: FleetDep, id: RunId) -> Review:
    """Brings the alerts up to date, and says what to measure again and what to bisect."""
    return fleet.backend.review(id)


@router.put("/alerts/{id}/bisection", status_code=204, tags=["used by workers"])
def add_bisection(fleet: FleetDep, id: int, report: BisectionReport) -> None:
    """Adds the first bad commit to an alert."""
    fleet.backend.add_bisection(id, report)


@router.post("/notifications/claims", tags=["used by workers"])
def claim_notifications(fleet: FleetDep) -> Page[Notification]:
    """What is due to be notified. For five minutes nobody else is offered it."""
    return Page(items=fleet.backend.claim_notifications(), next=None)


@router.post("/notifications/settlements", status_code=204, tags=["used by workers"])
def settle_notification(fleet: FleetDep, settlement: Settlement) -> None:
    """Says whether a claimed notification was sent."""
    fleet.backend.settle(settlement)


def _page(items: list[Item], paging: Paging, key: Callable[[Item], str]) -> Page[Item]:
    """These lists are short, and not of one database."""
    items = sorted(items, key=key)
    rest = items[bisect_right(items, paging.cursor or "", key=key) :]
    return Page(
        items=rest[: paging.limit], next=key(rest[paging.limit - 1]) if len(rest) > paging.limit else None
    )
