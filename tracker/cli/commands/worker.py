"""ctrack worker"""

import os
import sys
from typing import Annotated

import typer

from tracker.cli import options

app = typer.Typer()
Queue = Annotated[
    str | None,
    typer.Option(
        "--queue",
        metavar="URL",
        help="The jobs' database; PostgreSQL makes a fleet. Default: CTRACK_QUEUE, else sqlite:///ctrack-queue.db.",
    ),
]


@app.command()
def worker(
    config: options.Config = None,
    once: Annotated[
        bool, typer.Option("--once", help="Run every schedule now, finish what is pending, and exit.")
    ] = False,
    queue: Queue = None,
    db: options.Db = None,
    server: options.Server = None,
) -> None:
    """Measure on the schedules of ctrack.toml, and do the jobs of this machine."""
    from tracker.worker.process import run_worker

    status = run_worker(config, db, server, queue, once)
    # A job's thread that waits for the machine's lock cannot be interrupted, and Python would wait for it.
    sys.stderr.flush()
    os._exit(status)
