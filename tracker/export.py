"""Writes out everything that a backend holds, one run at a time."""

import csv
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, BinaryIO, TextIO, TypeVar

from tracker.backend import Backend, all_runs
from tracker.document import Run
from tracker.errors import NotFoundError
from tracker.listings import RunFilter

_RUN_COLUMNS = ("run", "started_at", "track", "machine", "environment", "torch", "commit", "commit_time")
_CASE_COLUMNS = ("workload", "params", "device", "backend", "mode", "cache")
_SAMPLE_COLUMNS = ("sample", "status", "under_load", "metric", "value")
_FORMULA_STARTS = ("=", "+", "-", "@")

Read = TypeVar("Read")


def write_jsonl(backend: Backend, output: BinaryIO) -> int:
    """Each run's document, oldest first, then each alert's triage. Returns how many runs."""
    count = 0
    for pieces in _each(backend, backend.get_document):
        output.writelines(pieces)
        output.write(b"\n")
        count += 1
    output.writelines(triage.model_dump_json().encode() + b"\n" for triage in backend.list_triage())
    return count


def write_csv(backend: Backend, output: TextIO) -> int:
    """A row for each value, and one for each sample that has none. Returns how many runs."""
    writer = csv.writer(output, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    output.write(",".join(_RUN_COLUMNS + _CASE_COLUMNS + _SAMPLE_COLUMNS) + "\n")
    count = 0
    for run in _each(backend, partial(backend.get_run, details=False)):
        writer.writerows(_rows(run))
        count += 1
    return count


def _each(backend: Backend, read: Callable[[str], Read]) -> Iterator[Read]:
    for summary in all_runs(backend, RunFilter(oldest_first=True)):
        with suppress(NotFoundError):  # deleted meanwhile
            yield read(summary.id)


def _rows(run: Run) -> Iterator[list[Any]]:
    commit = run.commit
    of_run = _texts(
        run.id,
        run.started_at.isoformat(),
        run.track,
        run.machine.name,
        run.environment.name,
        run.environment.torch,
        commit.sha if commit else None,
        commit.time.isoformat() if commit and commit.time else None,
    )
    for case, result in run.cases().items():
        of_case = of_run + _texts(*case)
        for number, sample in enumerate(result.samples, start=1):
            of_sample = [*of_case, number, sample.status, int(sample.under_load)]
            for metric, value in sample.metrics.items() or [("", "")]:
                yield [*of_sample, *_texts(metric), value]


def _texts(*cells: str | None) -> list[str]:
    """A spreadsheet runs a cell that looks like a formula, unless an apostrophe leads it."""
    return [
        f"'{cell}" if cell and cell.lstrip().startswith(_FORMULA_STARTS) else cell or "" for cell in cells
    ]
