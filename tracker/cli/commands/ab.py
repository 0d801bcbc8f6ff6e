from typing import Annotated

import typer

from tracker.cli import measuring, options, verdicts
from tracker.measure.options import DEFAULT_SAMPLES, DEFAULT_TIMEOUT_S, Options

app = typer.Typer()
Python = Annotated[str | None, typer.Option(metavar="PATH", help="Default: this interpreter.")]
Ref = Annotated[str | None, typer.Option(metavar="REF", help="Default: the working tree as it is.")]


@app.command()
def ab(
    workload: Annotated[str, typer.Argument(metavar="WORKLOAD", help="A built-in name or a file.")],
    base_python: Python = None,
    head_python: Python = None,
    base_ref: Ref = None,
    head_ref: Ref = None,
    params: measuring.Params = None,
    device: measuring.Device = "auto",
    backend: measuring.Backends = None,
    mode: measuring.Modes = None,
    cache: measuring.Cache = "cold",
    samples: measuring.Samples = DEFAULT_SAMPLES,
    timeout: measuring.Timeout = DEFAULT_TIMEOUT_S,
    no_count: measuring.NoCount = False,
    form: verdicts.Format = "text",
    accept: verdicts.Accept = False,
    allow_missing_base: verdicts.AllowMissingBase = False,
    as_json: options.Json = False,
    config: options.Config = None,
) -> None:
    """Measure two interpreters or two git refs in turn, and exit 1 on a regression.

    It takes --samples pairs, and up to 20 while the verdict is open. Both sides use the head's workload file.
    """
    from tracker.cli.experimenting import set_up
    from tracker.experiments.ab import run_ab
    from tracker.experiments.sides import Revision

    verdicts.check_format(form, as_json)
    setup = measuring.joined(backend), measuring.joined(mode)
    how = Options(device, *setup, cache, samples, timeout, count=not no_count)
    pythons, refs = [base_python, head_python], [base_ref, head_ref]
    experiment = set_up(workload, params, how, config, pythons, refs, head_ref=head_ref)
    comparison = run_ab(experiment, Revision(base_python, base_ref), Revision(head_python, head_ref))
    verdicts.conclude(comparison, form, as_json, accept, allow_missing_base)
