"""Reads request bodies within a limit, so that their size never decides how much memory is spent."""

import zlib
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from anyio.lowlevel import checkpoint
from fastapi import HTTPException, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tracker.errors import InputError, TooLargeError, TrackerError

SMALL_BODY_BYTES = 2**16
_CHUNK_BYTES = 2**18
_UNLIMITED_RECEIVE = "ctrack.receive"
_GZIP = 16 + zlib.MAX_WBITS


class SmallBodies:
    """FastAPI reads a form or a JSON parameter whole. Only `body_chunks` can read more than a little."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        size = 0

        async def limited() -> Message:
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            if size > SMALL_BODY_BYTES:
                # FastAPI would turn any other exception into a 400.
                raise HTTPException(413, f"body: over the limit of {SMALL_BODY_BYTES // 2**10} KiB")
            return message

        scope[_UNLIMITED_RECEIVE] = receive
        await self.app(scope, limited, send)


def declared_body(model: str) -> dict[str, Any]:
    """The `openapi_extra` of a route that reads its own JSON. Some route must answer with that model."""
    schema = {"$ref": f"#/components/schemas/{model}"}
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}


async def body_chunks(request: Request, limit: int) -> AsyncIterator[bytes]:
    """The body, unpacked if its Content-Encoding is gzip. `limit` bounds it both as sent and unpacked."""
    encoding = request.headers.get("content-encoding", "identity").lower()
    if encoding not in ("identity", "gzip"):
        raise HTTPException(415, "Content-Encoding: only gzip is understood")
    too_large = TooLargeError(f"body: over the limit of {limit // 2**20:,} MiB, as sent or unpacked")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    gzip = _Gunzip() if encoding == "gzip" else None
    sent = unpacked = 0
    async for piece in Request(request.scope, request.scope[_UNLIMITED_RECEIVE]).stream():
        sent += len(piece)
        for chunk in gzip.feed(piece) if gzip else [piece]:
            unpacked += len(chunk)
            if max(sent, unpacked) > limit:
                raise too_large
            yield chunk
            await checkpoint()
    if gzip and not gzip.whole:
        raise InputError("body: the gzip data is cut off")


@asynccontextmanager
async def spooled(chunks: AsyncIterator[bytes]) -> AsyncIterator[IO[bytes]]:
    """A seekable file of the chunks, on disk unless it is small. A slow sender thus occupies no thread."""
    with SpooledTemporaryFile(_CHUNK_BYTES) as file:
        try:
            async for chunk in chunks:
                file.write(chunk)
            file.seek(0)
        except OSError as error:
            raise TrackerError(f"the server cannot hold the upload: {error.strerror}") from error
        yield file


class _Gunzip:
    def __init__(self) -> None:
        self._member = zlib.decompressobj(_GZIP)

    @property
    def whole(self) -> bool:
        return self._member.eof

    def feed(self, data: bytes) -> Iterator[bytes]:
        while data:
            if self._member.eof:  # gzip files may be joined end to end
                self._member = zlib.decompressobj(_GZIP)
            try:
                yield self._member.decompress(data, _CHUNK_BYTES)
            except zlib.error:
                raise InputError("body: Content-Encoding says gzip, but it is not, or is damaged") from None
            data = self._member.unused_data if self._member.eof else self._member.unconsumed_tail
