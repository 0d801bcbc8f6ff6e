"""What `ctrack doctor` looks at."""

import shutil
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from tracker.backend import open_backend
from tracker.config import DEFAULT_CONFIG
from tracker.errors import TrackerError
from tracker.listings import RunFilter
from tracker.measure.environment import overridden_settings
from tracker.measure.machine import describe_machine
from tracker.measure.options import Options
from tracker.measure.probe import DeviceError, Probe
from tracker.measure.workloads import find_workload
from tracker.thresholds import load_thresholds


class Check(NamedTuple):
    subject: str
    verdict: Literal["ok", "note", "failed"]
    detail: str


def check_host(db: str | None, server: str | None) -> Iterator[Check]:
    def storage() -> str:
        with open_backend(db, server) as backend:
            backend.list_runs(RunFilter(limit=1))
            return backend.name

    def thresholds() -> str:
        load_thresholds()
        return str(DEFAULT_CONFIG) if DEFAULT_CONFIG.exists() else "the defaults"

    yield _attempt("Storage", storage)
    yield _attempt("Thresholds", thresholds)
    git = shutil.which("git")
    yield Check("git", "ok", git) if git else Check("git", "note", "not found, so runs get no commit")
    machine = describe_machine()
    busy = (machine.load or 0) > (machine.cores or 1) / 2
    load = f"load {machine.load}" + ", which will make times vary" * busy
    yield Check("Machine", "note" if busy else "ok", f"{machine.name}, {load}")
    if overridden := overridden_settings():
        yield Check("Caches", "note", f"samples get caches of their own, without {', '.join(overridden)}")


def check_environment(python: str | None, device: str) -> Iterator[Check]:
    """Ends with a real compile, since nothing less shows that one works."""
    try:
        with Probe(python, Options(device=device)) as probe:
            facts, machine = probe.environment(), probe.machine()
            yield Check("torch", "ok", f"{facts.torch}, Python {facts.python}, {probe.python}")
            if probe.device != "cpu":
                yield Check("Device", "ok", f"{machine.gpu}, driver {machine.driver}, CUDA {facts.cuda}")
                yield Check("Triton", "ok" if facts.triton else "failed", facts.triton or "not installed")
            elif machine.gpu and device == "auto":
                yield Check("Device", "note", f"cpu: this torch cannot use the {machine.gpu}")
            else:
                yield Check("Device", "ok", f"cpu ({machine.cpu})")
            if facts.compiler:
                yield Check("C++ compiler", "ok", f"{facts.compiler}, vector ISA {facts.vector_isa}")
            else:
                yield Check("C++ compiler", "failed", "none found: install g++, or name one in CXX")
            [case] = probe.plan([find_workload("unrolled_rnn")], {"T": [2], "layers": [1]})
            sample = probe.sample(case)
            if "Python.h" in (sample.message or ""):
                yield Check(
                    "Compile", "failed", "Python.h is missing: install Python's headers (python3-dev)"
                )
            elif sample.message:
                yield Check("Compile", "failed", sample.message)
            elif not sample.metrics.get("graph_op_count"):
                yield Check(
                    "Compile", "failed", f"nothing was compiled; settings: {facts.settings or 'none'}"
                )
            else:
                yield Check("Compile", "ok", f"Inductor compiled a small RNN for {probe.device}")
    except TrackerError as error:
        yield Check("Device" if isinstance(error, DeviceError) else "torch", "failed", str(error))


def _attempt(subject: str, check: Callable[[], str]) -> Check:
    try:
        return Check(subject, "ok", check())
    except TrackerError as error:
        return Check(subject, "failed", str(error))
