"""Records a command and stores its runs. Standard output is the script's alone."""

import os
from pathlib import Path

from tracker.backend import server_url
from tracker.cli.notices import run_summary, say
from tracker.delivery import deliver
from tracker.document import Result, Run
from tracker.errors import InputError, TrackerError
from tracker.listings import checked
from tracker.measure.lock import machine_lock
from tracker.recording.child import Child
from tracker.recording.recorder import Recording

_SIGNALLED = 128  # a shell adds the signal's number to this
_DATABASE_MODULES = ["tracker.local", "tracker.alerts", "alembic.command", "alembic.config"]
_NOTHING = (
    "no compile was recorded, so nothing is stored. Either nothing was compiled, or Python was started"
    " with -I, -E, -S or a PYTHONPATH that replaces the one it was given"
)


def record_command(recording: Recording, output: Path | None, db: str | None, server: str | None) -> int:
    """Returns the command's exit status, unless that is 0 and its run could not be stored."""
    if recording.workload is not None:
        checked(Result, workload=recording.workload)
    if output and (output.is_dir() or not os.access(output if output.exists() else output.parent, os.W_OK)):
        raise InputError(f"--output: cannot write {output}")
    storing = ["tracker.client"] if server_url(db, server) else _DATABASE_MODULES
    with machine_lock(), Child.guarded() as child:
        runs, ending = recording.take(child, meanwhile=storing)
        kept = [_write(runs, output)] if output and runs else []
        kept += [_store(run, db, server) for run in runs]
        if not runs:
            say(_NOTHING)
    status = ending.status if ending.status >= 0 else _SIGNALLED - ending.status
    return status or (0 if all(kept) else TrackerError.exit_status)


def _write(runs: list[Run], output: Path) -> bool:
    try:
        output.write_bytes(b"".join(run.to_json() + b"\n" for run in runs))
    except OSError as error:
        say(f"--output: cannot write {output}: {error.strerror}")
        return False
    return True


def _store(run: Run, db: str | None, server: str | None) -> bool:
    try:
        place = deliver(run, db, server)
    except TrackerError as error:
        for line in str(error).splitlines():
            say(line)
        return False
    say(f"stored run {run.id} in {place}: {run_summary(run)}")
    return True
