"""ctrack serve"""

from typing import Annotated

import typer

from tracker.cli import options
from tracker.cli.commands.worker import Queue

app = typer.Typer()


@app.command()
def serve(
    host: Annotated[str, typer.Option("--host", metavar="H", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[
        int, typer.Option("--port", metavar="N", min=0, max=65535, help="0 takes a free one.")
    ] = 8000,
    public_read: Annotated[
        bool, typer.Option("--public-read", help="Let anyone read. Writing still needs a token.")
    ] = False,
    url: Annotated[
        str | None,
        typer.Option(
            "--url", metavar="URL", help="Behind a proxy: the public address, with any path prefix."
        ),
    ] = None,
    db: options.Db = None,
    queue: Queue = None,
    config: options.Config = None,
) -> None:
    """Serve the dashboard and the API."""
    from tracker.backend import database_url
    from tracker.server import process
    from tracker.server.settings import Settings

    process.serve(Settings(database_url(db), host, port, public_read, url, config, queue))
