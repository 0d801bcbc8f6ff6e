"""The API's description, and Swagger UI to browse it."""

from typing import Any

from fastapi import APIRouter, Request, Response

from tracker.server.dependencies import link
from tracker.server.pages.rendering import render

router = APIRouter()


@router.get("/openapi.json")
def description(request: Request) -> dict[str, Any]:
    # The guard stands before the routes, so FastAPI does not know of it.
    described: dict[str, Any] = request.app.openapi()
    schemes = {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}}
    return described | {
        "components": described["components"] | schemes,
        "security": [{"token": []}],
        "servers": [{"url": link(request, "") or "/"}],
    }


@router.get("/docs")
def browser(request: Request) -> Response:
    return render(request, "api_docs.html")
