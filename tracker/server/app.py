"""Puts the server together. A module in `api` or `pages` that has a `router` is found by itself."""

import importlib
import pkgutil
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, closing
from importlib.metadata import version
from types import ModuleType
from typing import Any

from fastapi import APIRouter, FastAPI
from starlette.middleware import Middleware
from starlette.middleware.gzip import GZipMiddleware

from tracker.alerts import analyst
from tracker.config import read_config
from tracker.local import LocalBackend
from tracker.server import api, api_docs, pages, sign_in, static
from tracker.server.bodies import SmallBodies
from tracker.server.envelope import Envelope
from tracker.server.guard import Guard
from tracker.server.intake import Intake
from tracker.server.problems import API_PREFIX, Problem, answer_errors
from tracker.server.settings import Settings
from tracker.thresholds import load_thresholds
from tracker.worker.fleet import Fleet
from tracker.worker.location import locate_queue
from tracker.worker.notifier import NotificationsSection, Notifier


def create_app(settings: Settings) -> FastAPI:
    """Opens the database, which the end of the app's lifespan closes."""
    app = FastAPI(
        title="ctrack",
        version=version("compile-tracker"),
        summary="Tells whether torch.compile got slower, since when, and why.",
        generate_unique_id_function=lambda route: route.name,
        docs_url=None,
        redoc_url=None,
        openapi_url=None,
        redirect_slashes=False,  # behind a proxy, the redirect would name the wrong host
        separate_input_output_schemas=False,
        lifespan=_lifespan,
        middleware=[
            Middleware(Envelope),
            Middleware(GZipMiddleware, minimum_size=4096, compresslevel=1),
            Middleware(Guard),
            Middleware(SmallBodies),
        ],
    )
    answer_errors(app)
    refusals: dict[int | str, Any] = {"4XX": {"model": Problem, "description": "Refused"}}
    for router in _routers(api):
        app.include_router(router, prefix=API_PREFIX, responses=refusals)
    for router in (api_docs.router, sign_in.router, static.router, *_routers(pages)):
        app.include_router(router, include_in_schema=False)
    app.add_api_route("/healthz", _healthz, methods=["GET", "HEAD"], include_in_schema=False)
    app.state.settings = settings
    app.state.thresholds = load_thresholds(settings.config)
    notifier = Notifier(read_config(settings.config, NotificationsSection).notifications)
    queue = locate_queue(settings.queue, settings.db)
    app.state.backend = LocalBackend(settings.db)
    app.state.fleet = Fleet(app.state.backend.database, queue, notifier, settings.address)
    app.state.intake = Intake(app.state.backend, settings.db)
    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    with (
        closing(app.state.backend.database) as database,
        analyst(database, app.state.thresholds),
        app.state.fleet.watched(),
    ):
        yield


def _routers(package: ModuleType) -> Iterator[APIRouter]:
    for found in pkgutil.iter_modules(package.__path__):
        module = importlib.import_module(f"{package.__name__}.{found.name}")
        if hasattr(module, "router"):
            yield module.router


async def _healthz() -> dict[str, str]:
    return {"status": "ok"}
