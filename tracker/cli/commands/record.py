"""ctrack record"""

from pathlib import Path
from typing import Annotated

import typer

from tracker.cli import options

app = typer.Typer()
Workload = Annotated[
    str | None, typer.Option("--workload", metavar="NAME", help="Default: the script's name.")
]
KeepCaches = Annotated[
    bool, typer.Option("--keep-caches", help="Use your own compile caches, and not empty ones.")
]
Output = Annotated[
    Path | None, typer.Option("--output", metavar="FILE", help="Also write the run document there.")
]


@app.command(context_settings={"allow_interspersed_args": False})
def record(
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", help="Such as: python train.py")],
    workload: Workload = None,
    keep_caches: KeepCaches = False,
    output: Output = None,
    track: options.Track = None,
    order: options.Order = None,
    environment: options.EnvironmentName = None,
    machine: options.MachineName = None,
    commit: options.CommitSha = None,
    commit_time: options.CommitTime = None,
    db: options.Db = None,
    server: options.Server = None,
) -> None:
    """Run an unmodified script, and store its compiles."""
    from functools import partial

    from tracker.cli.recording import record_command
    from tracker.measure.labels import read_labels
    from tracker.recording.recorder import Recording

    labels = partial(
        read_labels,
        track=track,
        order=order,
        environment=environment,
        machine=machine,
        commit=commit,
        commit_time=commit_time,
    )
    raise typer.Exit(record_command(Recording(command, workload, keep_caches, labels), output, db, server))
