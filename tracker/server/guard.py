"""Decides who may do what, before a request is routed or its body is read, so no route can forget to."""

from datetime import UTC, datetime
from urllib.parse import urlsplit

from anyio import to_thread
from fastapi import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from tracker.errors import TrackerError
from tracker.server.dependencies import Viewer, backend_of, settings_of
from tracker.server.envelope import log, route_path
from tracker.server.problems import problem
from tracker.store import tokens

_READS = ("GET", "HEAD", "OPTIONS")
_SIGN_IN_PATHS = ("/sign-in", "/sign-out")


class Guard:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            request = Request(scope)
            request.state.viewer = Viewer()
            try:
                refusal = await _refusal(request)
            except TrackerError as error:
                log.error("%s", error)  # it names the database, and who is asking is not known
                refusal = error.http_status, "the server cannot use its database"
            if refusal:
                return await problem(request, *refusal)(scope, receive, send)
        return await self.app(scope, receive, send)


def cookie_name(request: Request) -> str:
    """Browsers share cookies among a host's ports, so two servers on one host need two names."""
    port = request.headers.get("host", "").rpartition(":")[2]
    return f"ctrack-{port}" if port.isascii() and port.isdigit() else "ctrack"


async def _refusal(request: Request) -> tuple[int, str] | None:
    path = route_path(request.scope)
    reads = request.method in _READS
    if reads and (path == "/healthz" or path.startswith("/static/")):
        return None
    viewer = request.state.viewer = await to_thread.run_sync(_identify, request)
    if path in _SIGN_IN_PATHS:
        from_elsewhere = not reads and _is_same_origin(request) is False
        return (403, "signing in or out must start on this server's own pages") if from_elsewhere else None
    if viewer.name is None:
        if _bearer(request):
            return 401, "the token is unknown or revoked"
        if reads and settings_of(request).public_read:
            return None
        return 401, "a token is needed, as Authorization: Bearer TOKEN; `ctrack token create NAME` makes one"
    if reads:
        return None
    if not viewer.may_write:
        return 403, "the token is read-only"
    if viewer.has_cookie and not _is_same_origin(request):
        return 403, "a write with a sign-in cookie must come from this server's own pages"
    return None


def _identify(request: Request) -> Viewer:
    database = backend_of(request).database
    if token := _bearer(request):
        grant = tokens.token_grant(database, token)
    elif cookie := request.cookies.get(cookie_name(request)):
        grant = tokens.cookie_grant(database, cookie, datetime.now(UTC))
    else:
        grant = None
    return Viewer(grant.name, grant.may_write, has_cookie=not token) if grant else Viewer()


def _bearer(request: Request) -> str | None:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


def _is_same_origin(request: Request) -> bool | None:
    """None if the request does not say. Browsers send Sec-Fetch-Site only over TLS and to localhost."""
    if site := request.headers.get("sec-fetch-site"):
        return site == "same-origin"
    if origin := request.headers.get("origin"):
        public = urlsplit(settings_of(request).url or "")
        direct = f"{request.scope['scheme']}://{request.headers.get('host')}"
        return origin in (direct, public.netloc and f"{public.scheme}://{public.netloc}".lower())
    return None
