"""ctrack export"""

import sys
from typing import Annotated, Literal

import typer

from tracker.cli import options

app = typer.Typer()
Format = Annotated[
    Literal["jsonl", "csv"],
    typer.Option("--format", help="jsonl is whole, and import restores it. csv has a row for each value."),
]


@app.command()
def export(format: Format = "jsonl", db: options.Db = None, server: options.Server = None) -> None:
    """Print every run, then the alerts' triage."""
    from tracker.backend import open_backend
    from tracker.display import counted
    from tracker.export import write_csv, write_jsonl

    with open_backend(db, server) as backend:
        if format == "csv":
            with open(sys.stdout.fileno(), "w", encoding="utf-8", newline="", closefd=False) as output:
                count = write_csv(backend, output)
        else:
            count = write_jsonl(backend, sys.stdout.buffer)
            sys.stdout.flush()
        print(f"Exported {counted(count, 'run')} from {backend.name}.", file=sys.stderr)
