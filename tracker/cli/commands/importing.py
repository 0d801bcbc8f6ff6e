"""ctrack import"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from tracker.cli import options
from tracker.errors import InputError

app = typer.Typer()


def _name(option: str, help: str, metavar: str = "NAME") -> typer.models.OptionInfo:
    return typer.Option(option, metavar=metavar, help=help)  # type: ignore[no-any-return]


@app.command("import")
def import_(
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", help="Files or directories; - is standard input.")
    ],
    workload: Annotated[str | None, _name("--workload", "Default: the file's or directory's name.")] = None,
    date: Annotated[
        str | None, _name("--date", "When it was measured, in ISO 8601. Default: what the log says.", "TIME")
    ] = None,
    torch: Annotated[str | None, _name("--torch", "Default: what the log says.", "VERSION")] = None,
    device: Annotated[str | None, _name("--device", "Default: unknown.")] = None,
    cache: Annotated[
        Literal["cold", "warm", "fresh", "unknown"] | None, typer.Option("--cache", help="Default: unknown.")
    ] = None,
    backend: Annotated[str | None, _name("--backend", "Default: inductor.")] = None,
    mode: Annotated[str | None, _name("--mode", "Default: default.")] = None,
    track: Annotated[
        str | None, _name("--track", "Default: pr-N or the branch that a CI job names, else main.")
    ] = None,
    order: options.Order = None,
    environment: options.EnvironmentName = None,
    machine: options.MachineName = None,
    commit: options.CommitSha = None,
    commit_time: options.CommitTime = None,
    json: options.Json = False,
    db: options.Db = None,
    server: options.Server = None,
) -> None:
    """Store logs, trace directories, CSV files or run documents."""
    from tracker.cli.importing import import_paths
    from tracker.importers.labels import Labels
    from tracker.listings import checked

    labels = checked(
        Labels,
        workload=workload,
        date=date,
        torch=torch,
        device=device,
        cache=cache,
        backend=backend,
        mode=mode,
        track=track,
        order=order,
        environment=environment,
        machine=machine,
        commit=commit,
        commit_time=commit_time,
    )
    if not import_paths(paths, labels, json, db, server):
        raise typer.Exit(InputError.exit_status)
