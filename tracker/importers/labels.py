"""The options of an import, and the run that they make of what a file says."""

import hashlib
import uuid
from datetime import datetime
from typing import Any, Self

import orjson
from pydantic import BaseModel, ConfigDict, Field, model_validator

from tracker.document import UNKNOWN, Cache, Order, Result, Run
from tracker.errors import InputError
from tracker.fields import Name, Time


class Labels(BaseModel):
    """No fact about the measurement has a default that comes from the importing machine."""

    model_config = ConfigDict(extra="forbid")

    workload: Name | None = Field(None, description="Default: the file that holds the first compiled frame")
    date: Time | None = Field(None, description="When it was measured; needed if the log has no full date")
    torch: Name | None = Field(None, description="The torch version")
    device: Name | None = None
    cache: Cache | None = None
    backend: Name | None = None
    mode: Name | None = None
    track: Name | None = None
    order: Order | None = None
    environment: Name | None = None
    machine: Name | None = None
    commit: Name | None = None
    commit_time: Time | None = None

    _default_track: str = "main"

    def with_default_track(self, track: str) -> Self:
        """For logs and CSV files. A run document has a track of its own."""
        copy = self.model_copy()
        copy._default_track = track
        return copy

    @model_validator(mode="before")
    @classmethod
    def _take_hyphens(cls, given: Any) -> Any:
        """A query may spell an option as the command line does."""
        return {k.replace("-", "_"): v for k, v in given.items()} if isinstance(given, dict) else given

    @model_validator(mode="after")
    def _check_commit(self) -> Self:
        if self.commit_time and not self.commit:
            raise ValueError("commit_time: it needs a commit")
        return self

    def of_case(self) -> dict[str, Any]:
        return self.model_dump(include={"workload", "device", "cache", "backend", "mode"}, exclude_none=True)

    def applied_to(self, fields: dict[str, Any]) -> dict[str, Any]:
        """A run's fields, with the options given in place of its own."""

        def given(**options: Any) -> dict[str, Any]:
            return {name: value for name, value in options.items() if value is not None}

        fields = fields | given(started_at=self.date, track=self.track, order=self.order)
        for part, facts in (
            ("machine", given(name=self.machine)),
            ("environment", given(name=self.environment, torch=self.torch)),
            ("commit", given(sha=self.commit, time=self.commit_time)),
        ):
            if facts:
                fields[part] = dict(fields.get(part) or {}) | facts
        return fields


def derived_run(
    labels: Labels, results: list[Result], content: bytes, date: datetime | None, environment: dict[str, str]
) -> Run:
    """The id comes from the content and the labels, so that the same import is stored once."""
    if (date or labels.date) is None:
        raise InputError("date: it does not say when it was measured, year included, so give --date")
    said: dict[str, Any] = {"started_at": date, "machine": {"name": UNKNOWN}, "environment": environment}
    said["track"] = labels._default_track
    run = Run.model_validate(labels.applied_to(said) | {"id": "0", "results": results})
    place = (run.started_at, run.track, run.machine.name, run.environment.name, run.environment.torch)
    cases = [list(result.key) for result in results]
    digest = hashlib.sha256(
        content + orjson.dumps([place, labels.commit, labels.commit_time, cases])
    ).digest()
    run.id = str(uuid.UUID(bytes=digest[:16], version=5))
    return run
