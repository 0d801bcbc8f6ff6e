"""Sorts the compiles of logs and traces into one sample a process, in bounded memory."""

import hashlib
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import PurePosixPath
from typing import Any

from tracker.document import UNKNOWN, Result, Run, Sample
from tracker.errors import TooLargeError
from tracker.importers.labels import Labels, derived_run
from tracker.importers.prefixes import Origin

MAX_COMPILES = 500_000
MAX_PROCESSES = 20_000
# Half of a record's fields are None. Later records go without those, which means the same.
VERBATIM_COMPILES = 1_000
# About 20,000 records. Later ones count in the metrics, but are not kept one by one.
MAX_KEPT_BYTES = 40 * 2**20
_NUMBER_BYTES = 32
_LAST_EPOCH_SECOND = 2**37


@dataclass
class _Process:
    rank: int | None
    facts: dict[str, str]
    time: datetime | None
    compiles: list[dict[str, Any]] = field(default_factory=list)
    metrics: Counter[str] = field(default_factory=Counter)
    not_kept: int = 0
    digest: "hashlib._Hash" = field(default_factory=hashlib.sha256)

    def sample(self) -> Sample:
        sample = Sample(metrics=dict(self.metrics))
        sample.compiles = self.compiles  # each was checked as it came, and the constructor would copy them
        if self.not_kept:
            sample.message = f"the metrics also cover {self.not_kept:,} compiles that are not listed"
        return sample


class Processes:
    def __init__(self) -> None:
        self.compile_count = 0
        self._all: list[_Process] = []
        self._texts: dict[str, str] = {}
        self._kept_bytes = 0
        self.begin_file({})

    def begin_file(self, facts: dict[str, str]) -> None:
        """No process spans two files. `facts` are about the environment that wrote this one."""
        self._facts = facts
        self._known: dict[tuple[object, ...], _Process] = {}

    def add(self, record: dict[str, Any], text: bytes, origin: Origin, stream: str) -> None:
        """A process that wrote its records to two streams, a log and a trace, gives a sample for each."""
        self.compile_count += 1
        if self.compile_count > MAX_COMPILES:
            raise TooLargeError(f"it holds more than the limit of {MAX_COMPILES:,} compiles")
        if self.compile_count > VERBATIM_COMPILES:
            record = {name: value for name, value in record.items() if value is not None}
        metrics = Sample(compiles=[record]).metrics
        process = self._process(record, origin, stream)
        process.metrics.update(metrics)
        process.digest.update(text)
        process.time = process.time or _start_time(record) or origin.time
        if self._kept_bytes < MAX_KEPT_BYTES:
            process.compiles.append(self._shared(record))
        else:
            process.not_kept += 1

    def runs(self, labels: Labels, name: str | None, note: Callable[[str], None]) -> Iterator[Run]:
        """One for each torch that wrote them: a trace directory can outlive an upgrade."""
        if not_kept := sum(process.not_kept for process in self._all):
            note(
                f"the metrics cover all {self.compile_count:,} compiles; the last {not_kept:,} are not listed"
            )
        builds: dict[tuple[str | None, ...], list[_Process]] = {}
        for process in sorted(self._all, key=lambda process: process.rank or 0):
            builds.setdefault((process.facts.get("torch"), process.facts.get("python")), []).append(process)
        for (torch, _), processes in builds.items():
            if labels.torch and torch and labels.torch != torch:
                note(f"it says torch {torch!r}, and is labelled {labels.torch!r} as you asked")
            case = {"workload": name or _first_file(processes[0])} | labels.of_case()
            result = Result(**case, samples=[process.sample() for process in processes])
            content = b"".join(sorted(process.digest.digest() for process in processes))
            date = min((process.time for process in processes if process.time), default=None)
            yield derived_run(labels, [result], content, date, processes[0].facts)

    def _process(self, record: dict[str, Any], origin: Origin, stream: str) -> _Process:
        rank, writer = origin.rank, origin.pid or origin.thread
        process = self._known.get((stream, writer, rank))
        if process is None and writer is not None:
            # A process has a rank only while its process group is up.
            same_id = self._known.get((stream, writer))
            process = same_id if same_id and None in (rank, same_id.rank) else None
        if process is None and origin.thread and record.get("frame_key") != "1":
            # A new process counts its frames from 1, so this is another thread of a known one.
            process = self._known.get((stream, "latest", rank))
        if process is None:
            if len(self._all) == MAX_PROCESSES:
                raise TooLargeError(f"it holds more than the limit of {MAX_PROCESSES:,} processes")
            self._all.append(process := _Process(rank, self._facts | environment_of(record), None))
        if rank is not None:
            process.rank = rank
        for key in ((stream, writer, rank), (stream, writer), (stream, "latest", rank)):
            self._known[key] = process
        return process

    def _shared(self, value: Any) -> Any:
        """A copy that holds each distinct text once: config dumps, names and reasons all repeat."""
        if isinstance(value, str):
            if (known := self._texts.get(value)) is not None:
                return known
            self._texts[value] = value
        elif isinstance(value, dict):
            value = {self._shared(name): self._shared(item) for name, item in value.items()}
        elif isinstance(value, list):
            value = [self._shared(item) for item in value]
        else:
            self._kept_bytes += _NUMBER_BYTES if value and value is not True else 0
            return value
        self._kept_bytes += sys.getsizeof(value)
        return value


def environment_of(record: dict[str, Any]) -> dict[str, str]:
    fields = {"torch": "pytorch", "python": "python", "cuda": "cuda", "triton": "triton"}
    said = {name: record.get(f"{prefix}_version") for name, prefix in fields.items()}
    return {
        name: text.split()[0][:100] for name, text in said.items() if isinstance(text, str) and text.strip()
    }


def _start_time(record: dict[str, Any]) -> datetime | None:
    for name, per_second in (("start_time_us", 1e6), ("start_time", 1)):
        value = record.get(name)
        if isinstance(value, int | float) and 1e9 < value / per_second < _LAST_EPOCH_SECOND:
            return datetime.fromtimestamp(value / per_second, UTC)
    return None


def _first_file(process: _Process) -> str:
    names = (record.get("co_filename") for record in process.compiles)
    return next((PurePosixPath(name).stem for name in names if isinstance(name, str)), None) or UNKNOWN
