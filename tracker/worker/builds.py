"""Updates an environment, and tells whether it is still the build that a sweep began with."""

import hashlib
import os
import subprocess
import tempfile
from contextlib import suppress

from tracker.errors import InputError, TrackerError
from tracker.measure.environment import activation, process_environment
from tracker.measure.git import read_commit, repository_root
from tracker.measure.scratch import MARK, scratch_folder
from tracker.worker.sweeps import Sweep

_LAST_OUTPUT_BYTES = 1000
# version.py has torch's version and commit. Reading it takes a fraction of what importing torch does.
_READ_BUILD = """
import importlib.util, os, sys
sys.path[:] = filter(None, sys.path)
with open(os.path.join(os.path.dirname(importlib.util.find_spec("torch").origin), "version.py")) as file:
    print(sys.version, file.read())
"""


def prepare(sweep: Sweep) -> None:
    """In the configuration's folder, with the environment's interpreter first on PATH if it exists yet."""
    command, timeout = sweep.environment.prepare, sweep.environment.prepare_timeout
    if command is None:
        return
    variables = process_environment(None)
    with suppress(InputError):
        variables |= activation(sweep.python)
    with scratch_folder() as scratch, tempfile.TemporaryFile() as output:
        try:
            status = subprocess.call(
                command,
                shell=True,
                cwd=sweep.config.folder,
                env=variables | {MARK: str(scratch)},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                timeout=timeout,
                start_new_session=True,  # Ctrl-C is for the worker to handle
            )
            if status == 0:
                return
            fault = f"exited with status {status}"
        except subprocess.TimeoutExpired:
            fault = f"did not end within {timeout:g} s"
        # From the start of a line, since half of a URL would keep its password.
        start = output.seek(max(0, output.seek(0, os.SEEK_END) - _LAST_OUTPUT_BYTES))
        lines = output.read().decode(errors="replace").splitlines()[bool(start) :]
    name = sweep.settings.environment
    raise TrackerError(
        "\n".join([f"prepare of the environment {name} {fault}, so nothing was measured.", *lines])
    )


def build_stamp(sweep: Sweep) -> str:
    """Differs if torch, Python, a workload or the commit does. It is equal on two workers that are alike."""
    variables = process_environment(None) | activation(sweep.python)
    # If this fails, so does the probe, which says why.
    torch = subprocess.run([sweep.python, "-c", _READ_BUILD], env=variables, capture_output=True).stdout
    workloads = sweep.workloads.values()
    files = [workload.path for workload in workloads if not workload.built_in]
    roots = [sweep.repository] if sweep.repository else [repository_root(file.parent) for file in files]
    commits = [commit.sha for root in roots if root and (commit := read_commit(root))]
    parts = [torch, commits, [workload.source_hash() for workload in workloads]]
    return hashlib.sha256(repr(parts).encode()).hexdigest()
