"""Routes for runs."""

from typing import Annotated

from anyio import to_thread
from fastapi import APIRouter, Query, Request, Response

from tracker.document import Run, parse_run
from tracker.listings import Page, RunFilter, RunSummary
from tracker.server.bodies import body_chunks, spooled
from tracker.server.dependencies import BackendDep

router = APIRouter(tags=["runs"])


@router.post("/runs", status_code=201)
async def add_run(request: Request, response: Response, backend: BackendDep) -> dict[str, str]:
    async with spooled(body_chunks(request, 2**27)) as body:
        run = parse_run(body.read())
    if not await to_thread.run_sync(backend.add_run, run):
        response.status_code = 200
    return {"id": run.id}


@router.get("/runs")
def list_runs(backend: BackendDep, wanted: Annotated[RunFilter, Query()]) -> Page[RunSummary]:
    """Newest first: in the track's order if one is named, otherwise by start time."""
    return backend.list_runs(wanted)


@router.get("/runs/{id}", response_model=Run)
def get_run(backend: BackendDep, id: str, details: bool = True) -> Response:
    """The run's document."""
    return Response(backend.get_run(id, details).to_json(), media_type="application/json")


@router.delete("/runs/{id}", status_code=204)
def delete_run(backend: BackendDep, id: str) -> None:
    """Removes the run, and its values from every series."""
    backend.delete_run(id)
