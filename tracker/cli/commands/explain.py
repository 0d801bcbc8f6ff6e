from typing import Annotated

import typer

from tracker.cli import options
from tracker.errors import InputError

app = typer.Typer()


@app.command()
def explain(
    run: Annotated[str, typer.Argument(metavar="RUN", help="A run id, a run document file or a track.")],
    at: Annotated[
        list[str] | None,
        typer.Option(
            "--at", metavar="NAME=SIZE", help="Estimate at this size. Default: one step past the sweep."
        ),
    ] = None,
    as_json: options.Json = False,
    db: options.Db = None,
    server: options.Server = None,
) -> None:
    """Show how each phase and function grows, and what recompiles or breaks the graph."""
    from tracker.analysis import explanation
    from tracker.backend import open_backend
    from tracker.cli.verdicts import read_named
    from tracker.comparing import whole_run
    from tracker.reports.explanation import render_explanation

    sizes = dict(map(_size, at or []))
    document = read_named(run)
    if isinstance(document, str):
        with open_backend(db, server) as backend:
            document = whole_run(backend, document)
    answer = explanation.explain(document, sizes)
    swept = {fit.param for fit in answer.scaling}
    if unknown := sorted(sizes.keys() - swept):
        raise InputError(
            f"--at: the run does not sweep {unknown[0]!r}. It sweeps: {', '.join(sorted(swept)) or 'nothing'}"
        )
    typer.echo(answer.model_dump_json() if as_json else render_explanation(answer), nl=as_json)


def _size(option: str) -> tuple[str, float]:
    name, _, text = option.partition("=")
    try:
        if 0 < float(text) < float("inf"):
            return name.strip(), float(text)
    except ValueError:
        pass
    raise InputError(f"--at takes a param and a size above zero, as in T=1024, not {option!r}")
