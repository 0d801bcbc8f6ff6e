"""The route for a CI job that has a log and only curl."""

from collections.abc import AsyncIterator
from typing import Annotated

import anyio
from anyio.lowlevel import RunVar
from fastapi import APIRouter, HTTPException, Query, Request, Response
from pydantic import BaseModel, Field

from tracker.backend import Backend
from tracker.document import Run
from tracker.errors import InputError
from tracker.importers.labels import Labels
from tracker.importers.reading import read_source
from tracker.importers.source import MAX_UPLOAD_BYTES, Read, Source
from tracker.importers.storing import store
from tracker.listings import Stored
from tracker.server.bodies import body_chunks
from tracker.server.dependencies import BackendDep
from tracker.server.problems import Problem

MAX_AT_ONCE = 8
MAX_SILENCE_S = 60
_BODY = {"required": True, "content": {"application/octet-stream": {"schema": {"type": "string"}}}}
_turns = RunVar[anyio.CapacityLimiter]("import turns")
router = APIRouter(tags=["imports"])


class Imported(BaseModel):
    id: str | None = Field(description="Of the first run; a log gives one")
    runs: list[Stored]
    notes: list[str] = Field(description="What was left out, and why")


@router.post(
    "/imports",
    status_code=201,
    response_description="Stored, durably",
    responses={
        200: {"model": Imported, "description": "All of it was there already"},
        408: {"model": Problem, "description": "The sender fell silent"},
        409: {"model": Problem, "description": "A run document's id is in use, for other content"},
        413: {"model": Problem, "description": "Past a limit"},
        415: {"model": Problem, "description": "A Content-Encoding other than gzip"},
        422: {"model": Problem, "description": "Bad options, or nothing that can be imported"},
    },
    openapi_extra={"requestBody": _BODY},
)
async def add_import(
    request: Request, response: Response, backend: BackendDep, labels: Annotated[Labels, Query()]
) -> Imported:
    """Stores a log, a TORCH_TRACE file, a benchmark CSV or run documents. The body may be gzipped."""
    body = _Body(body_chunks(_still_packed(request), MAX_UPLOAD_BYTES))
    if _turns.get(None) is None:
        _turns.set(anyio.CapacityLimiter(MAX_AT_ONCE))  # threads of their own, so that pages keep theirs
    imported = await anyio.to_thread.run_sync(_import, body.read, labels, backend, limiter=_turns.get())
    response.status_code = 201 if any(run.created for run in imported.runs) else 200
    return imported


class _Body:
    """Hands a thread the body as it arrives, so that bad input is refused before the rest is sent."""

    def __init__(self, chunks: AsyncIterator[bytes]) -> None:
        self._chunks = chunks
        self._unread = memoryview(b"")

    def read(self, size: int) -> bytes:
        if not self._unread:
            self._unread = memoryview(anyio.from_thread.run(self._next_chunk))
        data, self._unread = self._unread[:size], self._unread[size:]
        return bytes(data)

    async def _next_chunk(self) -> bytes:
        with anyio.move_on_after(MAX_SILENCE_S):
            async for chunk in self._chunks:
                if chunk:
                    return chunk
            return b""
        raise HTTPException(408, f"body: nothing arrived for {MAX_SILENCE_S} s")


def _still_packed(request: Request) -> Request:
    """The importers find gzip by themselves, and know a bomb by how much it grows."""
    headers = [
        (k, v) for k, v in request.scope["headers"] if (k, v.lower()) != (b"content-encoding", b"gzip")
    ]
    return Request({**request.scope, "headers": headers})


def _import(read: Read, labels: Labels, backend: Backend) -> Imported:
    runs: list[Stored] = []
    notes: list[str] = []
    try:
        for item in read_source(Source(read, uploaded=True), labels, None, notes.append):
            created = store(backend, item)
            if isinstance(item.content, Run):
                runs.append(Stored(id=item.content.id, created=created))
    except InputError as error:
        # All was checked before any was stored, but a run can still be at odds with the database.
        for run in runs:
            if run.created:
                backend.delete_run(run.id)
        raise type(error)("; ".join([str(error), *notes])) from None
    return Imported(id=runs[0].id if runs else None, runs=runs, notes=notes)
