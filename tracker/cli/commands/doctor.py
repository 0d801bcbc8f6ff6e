"""ctrack doctor"""

import sys

import typer

from tracker.cli import measuring, options
from tracker.errors import TrackerError

app = typer.Typer()


@app.command()
def doctor(
    pythons: measuring.Pythons = None,
    device: measuring.Device = "auto",
    db: options.Db = None,
    server: options.Server = None,
) -> None:
    """Check the set-up, with a real compile."""
    from itertools import chain

    from tracker.display import printable
    from tracker.measure.checks import check_environment, check_host

    failed = []
    environments = [check_environment(python, device) for python in pythons or [sys.executable]]
    for subject, verdict, detail in chain(check_host(db, server), *environments):
        lines = [printable(line) for line in detail.splitlines() if line.strip()]
        print(f"{verdict:<8}{subject:<14}" + f"\n{'':<22}".join(lines), flush=True)
        failed += [subject] * (verdict == "failed")
    if failed:
        raise TrackerError(f"not ready to measure: {', '.join(failed)}")
