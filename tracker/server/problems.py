"""Turns errors into answers: JSON for programs, a page for people."""

from collections.abc import Mapping
from http import HTTPStatus
from urllib.parse import quote

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from tracker.errors import TrackerError, describe_faults
from tracker.server.dependencies import viewer_of
from tracker.server.envelope import log, route_path
from tracker.server.pages.rendering import render

API_PREFIX = "/api/v1"


class Problem(BaseModel):
    detail: str = Field(description="What is wrong, beginning with the field if one is at fault")


def problem(request: Request, status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    detail = detail.encode(errors="replace").decode()  # it may quote half of a surrogate pair
    path = route_path(request.scope)
    response: Response
    if path.startswith(("/api/", "/static/")) or path == "/openapi.json":
        response = JSONResponse({"detail": detail}, status)
    elif status == 401:
        query = request.scope["query_string"].decode("latin-1")
        back = f"{quote(path)}?{query}".rstrip("?") if request.method == "GET" else "/"
        response = sign_in_page(request, back)
    else:
        response = render(request, "error.html", status, title=HTTPStatus(status).phrase, detail=detail)
    response.headers.update(headers or {})
    if status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


def sign_in_page(request: Request, back: str = "/", fault: str | None = None, status: int = 401) -> Response:
    """`back` is where it leads afterwards."""
    return render(request, "sign_in.html", status, back=back, fault=fault)


def answer_errors(app: FastAPI) -> None:
    @app.exception_handler(TrackerError)
    async def tracker_error(request: Request, error: TrackerError) -> Response:
        if error.http_status >= HTTPStatus.INTERNAL_SERVER_ERROR:
            log.error("%s", error)
            if viewer_of(request).name is None:  # it may name the database
                return problem(request, error.http_status, "the server cannot answer now; its log says why")
        return problem(request, error.http_status, str(error))

    @app.exception_handler(HTTPException)
    async def http_error(request: Request, error: HTTPException) -> Response:
        return problem(request, error.status_code, error.detail, error.headers)

    @app.exception_handler(RequestValidationError)
    async def invalid_request(request: Request, error: RequestValidationError) -> Response:
        faults = [fault | {"loc": fault["loc"][1:] or fault["loc"]} for fault in error.errors()]
        return problem(request, 422, describe_faults(faults))

    @app.exception_handler(ClientDisconnect)
    async def sender_left(request: Request, _error: ClientDisconnect) -> Response:
        return problem(request, 400, "body: the sender left before its end")
