"""The Workers page: schedules, the queue, progress, last signs of life and errors."""

from datetime import UTC, datetime

from fastapi import APIRouter, Request, Response

from tracker.display import format_axes, format_params
from tracker.errors import TrackerError
from tracker.server.api.workers import FleetDep
from tracker.server.pages.rendering import render
from tracker.server.pages.views import PageNumber, Slice, View
from tracker.worker_listings import ACTIVE, Job

JOBS_A_PAGE = 25
router = APIRouter()


class WorkersView(View):
    page: PageNumber = 1


@router.get("/workers")
def workers_page(request: Request, fleet: FleetDep) -> Response:
    view, workers, queue_error = WorkersView.of(request), fleet.workers(), None
    try:
        jobs, controlled = fleet.jobs(workers), fleet.controlled()
    except TrackerError as error:
        jobs, controlled, queue_error = fleet.jobs(workers, from_queue=False), set(), str(error)
    # What is under way, then the queue in the order that it will be taken in, then the past.
    waiting = sorted(
        (job for job in reversed(jobs) if job.state in ACTIVE), key=lambda job: job.state == "queued"
    )
    jobs = waiting + [job for job in jobs if job.state not in ACTIVE]
    part = Slice(total=len(jobs), size=JOBS_A_PAGE, asked=view.page)
    return render(
        request,
        "workers.html",
        view=view,
        workers=sorted(workers, key=lambda worker: not worker.quiet),
        controlled=controlled,
        queue_error=queue_error,
        waiting=waiting,
        jobs=jobs[part.start : part.stop],
        part=part,
        now=datetime.now(UTC),
        replaced=_replaced,
    )


def _replaced(job: Job) -> str:
    """What the request says besides its schedule or workloads."""
    request = job.request
    words = request.workloads if request.schedule else []
    others = request.model_dump(include={"environment", "track", "samples"}, exclude_none=True)
    return " ".join([*words, format_axes(request.params), format_params(others)]).strip()
