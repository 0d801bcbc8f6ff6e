"""From a job's request to what is measured. Only the configuration can name a path or a command."""

import ast
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from tracker.config import DEFAULT_CONFIG, read_config
from tracker.errors import InputError
from tracker.measure.cases import Offer, check_names, sweep
from tracker.measure.environment import find_interpreter
from tracker.measure.git import repository_root
from tracker.measure.options import Options
from tracker.measure.workloads import Workload, built_in_workloads, find_workload, summarise
from tracker.worker.settings import Configuration, EnvironmentSettings, SweepSettings
from tracker.worker_listings import JobRequest, listed_workload


@dataclass(frozen=True)
class Sweep:
    """Files are looked for when they are needed, since `prepare` may be what makes them."""

    config: Configuration
    settings: SweepSettings

    @property
    def environment(self) -> EnvironmentSettings:
        return self.config.environments[self.settings.environment]

    @property
    def python(self) -> Path:
        return _interpreter(self.config, self.environment)

    @property
    def repository(self) -> Path | None:
        return _repository(self.config, self.environment)

    @property
    def workloads(self) -> dict[str, Workload]:
        return {name: _workload(self.config, name) for name in self.settings.workloads}


def resolve(config: Configuration, request: JobRequest) -> Sweep:
    """Raises InputError for whatever the configuration does not list."""
    schedule = config.schedule(request.schedule)
    if request.schedule and schedule is None:
        raise InputError(f"schedule: the worker's configuration has none named {request.schedule!r}")
    if request.environment not in (None, *config.environments):
        raise InputError(f"environment: the worker's configuration has none named {request.environment!r}")
    settings = schedule.model_dump(include=set(SweepSettings.model_fields)) if schedule else {}
    listed = [*settings.get("workloads", []), *config.workloads]
    workloads = [listed_workload(name, listed) for name in request.workloads]
    if None in workloads:
        unknown = request.workloads[workloads.index(None)]
        raise InputError(f"workloads: the worker's configuration does not list {unknown!r}")
    for name, values in request.params.items():
        # A workload may well take text for a path or a module.
        known = [value for s in config.schedules for grid in s.params for value in grid.get(name, [])]
        if texts := [value for value in values if isinstance(value, str) and value not in known]:
            raise InputError(f"params.{name}: no schedule of the worker has the text {texts[0]!r} for it")
    settings |= request.model_dump(include={"environment", "track", "samples"}, exclude_none=True)
    settings["workloads"] = workloads or settings["workloads"]
    settings["params"] = [grid | request.params for grid in settings.get("params", [{}])]
    return Sweep(config, SweepSettings.model_validate(settings))


def load_configuration(path: Path | None) -> Configuration:
    """Checks all that can be checked without torch."""
    path = path or DEFAULT_CONFIG
    config = read_config(path, Configuration)
    config._folder = path.absolute().parent
    for name, environment in config.environments.items():
        for key, find in (("python", _interpreter), ("repository", _repository)):
            with _blaming(path, f"environments.{name}.{key}"):
                environment.prepare or find(config, environment)
    for index, name in enumerate(config.worker.workloads):
        with _blaming(path, f"worker.workloads[{index}]"):
            _workload(config, name)
    for index, schedule in enumerate(config.schedules):
        with _blaming(path, f"schedules[{index}].backend"):
            Options(backend=schedule.backend)
        with _blaming(path, f"schedules[{index}].mode"):
            Options(backend=schedule.backend, mode=schedule.mode)
        with _blaming(path, f"schedules[{index}].workloads"):
            workloads = Sweep(config, schedule).workloads.values()
        offers = [offer for workload in workloads if (offer := _read_offer(workload))]
        with _blaming(path, f"schedules[{index}].params"):
            for grid in schedule.params if len(offers) == len(workloads) else ():
                check_names(grid, offers)
                for offer in offers:
                    sweep(offer, grid)
    return config


@contextmanager
def _blaming(path: Path, key: str) -> Iterator[None]:
    try:
        yield
    except (InputError, RuntimeError) as error:  # the latter is for a ~user who does not exist
        raise InputError(f"{path}: {key}: {error}") from None


def _workload(config: Configuration, name: str) -> Workload:
    return built_in_workloads().get(name) or find_workload(config.path(name))


def _interpreter(config: Configuration, environment: EnvironmentSettings) -> Path:
    python = environment.python
    is_path = python and ("/" in python or config.path(python).exists())
    return find_interpreter(config.path(python) if python and is_path else python)


def _repository(config: Configuration, environment: EnvironmentSettings) -> Path | None:
    if environment.repository is None:
        return None
    if (root := repository_root(folder := config.path(environment.repository))) is None:
        raise InputError(f"{folder} is no git checkout")
    return root.resolve()


def _read_offer(workload: Workload) -> Offer | None:
    """As far as the file says it plainly. A user's PARAMS may be computed, so it gives only names."""
    with suppress(SyntaxError, ValueError):
        for node in reversed(ast.parse(workload.path.read_bytes()).body):
            if isinstance(node, ast.FunctionDef) and node.name == "build":
                if node.args.kwarg or node.decorator_list:
                    return None
                names = [argument.arg for argument in [*node.args.args[1:], *node.args.kwonlyargs]]
                said = summarise(workload) if workload.built_in else {"grids": [{}], "defaults": {}}
                return Offer(workload.path.stem, said["grids"], said["defaults"], [], names, open=False)
    return None
