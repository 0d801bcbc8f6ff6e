"""Gives a browser a cookie, for a single-use link or a token."""

import re
from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import RedirectResponse

from tracker.server.dependencies import DatabaseDep, ViewerDep, link, settings_of
from tracker.server.guard import cookie_name
from tracker.server.problems import sign_in_page
from tracker.store import tokens

_OWN_PATH = re.compile(r"/(?![/\\])[!-~]*")  # browsers take //host and /\host for other sites
router = APIRouter()


@router.get("/sign-in")
def sign_in_by_link(request: Request, database: DatabaseDep, viewer: ViewerDep, code: str = "") -> Response:
    if not code:
        return sign_in_page(request, status=200)
    if cookie := tokens.sign_in_with_link(database, code, datetime.now(UTC)):
        return _go_to(request, "/", cookie)
    if viewer.has_cookie:
        return RedirectResponse(link(request, "/"), 303)
    return sign_in_page(request, fault="This link was used already, or has expired.")


@router.post("/sign-in")
def sign_in_by_token(
    request: Request,
    database: DatabaseDep,
    token: Annotated[str, Form()] = "",
    target: Annotated[str, Form(alias="next")] = "/",
) -> Response:
    target = target if _OWN_PATH.fullmatch(target) else "/"
    if cookie := tokens.sign_in_with_token(database, token.strip(), datetime.now(UTC)):
        return _go_to(request, target, cookie)
    return sign_in_page(request, target, "That token is unknown or revoked.")


@router.post("/sign-out")
def sign_out(request: Request, database: DatabaseDep, viewer: ViewerDep) -> Response:
    if viewer.has_cookie:
        tokens.sign_out(database, request.cookies[cookie_name(request)])
    return _go_to(request, "/", cookie="")


def _go_to(request: Request, path: str, cookie: str) -> Response:
    response = RedirectResponse(link(request, path), 303, {"Cache-Control": "no-store"})
    response.set_cookie(
        cookie_name(request),
        cookie,
        max_age=int(tokens.SIGN_IN_LIFETIME.total_seconds()) if cookie else 0,
        path=link(request, "/"),
        secure=request.scope["scheme"] == "https" or (settings_of(request).url or "").startswith("https:"),
        httponly=True,
        samesite="lax",
    )
    return response
