"""Requests and answers about workers, their jobs, and what they do about alerts."""

import json
from collections.abc import Iterable
from datetime import datetime
from pathlib import PurePath
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, StrictBool, StringConstraints, model_validator

from tracker.document import CaseKey
from tracker.fields import Count, Name, Number, RunId, Time
from tracker.listings import Paging

LONGEST_TEXT = 1500
_LONGEST_REQUEST = 2000

# It stands in addresses and file names.
WorkerName = Annotated[str, StringConstraints(max_length=100, pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*$")]
Text = Annotated[str, StringConstraints(max_length=2 * LONGEST_TEXT, pattern=r"^[^\x00]*$")]
Value = StrictBool | Annotated[int, Field(strict=True, gt=-(2**63), lt=2**63)] | Number | Text
JobKind = Literal["sweep", "confirmation", "bisection"]
# stalled: its worker went quiet while it was running.
JobState = Literal["queued", "running", "stalled", "done", "failed", "cancelled"]
ACTIVE: tuple[JobState, ...] = ("queued", "running", "stalled")


class JobRequest(BaseModel):
    """A schedule as it stands, or with some settings replaced; or workloads, measured as by `ctrack run`."""

    model_config = ConfigDict(extra="forbid")

    machine: Name | None = Field(None, description="Needed if workers of several machines could do it")
    schedule: Name | None = Field(None, description="A schedule of the worker's configuration")
    workloads: list[Name] = Field([], max_length=50, description="Of those that the configuration lists")
    environment: Name | None = Field(None, description="One that the configuration lists")
    track: Name | None = None
    params: dict[Name, Annotated[list[Value], Field(min_length=1)]] = Field(
        {}, description="Each replaces one axis. Text must be a value that the configuration has for it"
    )
    samples: int | None = Field(None, ge=1, le=100)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not (self.schedule or self.workloads):
            raise ValueError("give a schedule or workloads")
        if len(json.dumps([self.workloads, self.params])) > _LONGEST_REQUEST:
            raise ValueError(f"workloads and params together must be under {_LONGEST_REQUEST} characters")
        return self

    @property
    def is_whole_schedule(self) -> bool:
        return self == JobRequest(machine=self.machine, schedule=self.schedule) if self.schedule else False


class JobSpec(BaseModel):
    """A request as it is queued."""

    kind: JobKind = "sweep"
    request: JobRequest
    origin: WorkerName = Field(description="A worker whose configuration has all that it names")
    digest: Name | None = Field(None, description="Of that worker's schedule, to know it on another")
    follows: RunId | None = Field(None, description="The run that led to this confirmation or bisection")


class Job(JobSpec):
    id: RunId
    state: JobState
    worker: WorkerName | None = Field(None, description="The last that took it")
    created_at: Time
    ended_at: Time | None = None
    cases_done: Count = 0
    case_count: Count = 0
    doing: Text | None = Field(None, description="What it is busy with, or how it ended")
    run: RunId | None = Field(None, description="Its run, once that is stored or waits in the outbox")
    error: Text | None = None
    controllable: bool = Field(True, description="False if it is in a queue that this server does not have")


class JobFilter(Paging):
    state: JobState | None = None
    machine: Name | None = None


class ScheduleReport(BaseModel):
    name: Name
    digest: Name
    cron: Name
    timezone: Name
    next_at: Time | None = Field(description="Null under --once")
    last_done_at: Time | None
    overdue_at: Time | None = Field(description="Unless a job of it is done by then")
    error: Text | None = Field(description="Of its latest job, if that failed")


class Heartbeat(BaseModel):
    name: WorkerName
    machine: Name
    # finished: it was started with --once, so nothing more is expected of it.
    state: Literal["running", "stopped", "finished"]
    quiet_after: float = Field(gt=0, le=1e7, description="Seconds without a heartbeat that are a fault")
    environments: list[Name]
    workloads: list[Name]
    schedules: list[ScheduleReport]
    jobs: list[Job] = Field(description="Those that are not over, and the latest others")
    confirming: list[RunId] = Field(description="Runs whose time regressions it may yet measure again")
    unsent: Count = Field(description="Runs that wait in its outbox")
    errors: list[Text]


class Worker(Heartbeat):
    last_seen: datetime
    quiet: bool
    overdue: list[str] = Field(description="The names of schedules")


class Suspect(BaseModel):
    """An alert that a worker could bisect."""

    alert: int
    case: CaseKey
    good: str
    bad: str


class Review(BaseModel):
    """What a stored run leaves to do."""

    confirm: list[CaseKey] = Field(description="Cases whose time seems to have regressed")
    bisect: list[Suspect]


class BisectionReport(BaseModel):
    first_bad_commit: Name | None
    bisection: Text = Field(description="The commit's subject, or why none was found")


class Notification(BaseModel):
    keys: list[Text] = Field(description="Of the alerts and faults that it tells of")
    title: str
    body: str
    path: str = Field(description="The page that has more")


class Settlement(BaseModel):
    keys: list[Text]
    sent: bool = Field(description="False has it offered again a little later")


def listed_workload(name: str, listed: Iterable[str]) -> str | None:
    """As the configuration writes it. A file may also go by its stem, as its results do."""
    entries = list(listed)
    return name if name in entries else next((e for e in entries if PurePath(e).stem == name), None)
