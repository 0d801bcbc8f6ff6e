"""The run document: the one shape that crosses every boundary."""

import hashlib
import json
from collections.abc import Iterable
from typing import Annotated, Any, Literal, NamedTuple, Self, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    field_validator,
    model_validator,
)

from tracker.compiles import metrics_of
from tracker.errors import refusing_invalid
from tracker.fields import Count, Json, Name, Number, Param, RunId, Time, check_json
from tracker.metrics import METRICS, STATUS, metric_named, undisturbed

MAX_VALUES = 1_000_000
MAX_RESULTS = 200_000
MAX_CASE_KEY_BYTES = 1_500  # with the workload's name, it must fit in a PostgreSQL index entry
UNKNOWN = "unknown"
CONFIG_PREFIX = "sha256:"

# Ordered from best to worst.
Status = Literal["ok", "skipped", "mismatch", "timeout", "oom", "error"]
STATUSES: tuple[Status, ...] = get_args(Status)
FAILURES = STATUSES[STATUSES.index("mismatch") :]
Order = Literal["time", "version"]
Cache = Literal["cold", "warm", "fresh", "unknown"]


class _Model(BaseModel):
    # A misspelt field would otherwise lose its data without a word.
    model_config = ConfigDict(extra="forbid", serialize_by_alias=True)


