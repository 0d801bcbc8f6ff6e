"""Runs on their way to the database. Each is on disk until it is known to be stored."""

import gzip
import os
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from tracker.document import Run, parse_run
from tracker.worker.plans import Plan
from tracker.worker_listings import JobSpec

_RUN, _ORIGIN = ".json.gz", ".origin"


class Parcel(BaseModel):
    """Beside each run: what it takes to measure its cases again."""

    spec: JobSpec
    plan: Plan


class Outbox:
    def __init__(self, state: Path) -> None:
        self._folder, self.refused = state / "outbox", state / "refused"
        self._folder.mkdir(parents=True, exist_ok=True)

    def put(self, run: Run, parcel: Parcel) -> None:
        self._write(run.id + _ORIGIN, parcel.model_dump_json().encode())
        self._write(run.id + _RUN, gzip.compress(run.to_json()))

    def waiting(self) -> list[str]:
        """Run ids, oldest first."""
        return [
            path.name.removesuffix(_RUN)
            for path, _ in sorted(_files(self._folder), key=lambda f: f[1].st_mtime)
        ]

    def read(self, run_id: str) -> tuple[Run, Parcel]:
        run = parse_run(gzip.decompress((self._folder / (run_id + _RUN)).read_bytes()))
        return run, Parcel.model_validate_json((self._folder / (run_id + _ORIGIN)).read_bytes())

    def remove(self, run_id: str) -> None:
        for suffix in (_RUN, _ORIGIN):
            (self._folder / (run_id + suffix)).unlink(missing_ok=True)

    def set_aside(self, run_id: str) -> None:
        """For a run that will never be taken as it is. `ctrack import` reads it from there."""
        self.refused.mkdir(exist_ok=True)
        with suppress(FileNotFoundError):
            (self._folder / (run_id + _RUN)).replace(self.refused / (run_id + _RUN))
        self.remove(run_id)

    def refused_count(self) -> int:
        return len(_files(self.refused))

    def megabytes(self) -> float:
        return sum(stat.st_size for _, stat in _files(self._folder) + _files(self.refused)) / 1e6

    def _write(self, name: str, content: bytes) -> None:
        """Whole or not at all, even if the power fails."""
        partial = self._folder / f"{name}.partial"
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(self._folder / name)
        folder = os.open(self._folder, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _files(folder: Path) -> list[tuple[Path, os.stat_result]]:
    found = []
    for path in folder.glob(f"*{_RUN}"):
        with suppress(FileNotFoundError):  # sent meanwhile
            found.append((path, path.stat()))
    return found
