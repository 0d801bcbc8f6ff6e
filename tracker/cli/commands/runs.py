"""ctrack runs, delete and rename"""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from tracker.cli import options

if TYPE_CHECKING:
    from tracker.listings import RunSummary

app = typer.Typer()
_COLUMNS = ("Run", "Started (UTC)", "Track", "Machine", "Environment", "Commit", "Cases", "Workloads")
_WORKLOADS_SHOWN = 2


@app.command()
def runs(
    track: Annotated[str | None, typer.Option(metavar="NAME", help="Only this track, in its order.")] = None,
    machine: Annotated[str | None, typer.Option(metavar="NAME", help="Only this machine.")] = None,
    environment: Annotated[str | None, typer.Option(metavar="NAME", help="Only this environment.")] = None,
    commit: Annotated[
        str | None, typer.Option(metavar="SHA", help="Only this commit; its start will do.")
    ] = None,
    limit: Annotated[int, typer.Option(metavar="N", min=0, help="At most so many; 0 is all.")] = 50,
    json: options.Json = False,
    db: options.Db = None,
    server: options.Server = None,
) -> None:
    """List stored runs, newest first."""
    from itertools import islice

    from tracker.backend import all_runs, open_backend
    from tracker.listings import RunFilter, checked
    from tracker.reports.columns import print_columns

    wanted = checked(RunFilter, track=track, machine=machine, environment=environment)
    with open_backend(db, server) as backend:
        listed = (run for run in all_runs(backend, wanted) if (run.commit or "").startswith(commit or ""))
        found = list(islice(listed, limit or None))
        if json:
            for run in found:
                print(run.model_dump_json())
        elif found:
            print_columns(_COLUMNS, [_cells(run) for run in found])
        else:
            typer.echo(
                f"No {'such ' * any((track, machine, environment, commit))}runs in {backend.name}.", err=True
            )
        if next(listed, None):
            typer.echo(f"These are the newest {limit}; --limit 0 lists all.", err=True)


@app.command()
def delete(
    run_ids: Annotated[list[str], typer.Argument(metavar="RUN...", help="Ids, as `ctrack runs` lists them.")],
    db: options.Db = None,
    server: options.Server = None,
) -> None:
    """Remove runs, and their values from every series."""
    from tracker.backend import open_backend

    with open_backend(db, server) as backend:
        for run_id in run_ids:  # so that a mistyped id removes nothing
            backend.get_run(run_id, details=False)
        for run_id in dict.fromkeys(run_ids):
            backend.delete_run(run_id)
            print(f"Deleted {run_id}.")


@app.command()
def rename(
    kind: Annotated[Literal["workload", "machine"], typer.Argument(metavar="workload|machine")],
    old: Annotated[str, typer.Argument(metavar="OLD")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="If it is in use, the two histories merge.")],
    db: options.Db = None,
    server: options.Server = None,
) -> None:
    """Rename a workload or a machine, and keep its history."""
    from tracker.backend import open_backend
    from tracker.display import counted
    from tracker.listings import Renaming, checked

    renaming = checked(Renaming, kind=kind, old=old, new=new)
    with open_backend(db, server) as backend:
        count = backend.rename(renaming)
    print(f"Renamed the {kind} {old!r} to {new!r} in {counted(count, 'run')}.")


def _cells(run: "RunSummary") -> list[str]:
    more = len(run.workloads) - _WORKLOADS_SHOWN
    return [
        run.id,
        f"{run.started_at:%Y-%m-%d %H:%M}",
        run.track,
        run.machine,
        run.environment + (f" ({run.torch})" if run.torch and run.torch != run.environment else ""),
        (run.commit or "")[:10] + " dirty" * run.dirty,
        f"{run.case_count}" + f" ({run.failed_case_count} failed)" * bool(run.failed_case_count),
        ", ".join(run.workloads[:_WORKLOADS_SHOWN]) + f" and {more} more" * (more > 0),
    ]
