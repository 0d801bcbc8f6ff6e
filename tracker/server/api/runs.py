"""Routes for runs."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import TypeAdapter

from tracker.document import CaseKey, Run
from tracker.errors import refusing_invalid
from tracker.listings import Page, Renamed, Renaming, RunFilter, RunSummary, Stored
from tracker.server.bodies import declared_body
from tracker.server.dependencies import BackendDep, DatabaseDep
from tracker.server.problems import Problem
from tracker.store import runs

_CASES = TypeAdapter(set[CaseKey])
Cases = Annotated[
    str | None,
    Query(description="Details of these alone: a JSON list, each as `case` in a comparison's rows"),
]

router = APIRouter(tags=["runs"])


@router.post(
    "/runs",
    status_code=201,
    response_description="Stored, durably",
    responses={
        200: {"model": Stored, "description": "The same document was there already"},
        409: {"model": Problem, "description": "A run with other content has that id"},
        413: {"model": Problem, "description": "Past a limit"},
        422: {"model": Problem, "description": "Not a run document"},
    },
    openapi_extra=declared_body("Run"),
)
async def add_run(request: Request, response: Response) -> Stored:
    """Stores a run whole or not at all, and may be repeated safely. Takes `Content-Encoding: gzip`."""
    stored: Stored = await request.app.state.intake.receive(request)
    response.status_code = 201 if stored.created else 200
    return stored


@router.get("/runs")
def list_runs(backend: BackendDep, wanted: Annotated[RunFilter, Query()]) -> Page[RunSummary]:
    """Newest first: in the track's order if one is named, otherwise by start time."""
    return backend.list_runs(wanted)


@router.get("/runs/{id}", response_model=Run)
def get_run(database: DatabaseDep, id: str, details: bool = True, cases: Cases = None) -> Response:
    """The run's document. Without `details`, samples have only their status and metrics."""
    wanted = details if cases is None or not details else _parse_cases(cases)
    return StreamingResponse(runs.get_document(database, id, wanted).json(), media_type="application/json")


@router.delete("/runs/{id}", status_code=204)
def delete_run(backend: BackendDep, id: str) -> None:
    """Removes the run, and its values from every series."""
    backend.delete_run(id)


@router.post("/renames")
def rename(backend: BackendDep, renaming: Renaming) -> Renamed:
    """Renames a workload or a machine in every run."""
    return Renamed(runs=backend.rename(renaming))


def _parse_cases(text: str) -> set[CaseKey]:
    with refusing_invalid("cases: "):
        return _CASES.validate_json(text)
