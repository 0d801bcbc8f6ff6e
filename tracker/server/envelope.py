"""What surrounds every request: the path prefix, the protective headers and a line in the log."""

import logging
import re
import time
from urllib.parse import quote

from fastapi import Request
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tracker.server.dependencies import settings_of, viewer_of
from tracker.server.settings import PATH_PREFIX
from tracker.store.tokens import SECRET_PREFIX

# plotly.js styles its charts inline, and saves one as an image through a blob.
_POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; object-src 'none';"
    " base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "private, no-cache",
}
_SECRET = re.compile(rf"{SECRET_PREFIX}[0-9a-f]{{16,}}")
log = logging.getLogger(__name__)


class Envelope:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        request = Request(scope)
        prefix = _place_under_prefix(request)
        began = time.perf_counter()

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
                path = scope["path"].removeprefix(prefix)
                _log_request(request, path, message["status"], time.perf_counter() - began)
            await send(message)

        return await self.app(scope, receive, send_with_headers)


def route_path(scope: Scope) -> str:
    """The path without the prefix."""
    return str(scope["path"].removeprefix(scope["root_path"]))


def _place_under_prefix(request: Request) -> str:
    """Some proxies strip the prefix and some pass it on. From here on, the path has it."""
    forwarded = request.headers.get("x-forwarded-prefix", "").rstrip("/")
    prefix = settings_of(request).path_prefix or (forwarded if PATH_PREFIX.fullmatch(forwarded) else "")
    path = request.scope["path"]
    if path == prefix:
        path += "/"
    request.scope.update(root_path=prefix, path=path if path.startswith(f"{prefix}/") else prefix + path)
    return prefix


def _log_request(request: Request, path: str, status: int, seconds: float) -> None:
    """Never the query or a header, which is where secrets are."""
    if path != "/healthz" or status != 200:
        shown = _SECRET.sub("(secret)", quote(path, safe="/:@+"))[:200]
        client = request.client.host if request.client else "-"
        name = viewer_of(request).name or "-"
        log.info(
            "%s %s %s %s %d %.0f ms", quote(client, ":"), name, request.method, shown, status, seconds * 1e3
        )
