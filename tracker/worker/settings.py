"""The worker's sections of ctrack.toml."""

import hashlib
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Self
from zoneinfo import ZoneInfo

from croniter import CroniterError, croniter
from pydantic import (
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    field_validator,
    model_validator,
)

from tracker.document import Order
from tracker.errors import InputError
from tracker.fields import Name
from tracker.measure.options import DEFAULT_SAMPLES, DEFAULT_TIMEOUT_S, CacheState, Options, WarmUp
from tracker.thresholds import Thresholds
from tracker.worker.notifier import NotificationsSection
from tracker.worker_listings import WorkerName

DEFAULT_ENVIRONMENT = "default"


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


Seconds = Annotated[float, Field(gt=0, le=1e7)]
Grid = dict[Name, Annotated[list[JsonValue], BeforeValidator(_listed), Field(min_length=1)]]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class WorkerSettings(_Section):
    name: WorkerName | None = Field(
        None, description="Unique among workers. Default: the host's name and a hash of the state folder"
    )
    machine: Name | None = Field(None, description="Whose jobs it takes. Default: named after the hardware")
    state: str = Field("ctrack-worker", description="The folder for runs that wait to be sent")
    workloads: list[Name] = Field([], description="What jobs may name, besides the schedules' workloads")
    quiet_after: Seconds = Field(
        300, description="Seconds without a heartbeat after which it counts as quiet"
    )
    max_load: float | None = Field(
        None,
        ge=0,
        description="Cores that other processes may keep busy. Default: a quarter, and at least 0.5",
    )
    wait_for_idle: float = Field(
        60, ge=0, le=1e7, description="Seconds in all that a job waits for a busy GPU or CPU"
    )
    keep_jobs: int = Field(100, ge=1, description="Finished jobs that the queue keeps of this machine")
    max_outbox_mb: float = Field(1024, gt=0, description="With this much unsent, jobs fail until it is sent")


class EnvironmentSettings(_Section):
    python: str | None = Field(None, description="An interpreter with torch. Default: the worker's own")
    prepare: str | None = Field(None, description="A shell command that updates it before each sweep")
    prepare_timeout: Seconds = Field(4 * 3600, description="Seconds after which `prepare` has failed")
    repository: str | None = Field(
        None, description="A git checkout: runs get its commit, and a confirmed alert is bisected in it"
    )
    build: str | None = Field(None, description="A shell command that builds each commit of a bisection")


class SweepSettings(_Section):
    """What `ctrack run` takes as options."""

    workloads: list[Name] = Field(min_length=1, description="Built-in workloads by name, or files by path")
    params: Annotated[list[Grid], BeforeValidator(_listed), Field(min_length=1)] = Field(
        [{}], description="Axes that replace those of the default sweep: a grid, or a list of grids"
    )
    environment: Name = Field(DEFAULT_ENVIRONMENT, description="Default: the worker's own interpreter")
    track: Name | None = Field(
        None, description="Default: the branch of the workloads' repository, else main"
    )
    order: Order | None = Field(None, description="How a new track is ordered: time or version")
    machine: Name | None = Field(None, description="The machine that its runs name. Default: the worker's")
    device: str = Field("auto", description="auto, cpu, cuda or cuda:N")
    backend: Name | None = Field(None, description="One, or several with commas. Default: the workload's own")
    mode: Name | None = Field(None, description="One, or several with commas. Default: the workload's own")
    cache: CacheState = Field("cold", description="cold, warm or fresh")
    samples: int = Field(DEFAULT_SAMPLES, ge=1, description="Timed samples of each case")
    timeout: Seconds = Field(DEFAULT_TIMEOUT_S, description="Seconds that one sample may take")
    no_count: bool = Field(
        False,
        validation_alias=AliasChoices("no_count", "no-count"),
        description="Leave out the sample that counts Python calls",
    )
    warm_up: WarmUp | None = Field(
        None, description="When a cold sample warms up. Default: as suits the device"
    )

    @field_validator("device")
    @classmethod
    def _check_device(cls, device: str) -> str:
        try:
            return Options(device=device).device
        except InputError as error:
            raise ValueError(str(error).removeprefix("--device ")) from None

    @property
    def options(self) -> Options:
        shared = self.model_dump(
            include={"device", "backend", "mode", "cache", "samples", "timeout", "warm_up"}
        )
        return Options(**shared, count=not self.no_count)

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.model_dump_json(exclude_defaults=True).encode()).hexdigest()[:16]


class Schedule(SweepSettings):
    name: Name = Field(description="Unique in this file")
    cron: Name = Field(
        description="Minute, hour, day, month and weekday; a sixth field in front is the second"
    )
    timezone: Name = Field("UTC", description="That `cron` is read in, such as Europe/Berlin")
    overdue_after: Seconds = Field(
        12 * 3600, description="Seconds after its time by which it must be done, or it is overdue"
    )

    @field_validator("cron")
    @classmethod
    def _check_cron(cls, cron: str) -> str:
        try:
            croniter(cron, second_at_beginning=True).get_next()
        except (CroniterError, ValueError):
            raise ValueError(
                'not a cron expression that ever comes due; "0 3 * * *" is each day at 3'
            ) from None
        return cron

    @field_validator("timezone")
    @classmethod
    def _check_timezone(cls, name: str) -> str:
        try:
            return ZoneInfo(name).key
        except (KeyError, ValueError, OSError):
            raise ValueError("no such time zone; they are named like Europe/Berlin") from None

    def tick_after(self, time: datetime) -> datetime:
        return self._ticks(time).get_next(datetime)

    def tick_before(self, time: datetime) -> datetime:
        return self._ticks(time).get_prev(datetime)

    def _ticks(self, time: datetime) -> croniter:
        return croniter(self.cron, time.astimezone(ZoneInfo(self.timezone)), second_at_beginning=True)


class Configuration(NotificationsSection, Thresholds):
    worker: WorkerSettings = WorkerSettings()
    environments: dict[Name, EnvironmentSettings] = Field({}, max_length=50)
    schedules: list[Schedule] = Field([], max_length=50)
    _folder: Path = Path()

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        self.environments = {DEFAULT_ENVIRONMENT: EnvironmentSettings()} | self.environments
        for index, schedule in enumerate(self.schedules):
            if self.schedule(schedule.name) is not schedule:
                raise ValueError(f"schedules[{index}].name: two schedules are named {schedule.name!r}")
            if schedule.environment not in self.environments:
                known = ", ".join(self.environments)
                raise ValueError(f"schedules[{index}].environment: no such environment. There are: {known}")
        if not self.workloads:
            raise ValueError("schedules: there is nothing to measure: add [[schedules]], or worker.workloads")
        return self

    @property
    def workloads(self) -> list[str]:
        scheduled = [name for schedule in self.schedules for name in schedule.workloads]
        return list(dict.fromkeys([*scheduled, *self.worker.workloads]))

    @property
    def folder(self) -> Path:
        """That of the file, from which its relative paths start."""
        return self._folder

    def path(self, written: str) -> Path:
        return self._folder / Path(written).expanduser()

    def schedule(self, name: str | None) -> Schedule | None:
        return next((schedule for schedule in self.schedules if schedule.name == name), None)
