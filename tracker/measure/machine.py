"""What kind of hardware this is, and how busy."""

import math
import os
import platform
import re
import time
from contextlib import suppress
from pathlib import Path

import psutil

from tracker.document import Machine
from tracker.measure.gpus import driver_version, gpu_name

_NOISE = re.compile(r"\((r|tm)\)|@.*|\b(cpu|processor|nvidia|\d+-core)\b")


def describe_machine(name: str | None = None, gpu: str | None = None) -> Machine:
    """`gpu` is the one that was measured; the default is the first that is visible."""
    cpu, cores = _cpu_model(), usable_cores()
    gpu = gpu or gpu_name()
    words = _NOISE.sub(" ", cpu.lower()), f"{cores}c", _NOISE.sub(" ", (gpu or "").lower())
    return Machine(
        name=name or "-".join(re.findall(r"[a-z0-9]+", " ".join(words))),
        cpu=cpu,
        cores=cores,
        memory_bytes=psutil.virtual_memory().total,
        gpu=gpu,
        driver=driver_version(),
        os=f"{platform.system()} {platform.release()}",
        load=round(os.getloadavg()[0], 2),
    )


def usable_cores() -> int:
    """Within both the affinity mask and a container's quota."""
    cores = len(_allowed_cpus())
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):
            quota, period = map(int, " ".join(Path("/sys/fs/cgroup", f).read_text() for f in files).split())
            if quota > 0:
                cores = min(cores, math.ceil(quota / period))
    return cores


class LoadMeter:
    """How many of our cores other processes have kept busy since it was made."""

    def __init__(self) -> None:
        self._start, self._busy = time.monotonic(), _busy_elsewhere()

    def read(self, measured_cpu_s: float = 0.0) -> float:
        others = _busy_elsewhere() - self._busy - measured_cpu_s
        return round(max(0.0, others / max(time.monotonic() - self._start, 1e-3)), 2)


def _busy_elsewhere() -> float:
    allowed = _allowed_cpus()
    times = [cpu._asdict() for number, cpu in enumerate(psutil.cpu_times(percpu=True)) if number in allowed]
    busy = sum(cpu.get(kind, 0.0) for cpu in times for kind in ("user", "nice", "system", "steal"))
    return float(busy - time.process_time())


def _allowed_cpus() -> set[int]:
    return os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set(range(os.cpu_count() or 1))


def _cpu_model() -> str:
    with suppress(OSError):
        info = Path("/proc/cpuinfo").read_text()
        if model := re.search(r"^model name\s*: *(.+)", info, re.MULTILINE):
            return " ".join(model[1].split())
        if part := re.search(r"^CPU part\s*: *(.+)", info, re.MULTILINE):  # Arm gives only a number
            return f"{platform.machine()} {part[1]}"
    return platform.processor() or platform.machine()