class _Facts(_Model):
    """Takes further facts under names of the sender's choice."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[Name, Json] = Field(init=False)


class Machine(_Facts):
    name: Name
    cpu: str | None = None
    cores: Count | None = None
    memory_bytes: Count | None = None
    gpu: str | None = None
    driver: str | None = None
    os: str | None = None
    load: Number | None = Field(None, description="One-minute load average when the run began")


class Environment(_Facts):
    name: Name = "default"
    torch: Name | None = None
    torch_commit: Name | None = None
    python: Name | None = None
    cuda: str | None = None
    triton: str | None = None
    compiler: str | None = None
    vector_isa: str | None = None
    settings: dict[Name, str] = Field(
        default_factory=dict, description="Environment variables that change what is compiled"
    )
    configs: dict[Name, str] = Field(
        default_factory=dict, description="Config dumps by name, each as JSON text or a key of `configs`"
    )

    @property
    def python_minor(self) -> str | None:
        return ".".join(self.python.split(".")[:2]) if self.python else None


class Commit(_Facts):
    sha: Name
    time: Time | None = None
    dirty: bool = False
    subject: str | None = None
    repository: str | None = Field(None, description="The remote's URL, without credentials")


class Finding(_Model):
    """A graph break or a recompile, at the source line that caused it."""

    reason: str
    file: str | None = None
    line: Count | None = None
    function: str | None = None
    count: Count = 1


# Lists stop at their first fault: a body of a million bad items would otherwise build a million errors.
Findings = Annotated[list[Finding], Field(fail_fast=True)]


class Sample(_Model):
    status: Status = "ok"
    message: str | None = None
    metrics: dict[Name, Number] = Field(default_factory=dict, description="Default: derived from `compiles`")
    counted: bool = Field(False, description="Taken to count calls: no times, and no say in the status")
    load: Number | None = Field(None, description="Cores that other processes kept busy meanwhile")
    under_load: bool = False
    # DETAILS: too large to read for every page, so they are stored apart.
    compiles: list[Annotated[dict[str, Any], AfterValidator(check_json)]] = Field(
        default_factory=list, fail_fast=True
    )
    functions: dict[str, Count] | None = Field(None, description="Calls charged to each function")
    graph_breaks: Findings | None = None
    recompiles: Findings | None = None
    stack: str | None = Field(None, description="Where it hung or failed")

    @field_validator("metrics")
    @classmethod
    def _check_metrics(cls, metrics: dict[str, float]) -> dict[str, float]:
        if STATUS in metrics:
            raise ValueError(f"'{STATUS}' cannot name a metric")
        for name, value in metrics.items():
            if value < 0 and name in METRICS and not METRICS[name].signed:
                raise ValueError(f"{name} cannot be negative")
        return metrics

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.compiles:
            derived = check_json(metrics_of(self.compiles))
            self.metrics = self.metrics or ({} if self.counted else derived)
        if self.status != "ok":
            self.message = self.message or "no cause was given"
        elif not self.model_fields_set & {"metrics", "compiles"}:
            raise ValueError("a sample that is ok needs metrics or compiles")
        return self


DETAILS = ("compiles", "functions", "graph_breaks", "recompiles", "stack")


class CaseKey(NamedTuple):
    """What makes two results the same case. `params` is canonical JSON."""

    workload: str
    params: str
    device: str
    backend: str
    mode: str
    cache: str


canonical_params = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


class Result(_Model):
    workload: Name
    params: dict[Name, Param] = Field(default_factory=dict)
    defaults: dict[Name, Param] | None = Field(None, description="Params left at their defaults")
    device: Name = UNKNOWN
    backend: Name = "inductor"
    mode: Name = "default"
    cache: Cache = "unknown"
    source: str | None = Field(None, description="The workload's file, unless it is built in")
    source_hash: Name | None = None
    samples: list[Sample] = Field(default_factory=list, fail_fast=True)

    @property
    def key(self) -> CaseKey:
        device = self.device.partition(":")[0]
        return CaseKey(
            self.workload, canonical_params(self.params), device, self.backend, self.mode, self.cache
        )

    @property
    def all_params(self) -> dict[str, Any]:
        return {**(self.defaults or {}), **self.params}

    @property
    def status(self) -> Status:
        return worst_status(self.samples)

    @property
    def status_message(self) -> str | None:
        return next((s.message for s in self.samples if s.status == self.status and not s.counted), None)

    def values(self, metric: str) -> list[float]:
        return values_by_metric(self.samples, only=metric).get(metric, [])

    @model_validator(mode="after")
    def _check_key_size(self) -> Self:
        if len("".join(self.key).encode()) > MAX_CASE_KEY_BYTES:
            raise ValueError(f"workload and params together must be under {MAX_CASE_KEY_BYTES} bytes")
        return self


class Run(_Model):
    schema_version: Literal[1] = Field(1, alias="schema")
    id: RunId
    started_at: Time
    track: Name = "main"
    order: Order | None = Field(None, description="Default: the track's order, and time for a new track")
    machine: Machine
    environment: Environment = Field(default_factory=lambda: Environment())
    commit: Commit | None = None
    confirms: RunId | None = Field(None, description="The run whose point this rerun joins")
    results: list[Result] = Field(min_length=1, max_length=MAX_RESULTS, fail_fast=True)
    configs: dict[str, str] = Field(default_factory=dict, description="Each distinct config dump, by hash")

    @model_validator(mode="after")
    def _check_size_and_intern_configs(self) -> Self:
        samples = [sample for result in self.results for sample in result.samples]
        if sum(len(sample.metrics) for sample in samples) > MAX_VALUES:
            raise ValueError(f"results: a run holds at most {MAX_VALUES:,} values")
        for key, dump in self.configs.items():
            if key != config_key(dump):
                raise ValueError(f"configs: {key[:80]!r} is not the hash of its dump")
        keys = {dump: key for key, dump in self.configs.items()}
        slots = [(self.environment.configs, name) for name in self.environment.configs]
        slots += [(c, name) for s in samples for c in s.compiles for name in c if name.endswith("_config")]
        for holder, name in slots:
            dump = holder[name]
            if isinstance(dump, str) and dump.startswith("{"):
                holder[name] = keys.get(dump) or keys.setdefault(dump, config_key(dump))
        self.configs = {key: dump for dump, key in keys.items()}
        return self

    def cases(self) -> dict[CaseKey, Result]:
        """One result a case: results that repeat a case pool their samples."""
        return pool_results(self.results)

    def to_json(self) -> bytes:
        return self.__pydantic_serializer__.to_json(self, exclude_none=True)


def parse_run(text: bytes | str) -> Run:
    with refusing_invalid():
        return Run.model_validate_json(text)


def pool_results(results: Iterable[Result]) -> dict[CaseKey, Result]:
    cases: dict[CaseKey, Result] = {}
    for result in results:
        key = result.key
        if first := cases.get(key):
            result = first.model_copy(update={"samples": first.samples + result.samples})
        cases[key] = result
    return cases


def worst_status(samples: Iterable[Sample]) -> Status:
    statuses: list[Status] = [sample.status for sample in samples if not sample.counted]
    return max(statuses, key=STATUSES.index, default="ok")


def values_by_metric(samples: Iterable[Sample], only: str | None = None) -> dict[str, list[float]]:
    """The values to plot and judge. A sample that failed stopped partway, so it gives none,
    and one taken under load gives its exact counts, but otherwise only what no other sample has."""
    quiet: dict[str, list[float]] = {}
    loaded: dict[str, list[float]] = {}
    for sample in samples:
        if sample.status == "ok":
            metrics = undisturbed(sample.metrics)
            for name in metrics if only is None else metrics.keys() & {only}:
                values = loaded if sample.under_load and metric_named(name).kind != "count" else quiet
                values.setdefault(name, []).append(metrics[name])
    return loaded | quiet


def config_key(dump: str) -> str:
    return CONFIG_PREFIX + hashlib.sha256(dump.encode()).hexdigest()
