"""What a route can ask for, by annotating a parameter."""

from typing import Annotated, NamedTuple

from fastapi import Depends, Request

from tracker.local import LocalBackend
from tracker.server.settings import Settings
from tracker.store.database import Database
from tracker.thresholds import Thresholds


class Viewer(NamedTuple):
    name: str | None = None  # of the token; None for someone who gave none
    may_write: bool = False
    has_cookie: bool = False


def viewer_of(request: Request) -> Viewer:
    return getattr(request.state, "viewer", Viewer())


def settings_of(request: Request) -> Settings:
    settings: Settings = request.app.state.settings
    return settings


def backend_of(request: Request) -> LocalBackend:
    backend: LocalBackend = request.app.state.backend
    return backend


def link(request: Request, path: str) -> str:
    """The address of a path such as /runs, which holds under a path prefix."""
    return f"{request.scope.get('root_path', '')}{path}"


async def _backend(request: Request) -> LocalBackend:
    return backend_of(request)


async def _database(request: Request) -> Database:
    return backend_of(request).database


async def _thresholds(request: Request) -> Thresholds:
    thresholds: Thresholds = request.app.state.thresholds
    return thresholds


async def _viewer(request: Request) -> Viewer:
    return viewer_of(request)


BackendDep = Annotated[LocalBackend, Depends(_backend)]
DatabaseDep = Annotated[Database, Depends(_database)]
ThresholdsDep = Annotated[Thresholds, Depends(_thresholds)]
ViewerDep = Annotated[Viewer, Depends(_viewer)]
