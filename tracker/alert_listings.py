"""Requests and answers about alerts and changes."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from tracker.document import CaseKey, Result
from tracker.fields import Name
from tracker.listings import Paging
from tracker.thresholds import Verdict
from tracker.triage import Link, Note, TriageState

Severity = Literal["regression", "warning"]
# closed: its machine was retired. withdrawn: re-analysis no longer finds it.
State = Literal["open", "acknowledged", "expected", "fixed", "closed", "withdrawn"]


class Place(BaseModel):
    """A run, and what it measured. Once the run is deleted, only its id is left."""

    run: str
    commit: str | None = None
    torch: str | None = None
    time: datetime | None = Field(None, description="Of the commit, else of the start")


class Change(BaseModel):
    series_id: int
    workload: str
    params: dict[str, Any]
    device: str
    backend: str
    mode: str
    cache: str
    metric: str = Field(description="For `status`, a value is 0 ok, 2 mismatch, 3 timeout, 4 oom or 5 error")
    run: str = Field(description="The first point after the change")
    before: float = Field(description="The budget, for a series that was past it from its first point")
    after: float
    current: float = Field(description="The series' level now")
    verdict: Verdict = Field(description="inconclusive: it fell while compiles failed or were lost")
    gradual: bool = Field(description="It crept past the threshold, so no one run is to blame")
    budget: float | None = Field(description="The budget that it passed, if it did")
    still_worse: bool
    fixed_run: str | None = Field(description="Where it had given back 90% of the rise")
    alert_id: int | None

    @property
    def case(self) -> CaseKey:
        return Result(**self.model_dump(include=set(CaseKey._fields))).key


class Alert(BaseModel):
    id: int
    run: str = Field(description="The first bad run")
    severity: Severity
    state: State
    note: str | None
    link: str | None
    track: str
    machine: str
    environment: str | None = Field(description="Null on a track ordered by version")
    first_bad: Place
    last_good: Place | None = Field(description="Null if it was past a budget from its first point")
    fixed_at: Place | None
    still_worse: bool = Field(description="Whether any of its changes is, whatever the state")
    confirmed_by: str | None = Field(None, description="The run that measured it again")
    first_bad_commit: str | None = Field(None, description="Found by a worker's bisection")
    bisection: str | None = Field(None, description="That commit's subject, or why none was found")
    change_count: int
    changes: list[Change] = Field(description="Worst first")


class AlertFilter(Paging):
    state: list[State] = Field([], max_length=10, description="Repeats. Default: all but `withdrawn`")
    severity: Severity | None = None
    track: Name | None = None
    machine: Name | None = None
    environment: Name | None = None
    workload: Name | None = None
    run: Name | None = Field(None, description="Those that begin at this run's point")
    since: datetime | None = Field(None, description="By the time of the first bad run")
    until: datetime | None = None
    still_worse: bool | None = None
    order: Literal["newest", "worst"] = "newest"


class AlertPatch(BaseModel):
    """A field left out keeps its value; null or empty text clears a note or a link."""

    model_config = ConfigDict(extra="forbid")

    state: TriageState | None = None
    note: Note | None = None
    link: Link | None = None
