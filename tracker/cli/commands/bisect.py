from typing import Annotated

import typer

from tracker.cli import measuring, options
from tracker.errors import InputError, TrackerError
from tracker.measure.options import DEFAULT_SAMPLES, DEFAULT_TIMEOUT_S, Options

app = typer.Typer()


@app.command()
def bisect(
    workload: Annotated[str, typer.Argument(metavar="WORKLOAD", help="A built-in name or a file.")],
    good: Annotated[str | None, typer.Option(metavar="REF", help="A commit before the regression.")] = None,
    bad: Annotated[str | None, typer.Option(metavar="REF", help="A commit that has it.")] = None,
    build: Annotated[
        str | None, typer.Option(metavar="COMMAND", help="Run in each commit. One that fails is skipped.")
    ] = None,
    pythons: measuring.Pythons = None,
    params: measuring.Params = None,
    device: measuring.Device = "auto",
    backend: measuring.Backends = None,
    mode: measuring.Modes = None,
    cache: measuring.Cache = "cold",
    samples: measuring.Samples = DEFAULT_SAMPLES,
    timeout: measuring.Timeout = DEFAULT_TIMEOUT_S,
    no_count: measuring.NoCount = False,
    as_json: options.Json = False,
    config: options.Config = None,
) -> None:
    """Find the first bad commit between --good and --bad, or the first bad one of several --python.

    Give interpreters in order, from the good one to the bad one.
    """
    from tracker.cli.experimenting import set_up
    from tracker.display import one_line
    from tracker.experiments.bisect import bisect_commits, bisect_interpreters

    pythons = pythons or []
    of_commits = (good, bad, build) != (None, None, None)
    if (None in (good, bad) or len(pythons) > 1) if of_commits else len(pythons) < 2:
        raise InputError("give --good REF and --bad REF, or else two or more --python, the good one first")
    setup = measuring.joined(backend), measuring.joined(mode)
    how = Options(device, *setup, cache, samples, timeout, count=not no_count)
    experiment = set_up(workload, params, how, config, pythons, [good, bad], build)
    if good and bad:
        found = bisect_commits(experiment, good, bad, *pythons)
    else:
        found = bisect_interpreters(experiment, pythons)
    if as_json:
        typer.echo(found.model_dump_json())
    elif found.first_bad:
        typer.echo(one_line(f"First bad: {found.first_bad} {found.subject or ''}"))
        typer.echo(one_line(f"Between the two ends: {found.symptom}. Comparisons: {found.comparisons}."))
    if found.first_bad is None:
        names = "\n".join(found.candidates)
        raise TrackerError(
            f"the first bad one is among these, of which all but the last were skipped:\n{names}"
        )
