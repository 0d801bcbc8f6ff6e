"""Makes a sample of each process that compiled, and labels it with what really ran."""

import signal
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from tracker.compiles import compile_phases
from tracker.document import UNKNOWN, Cache, Result, Sample, Status, pool_results
from tracker.measure.events import Event, of_kind, read_events, sample_from_events
from tracker.measure.git import repository_root

_OUT_OF_MEMORY = ("OutOfMemoryError", "MemoryError")
_root_of = cache(repository_root)


@dataclass
class Process:
    events: list[Event]

    @cached_property
    def about(self) -> Event:
        return next(iter(of_kind(self.events, "process")), {})

    @property
    def script(self) -> Path | None:
        """None under python -c, or when the code came from standard input."""
        script = Path(self.about.get("script", ""))
        return script if script.is_file() else None

    @property
    def facts(self) -> dict[str, Any]:
        return next((event["facts"] for event in reversed(of_kind(self.events, "facts"))), {})

    @cached_property
    def first_compile(self) -> tuple[float, float]:
        """When it began and ended."""
        first = of_kind(self.events, "compile")[0]
        return first["time"] - sum(compile_phases(first["record"]).values()), first["time"]

    @property
    def filled_caches_at(self) -> float | None:
        return next((event["time"] for event in of_kind(self.events, "counts") if event["kernels"]), None)


@dataclass
class Ending:
    status: int  # negative for a signal
    stopped_by: signal.Signals | None

    @property
    def fault(self) -> str | None:
        """Even a script that exits 0 on Ctrl-C has compiled only a part."""
        if self.stopped_by:
            return f"the command was interrupted by {self.stopped_by.name}"
        if self.status < 0:
            return f"the command was killed by signal {-self.status} ({signal.strsignal(-self.status)})"
        return f"the command exited with status {self.status}" if self.status else None


def read_processes(folder: Path) -> list[Process]:
    """In the order of their ranks, or else of their first compiles."""
    processes = [Process(read_events(file)) for file in folder.glob("*.jsonl")]
    compiled = [process for process in processes if of_kind(process.events, "compile")]
    return sorted(compiled, key=lambda p: (str(p.about.get("rank")).zfill(9), p.first_compile))


def results_of(
    processes: list[Process], ending: Ending, owned: Path | None, workload: str | None, fallback: str
) -> list[Result]:
    """`owned` holds the caches that began empty. Processes with the same labels share a result."""
    results = []
    for process in processes:
        sample = _sample(process, ending)
        results.append(
            Result(
                workload=workload or _script_name(process.script) or fallback,
                cache=_cache_state(process, sample, processes, owned),
                source=process.script and process.script.name,
                samples=[sample],
                **_setup(process),
            )
        )
    return list(pool_results(results).values())


def _sample(process: Process, ending: Ending) -> Sample:
    """An exception's text is left out, since it may quote the arguments."""
    crash = next((event["type"] for event in of_kind(process.events, "crash")), None)
    message = "; ".join(filter(None, [crash and f"the process raised {crash}", ending.fault]))
    status: Status = "oom" if crash in _OUT_OF_MEMORY else "error" if message else "ok"
    folder = process.script.resolve().parent if process.script else Path.cwd()
    return sample_from_events(process.events, status, message, roots=[_root_of(folder) or folder, folder])


def _script_name(script: Path | None) -> str | None:
    if script is None:
        return None
    name = script.parent.name if script.stem == "__main__" else script.stem
    return "".join(filter(str.isprintable, name))[:200]


def _setup(process: Process) -> dict[str, Any]:
    graphs, setups = of_kind(process.events, "graph"), of_kind(process.events, "setup")
    # Without a setup it went round torch.compile, as through torch._dynamo.optimize.
    setups = [setup for setup in setups if setup["ran"]] or setups or graphs
    devices = {device for graph in graphs for device in graph["devices"]} - {"meta"}
    return {
        "device": _joined(devices - {"cpu"} or devices),  # graphs for a GPU hold CPU scalars too
        "backend": _joined(setup["backend"] for setup in setups),
        "mode": _joined(setup.get("mode", "default") for setup in setups),
    }


def _joined(names: Iterable[str | None]) -> str:
    return "+".join(sorted(set(filter(None, names))))[:200] or UNKNOWN


def _cache_state(process: Process, sample: Sample, everyone: list[Process], owned: Path | None) -> Cache:
    """Ranks that start together are all fresh, since that is what a new container pays."""
    reports = of_kind(process.events, "caches")
    folders = [folder for report in reports for folder in report["folders"]]
    in_owned = owned is not None and all(folder and Path(folder).is_relative_to(owned) for folder in folders)
    filled = [other.filled_caches_at for other in everyone if other is not process]
    followed_another = any(time is not None and time < process.first_compile[0] for time in filled)
    if process.about.get("forked_warm"):
        return "unknown"
    if in_owned and not followed_another:
        return "fresh"
    all_hits = sample.metrics["cache_hit_count"] and not any(report["missed"] for report in reports)
    return "warm" if all_hits else "unknown"
