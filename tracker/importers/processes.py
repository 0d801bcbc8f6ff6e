"""Sorts the compiles of logs and traces into one sample a process, in bounded memory."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import PurePosixPath
from typing import Any, cast

import orjson
from pydantic import TypeAdapter

from tracker.compiles import metrics_of
from tracker.document import UNKNOWN, Result, Run, Sample, config_key
from tracker.errors import TooLargeError
from tracker.fields import Json
from tracker.importers.labels import Labels, derived_run
from tracker.importers.packing import PackedCompiles, PackedRun
from tracker.importers.prefixes import Origin

MAX_COMPILES = 500_000
MAX_PROCESSES = 20_000
# Half of a record's fields are None. Later records go without those, which means the same.
VERBATIM_COMPILES = 1_000
# As JSON, and well within what a server takes. Later records count in the metrics, but are not listed.
MAX_KEPT_BYTES = 64 * 2**20
_LAST_EPOCH_SECOND = 2**37
_JSON: TypeAdapter[Any] = TypeAdapter(Json)


@dataclass
class _Process:
    rank: int | None
    facts: dict[str, str]
    time: datetime | None
    compiles: PackedCompiles = field(default_factory=PackedCompiles)
    configs: dict[str, str] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    not_kept: int = 0
    digest: "hashlib._Hash" = field(default_factory=hashlib.sha256)

    def sample(self) -> Sample:
        sample = Sample(metrics=self.metrics)
        if self.not_kept:
            sample.message = f"the metrics also cover {self.not_kept:,} compiles that are not listed"
        return sample


class Processes:
    def __init__(self) -> None:
        self.compile_count = 0
        self._all: list[_Process] = []
        self._dumps: dict[str, str] = {}
        self._latest_dumps: dict[str, tuple[str, str]] = {}
        self._kept_bytes = 0
        self.begin_file({})

    def begin_file(self, facts: dict[str, str]) -> None:
        """No process spans two files. `facts` are about the environment that wrote this one."""
        self._facts = facts
        self._known: dict[tuple[object, ...], _Process] = {}

    def add(self, record: dict[str, Any], origin: Origin, stream: str) -> None:
        """A process that wrote its records to two streams, a log and a trace, gives a sample for each."""
        self.compile_count += 1
        if self.compile_count > MAX_COMPILES:
            raise TooLargeError(f"it holds more than the limit of {MAX_COMPILES:,} compiles")
        if self.compile_count > VERBATIM_COMPILES:
            record = {name: value for name, value in record.items() if value is not None}
        _check_storable(record)
        process = self._process(record, origin, stream)
        totals = process.metrics
        for name, value in metrics_of([record]).items():
            totals[name] = totals.get(name, 0) + value
        process.time = process.time or _start_time(record) or origin.time
        if has_room := self._kept_bytes < MAX_KEPT_BYTES:
            self._intern_configs(record, process)
        process.digest.update(text := orjson.dumps(record))
        if has_room:
            process.compiles.append(text)
            self._kept_bytes += len(text)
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
            run = derived_run(labels, [result], content, date, processes[0].facts)
            # Added after validation, which would unpack them all. Each was checked as it came.
            packed = self.compile_count > VERBATIM_COMPILES
            for sample, process in zip(run.results[0].samples, processes, strict=True):
                sample.compiles = cast(Any, process.compiles) if packed else list(process.compiles)
                run.configs |= process.configs
            yield PackedRun.model_construct(**dict(run)) if packed else run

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
            self._all.append(process := _Process(rank, self._facts | _environment_of(record), None))
        if rank is not None:
            process.rank = rank
        for key in ((stream, writer, rank), (stream, writer), (stream, "latest", rank)):
            self._known[key] = process
        return process

    def _intern_configs(self, record: dict[str, Any], process: _Process) -> None:
        """Config dumps are nearly all of a record, so each distinct one is held once, as a run holds it."""
        for name in _config_fields(tuple(record)):
            if isinstance(dump := record[name], str) and dump.startswith("{"):
                # Comparing with the one before is far cheaper than hashing, and they seldom differ.
                key, latest = self._latest_dumps.get(name, ("", ""))
                if dump != latest:
                    key = config_key(dump)
                    self._kept_bytes += 0 if key in self._dumps else len(dump)
                    self._latest_dumps[name] = (key, self._dumps.setdefault(key, dump))
                record[name], process.configs[key] = key, self._dumps[key]


@lru_cache(maxsize=16)
def _config_fields(names: tuple[str, ...]) -> list[str]:
    return [name for name in names if name.endswith("_config")]


def _check_storable(record: dict[str, Any]) -> None:
    """As a run does, but sparing it text and ordinary numbers, which is most of its work."""
    doubtful = {
        name: value
        for name, value in record.items()
        if value and type(value) is not str and not (type(value) in (int, float, bool) and 0 < value < 2**62)
    }
    _JSON.validate_python(doubtful)


def _environment_of(record: dict[str, Any]) -> dict[str, str]:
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
