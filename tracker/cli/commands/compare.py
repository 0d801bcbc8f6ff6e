from contextlib import ExitStack
from typing import Annotated

import typer

from tracker.cli import options, verdicts
from tracker.errors import NotFoundError

app = typer.Typer()


@app.command()
def compare(
    base: Annotated[str, typer.Argument(metavar="BASE", help="A run id, a run document file or a track.")],
    head: Annotated[str, typer.Argument(metavar="HEAD", help="Likewise.")],
    form: verdicts.Format = "text",
    accept: verdicts.Accept = False,
    allow_missing_base: verdicts.AllowMissingBase = False,
    as_json: options.Json = False,
    config: options.Config = None,
    db: options.Db = None,
    server: options.Server = None,
) -> None:
    """Judge HEAD against BASE, and exit 1 on a regression.

    A track means its newest run. As BASE, it means its run at or before the merge base, on HEAD's machine.
    """
    from tracker.backend import open_backend
    from tracker.comparing import compare_named
    from tracker.experiments.repository import ancestry
    from tracker.thresholds import load_thresholds

    verdicts.check_format(form, as_json)
    thresholds = load_thresholds(config)
    after = verdicts.read_named(head)
    try:
        before = verdicts.read_named(base)
    except NotFoundError:
        if not allow_missing_base:
            raise
        before = None
    with ExitStack() as stack:
        stored = isinstance(before, str) or isinstance(after, str)
        backend = stack.enter_context(open_backend(db, server)) if stored else None
        comparison = compare_named(backend, before, after, thresholds, ancestry, allow_missing_base)
    verdicts.conclude(comparison, form, as_json, accept, allow_missing_base)
