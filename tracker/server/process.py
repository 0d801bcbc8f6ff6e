"""Runs the server in this process."""

import gc
import os
import socket
from dataclasses import replace
from datetime import UTC, datetime

import uvicorn

from tracker.background import start_logging
from tracker.errors import TrackerError
from tracker.server.app import create_app
from tracker.server.pages.warming import warm
from tracker.server.settings import Settings
from tracker.store import tokens

_SHUTDOWN_WAIT_S = 20


def serve(settings: Settings) -> None:
    start_logging()
    with _listen(settings) as listener:
        settings = replace(settings, port=listener.getsockname()[1])
        app = create_app(settings)
        database = app.state.backend.database
        warm(database)
        print(f"Serving {database.name} at {replace(settings, url=None).address}")
        code = tokens.create_link(database, datetime.now(UTC))
        print(f"Sign in with this link, which works once: {settings.address}/sign-in?code={code}", flush=True)
        gc.freeze()  # or a request would now and then wait while all that was imported is searched for cycles
        config = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,  # it has each request's query; the envelope logs instead
            server_header=False,
            ws="none",
            timeout_graceful_shutdown=_SHUTDOWN_WAIT_S,
        )
        server = uvicorn.Server(config)
        server.run([listener])
    if not server.started:
        raise TrackerError("the server could not start")


def _listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
        raise TrackerError(
            f"cannot listen on {settings.host}, port {settings.port}: {cause}. See --host and --port."
        ) from None
    # Connections inherit it. Without it, an answer's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
