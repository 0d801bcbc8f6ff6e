"""Routes that carry triage from one database to another."""

from typing import Annotated

from anyio import to_thread
from fastapi import APIRouter, Query, Request

from tracker.errors import InputError
from tracker.listings import Page, Paging
from tracker.server.bodies import body_chunks, declared_body, spooled
from tracker.server.dependencies import BackendDep
from tracker.triage import Triage, parse_triage
from tracker.weight import Weight

MAX_TRIAGE_BYTES = 16 * 2**20
router = APIRouter(tags=["alerts"])


@router.get("/triage")
def list_triage(backend: BackendDep, paging: Annotated[Paging, Query()]) -> Page[Triage]:
    """What people said about each alert, as `ctrack export` prints it."""
    cursor = paging.cursor or "0"
    if not cursor.isdecimal():
        raise InputError("cursor: not one that this list gave out")
    rest = backend.list_triage()[int(cursor) :]
    following = str(int(cursor) + paging.limit) if len(rest) > paging.limit else None
    return Page(items=rest[: paging.limit], next=following)


@router.post("/triage", status_code=204, openapi_extra=declared_body("Triage"))
async def restore_triage(request: Request, backend: BackendDep) -> None:
    """Restores one item of that list, before or after its runs. It may be repeated safely."""
    async with spooled(body_chunks(request, MAX_TRIAGE_BYTES)) as body:
        await to_thread.run_sync(lambda: backend.restore_triage(_parse(body.read())))


def _parse(text: bytes) -> Triage:
    Weight().add(text)
    return parse_triage(text)
