"""ctrack run and workloads"""

from typing import Annotated

import typer

from tracker.cli import measuring, options
from tracker.measure.options import DEFAULT_SAMPLES, DEFAULT_TIMEOUT_S, Options

app = typer.Typer()


@app.command()
def run(
    names: Annotated[
        list[str], typer.Argument(metavar="WORKLOAD...", help="Built-in workloads by name, or files by path.")
    ],
    params: measuring.Params = None,
    device: measuring.Device = "auto",
    backend: measuring.Backends = None,
    mode: measuring.Modes = None,
    cache: measuring.Cache = "cold",
    samples: measuring.Samples = DEFAULT_SAMPLES,
    timeout: measuring.Timeout = DEFAULT_TIMEOUT_S,
    no_count: measuring.NoCount = False,
    warm_up: measuring.WarmUpOrder = None,
    pythons: measuring.Pythons = None,
    track: options.Track = None,
    order: options.Order = None,
    environment: options.EnvironmentName = None,
    machine: options.MachineName = None,
    commit: options.CommitSha = None,
    commit_time: options.CommitTime = None,
    db: options.Db = None,
    server: options.Server = None,
    json: options.Json = False,
) -> None:
    """Measure workloads, and store a run for each environment."""
    from tracker.cli.running import RunCommand
    from tracker.measure.cases import parse_params
    from tracker.measure.labels import read_labels
    from tracker.measure.workloads import find_workload

    setup = measuring.joined(backend), measuring.joined(mode)
    how = Options(device, *setup, cache, samples, timeout, not no_count, warm_up)
    found, axes = [find_workload(name) for name in names], parse_params(params or [])
    labels = read_labels(
        [workload.path for workload in found if not workload.built_in],
        track=track,
        order=order,
        environment=environment,
        machine=machine,
        commit=commit,
        commit_time=commit_time,
    )
    raise typer.Exit(RunCommand(labels, db, server, json).run(pythons or [], found, axes, how))


@app.command()
def workloads() -> None:
    """List the built-in workloads, with their params."""
    from tracker.display import format_axes, format_params
    from tracker.measure.workloads import built_in_workloads, summarise

    for name, workload in built_in_workloads().items():
        summary = summarise(workload)
        print(f"{name}\n  {summary['purpose']}")
        for grid in filter(None, summary["grids"]):
            print(f"  sweep:    {format_axes(grid)}")
        if summary["defaults"]:
            print(f"  defaults: {format_params(summary['defaults'])}")
