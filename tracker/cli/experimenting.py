"""From the options of `ab` and `bisect` to an experiment."""

import sys
from collections.abc import Sequence
from pathlib import Path

from tracker.display import one_line
from tracker.errors import InputError
from tracker.experiments.sides import Experiment, find_repository
from tracker.measure.cases import parse_params
from tracker.measure.environment import find_interpreter
from tracker.measure.options import Options
from tracker.measure.workloads import Workload, built_in_workloads, find_workload
from tracker.thresholds import load_thresholds


def set_up(
    name: str,
    params: Sequence[str] | None,
    options: Options,
    config: Path | None,
    pythons: Sequence[str | None],
    refs: Sequence[str | None],
    build: str | None = None,
    head_ref: str | None = None,
) -> Experiment:
    """Refuses whatever is misspelt before anything is measured. The workload may be only in `head_ref`."""
    axes, thresholds = parse_params(params or []), load_thresholds(config)
    if "" in (*pythons, *refs):
        # As when a CI variable is not set. Taking it for the current side would compare that with itself.
        raise InputError("a ref or an interpreter is empty")
    for python in pythons:
        find_interpreter(python)
    path = None if name in built_in_workloads() else Path(name).expanduser().resolve()
    repository = find_repository(path) if any(refs) else None
    shas = {ref: repository.sha(ref) for ref in refs if ref} if repository else {}
    if repository and path and head_ref and repository.file_at(shas[head_ref], path):
        workload = Workload(path)
    else:
        workload = find_workload(name)
    return Experiment(workload, axes, options, thresholds, repository, build, progress=_show)


def _show(line: str) -> None:
    print(one_line(line), file=sys.stderr, flush=True)
