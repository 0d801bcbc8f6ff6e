"""Turns errors into answers: JSON for programs, a page for people."""

from collections.abc import Mapping

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from tracker.errors import TrackerError

API_PREFIX = "/api/v1"


class Problem(BaseModel):
    detail: str = Field(description="What is wrong, beginning with the field if one is at fault")


def problem(request: Request, status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    detail = detail.encode(errors="replace").decode()  # it may quote half of a surrogate pair
    response = JSONResponse({"detail": detail}, status)
    response.headers.update(headers or {})
    if status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


def answer_errors(app: FastAPI) -> None:
    @app.exception_handler(TrackerError)
    async def tracker_error(request: Request, error: TrackerError) -> Response:
        return problem(request, error.http_status, str(error))

    @app.exception_handler(HTTPException)
    async def http_error(request: Request, error: HTTPException) -> Response:
        return problem(request, error.status_code, error.detail, error.headers)

    @app.exception_handler(RequestValidationError)
    async def invalid_request(request: Request, error: RequestValidationError) -> Response:
        faults = [
            f"{'.'.join(str(part)[:80] for part in fault['loc'][1:] or fault['loc'])}: {fault['msg']}"
            for fault in error.errors()[:5]
        ]
        return problem(request, 422, "; ".join(faults))

    @app.exception_handler(ClientDisconnect)
    async def sender_left(request: Request, _error: ClientDisconnect) -> Response:
        return problem(request, 400, "body: the sender left before its end")
