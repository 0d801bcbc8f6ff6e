"""What a comparison says: the answer of `compare`, `ab` and the API, and the input of every report."""

from typing import Any

from pydantic import BaseModel, Field

from tracker.analysis.findings import SourceLine
from tracker.display import ABSENT, format_change, format_value, metric_label
from tracker.document import CaseKey
from tracker.errors import TrackerError
from tracker.thresholds import Verdict


class Row(BaseModel):
    """One metric of one case."""

    workload: str
    params: dict[str, Any]
    case: CaseKey = Field(description="Workload, params as JSON, device, backend, mode and cache state")
    metric: str
    base: float | str | None = Field(description="A typical value, or a status; null if the base has none")
    head: float | str
    verdict: Verdict
    worsening: float | None = Field(None, description="Relative, positive for the worse; null from zero")
    threshold: float | None = Field(None, description="The relative change that counts; 0 is any")
    noise: float | None = Field(None, description="The relative change that noise could explain")
    note: str | None = None
    open: bool = Field(False, exclude=True)  # more pairs of samples could turn it

    @property
    def label(self) -> str:
        return metric_label(self.metric)

    @property
    def base_text(self) -> str:
        return self.base if isinstance(self.base, str) else format_value(self.metric, self.base)

    @property
    def head_text(self) -> str:
        return self.head if isinstance(self.head, str) else format_value(self.metric, self.head)

    @property
    def change_text(self) -> str:
        if isinstance(self.base, str) or isinstance(self.head, str):
            return ABSENT
        return format_change(self.base, self.head)

    @property
    def threshold_text(self) -> str:
        if self.threshold is None:
            return ABSENT
        text = f"{self.threshold * 100:.3g}%" if self.threshold else "any"
        if self.noise is not None and self.noise > self.threshold:
            text += f" (noise {self.noise:.0%})" if self.noise < 1 else " (noise over 100%)"
        return text


class Side(BaseModel):
    runs: list[str] = Field(description="Several when shards or reruns of one commit were pooled")
    track: str
    machine: str
    environment: str
    torch: str | None
    commit: str | None
    dirty: bool
    repository: str | None
    name: str | None = Field(None, description="Of `ab`: the ref or the interpreter that was given")

    @property
    def label(self) -> str:
        commit = self.commit and self.commit[:10] + " with local changes" * self.dirty
        parts = [self.name, commit] if self.name or commit else [f"run {self.runs[0]}"]
        return ", ".join(filter(None, [*parts, self.torch and f"torch {self.torch}"]))


class Growth(BaseModel):
    """A phase's seconds or a function's calls, summed over the cases that got worse."""

    name: str
    base: float
    head: float


class CallGrowth(Growth):
    base: int
    head: int


class Difference(BaseModel):
    name: str
    base: str | None
    head: str | None


class Comparison(BaseModel):
    verdict: Verdict
    accepted: bool = Field(False, description="The regression is an intended cost, and fails nothing")
    compared: int = Field(0, description="Cases that were judged. With none, the verdict is no pass")
    base: Side | None = Field(description="Null if there is no base")
    head: Side
    pairs: int | None = Field(None, description="Of `ab`: the most pairs of samples that a case took")
    rows: list[Row] = Field([], description="Worst first")
    only_base: list[CaseKey] = []
    only_head: list[CaseKey] = []
    notes: list[str] = Field([], description="What was not judged and why, and how the base was chosen")
    graph_breaks: list[SourceLine] = Field([], description="New in the head")
    recompiles: list[SourceLine] = Field([], description="New in the head")
    phases: list[Growth] = Field([], description="The one that grew most comes first")
    functions: list[CallGrowth] = Field([], description="Likeliest cause first")
    config: list[Difference] = []
    toolchain: list[Difference] = []

    def exit_status(self, allow_missing_base: bool = False) -> int:
        if self.verdict == "regression":
            return 0 if self.accepted else 1
        return 0 if self.compared or allow_missing_base else TrackerError.exit_status

    def accept(self) -> "Comparison":
        return self.model_copy(update={"accepted": self.verdict == "regression"})
