"""What a job has settled, in a form that outlives its process and holds no path."""

import zlib
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel

from tracker.document import Commit, Environment, Machine, Order, Result, Run, parse_run
from tracker.fields import Time
from tracker.worker_listings import Suspect


class PlannedCase(BaseModel):
    workload: str  # as the configuration writes it
    name: str
    params: dict[str, Any]
    defaults: dict[str, Any]
    source_hash: str
    backend: str | None
    mode: str | None


class Plan(BaseModel):
    stamp: str
    digest: str
    started_at: Time
    track: str
    order: Order | None
    machine: Machine
    environment: Environment
    commit: Commit | None
    cases: list[PlannedCase]
    confirms: str | None = None
    suspect: Suspect | None = None

    def run(self, run_id: str, results: Sequence[Result], configs: dict[str, str] | None = None) -> Run:
        labels = self.model_dump(include={"started_at", "track", "order", "machine", "environment", "commit"})
        return Run(id=run_id, results=list(results), configs=configs or {}, confirms=self.confirms, **labels)

    def pack(self, result: Result) -> bytes:
        """As a run, which keeps each config dump once."""
        return zlib.compress(self.run("part", [result]).to_json())

    def assemble(self, run_id: str, packed: Sequence[bytes]) -> Run:
        """The same document whenever it is made. Its results are in the order of the cases."""
        parts = [parse_run(zlib.decompress(part)) for part in packed]
        configs = {key: dump for part in parts for key, dump in part.configs.items()}
        return self.run(run_id, [part.results[0] for part in parts], configs)
