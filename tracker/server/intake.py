"""Takes in uploaded run documents, without letting one of them starve or swell the server."""

import os
import signal
import sys
from collections.abc import AsyncIterator
from typing import IO

import anyio
import orjson
from fastapi import HTTPException, Request

from tracker.document import parse_run
from tracker.errors import TooLargeError, TrackerError
from tracker.listings import Stored
from tracker.local import LocalBackend
from tracker.server import heavy_upload
from tracker.server.bodies import body_chunks, spooled
from tracker.weight import MAX_RUN_BYTES, Weight

# Parsing holds the interpreter's lock, and the memory that it takes is never given back.
_LIGHT_BYTES = 4 * 2**20
_LIGHT_ITEMS = 40_000


class Intake:
    """Uploads wait their turn in files, not in the threads that pages need."""

    def __init__(self, backend: LocalBackend, db_url: str) -> None:
        self._backend = backend
        self._db_url = db_url
        self._light_turns = anyio.CapacityLimiter(2)  # one is parsed while another is written
        self._heavy_turn = anyio.Lock()

    async def receive(self, request: Request) -> Stored:
        weight = Weight()

        async def weighed() -> AsyncIterator[bytes]:
            async for chunk in body_chunks(request, MAX_RUN_BYTES):
                weight.add(chunk)
                yield chunk

        async with spooled(weighed()) as body:
            if weight.size <= _LIGHT_BYTES and weight.containers + weight.commas <= _LIGHT_ITEMS:
                return await anyio.to_thread.run_sync(self._store_here, body, limiter=self._light_turns)
            async with self._heavy_turn:
                return await self._store_apart(body)

    def _store_here(self, body: IO[bytes]) -> Stored:
        run = parse_run(body.read())
        return Stored(id=run.id, created=self._backend.add_run(run))

    async def _store_apart(self, body: IO[bytes]) -> Stored:
        command = [sys.executable, "-P", "-m", heavy_upload.__name__]
        # Each of NumPy's threads would reserve memory that counts against the limit.
        environment = os.environ | {"CTRACK_DB": self._db_url, "OPENBLAS_NUM_THREADS": "1"}
        os.lseek(body.fileno(), 0, os.SEEK_SET)
        done = await anyio.run_process(command, stdin=body, stderr=None, env=environment, check=False)
        if done.returncode == -signal.SIGABRT:
            limit = heavy_upload.MAX_MEMORY_BYTES // 2**30
            raise TooLargeError(f"body: it takes over {limit} GiB of memory; send it as several runs")
        if done.returncode:
            raise TrackerError("the server could not store a run this large; it may lack memory")
        answer = orjson.loads(done.stdout)
        if "detail" in answer:
            raise HTTPException(**answer)
        return Stored(**answer)
