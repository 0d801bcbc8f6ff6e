"""Waits until nothing else uses the GPU or loads the CPU, and tells which samples were disturbed anyway."""

import time
from collections.abc import Callable

from tracker.document import Sample
from tracker.measure.gpus import gpu_is_used
from tracker.measure.machine import LoadMeter, usable_cores
from tracker.worker.settings import WorkerSettings

_LOOK_S = 0.3
_BETWEEN_LOOKS_S = 2.0
# The driver goes on listing a process for a moment after it has ended.
_LINGER_S = 2.0


class IdleWatch:
    """Between samples no process of ours has started CUDA, so whatever is on the GPU then is another's.
    That holds in a container too, where the driver's process ids mean nothing."""

    def __init__(self, settings: WorkerSettings, sleep: Callable[[float], None]) -> None:
        self._max_load = max(0.5, usable_cores() / 4) if settings.max_load is None else settings.max_load
        self._patience_s = settings.wait_for_idle
        self._sleep = sleep
        self._was_idle = False
        self._gpu_was_busy = False

    def wait(self, device: str, say: Callable[[str], None], next_up: str) -> None:
        """Before a sample. All the waits of one job share its patience."""
        while self._patience_s > 0 and (obstacle := self._obstacle(device)):
            say(f"Waiting: {obstacle}")
            pause = min(_BETWEEN_LOOKS_S, self._patience_s)
            self._patience_s -= pause + _LOOK_S
            self._sleep(pause)
        self._gpu_was_busy = gpu_is_used(device)
        say(next_up)

    def mark(self, sample: Sample, device: str) -> None:
        """Right after it was taken."""
        deadline = time.monotonic() + _LINGER_S
        while not self._gpu_was_busy and gpu_is_used(device) and time.monotonic() < deadline:
            self._sleep(0.05)
        gpu = self._gpu_was_busy or gpu_is_used(device)
        sample.under_load |= gpu or (sample.load or 0) > self._max_load
        self._was_idle = not sample.under_load

    def _obstacle(self, device: str) -> str | None:
        if gpu_is_used(device):
            return "another process uses the GPU"
        if self._was_idle:  # the sample before has just measured the load
            return None
        meter = LoadMeter()
        self._sleep(_LOOK_S)
        return "other processes keep the CPU busy" if meter.read() > self._max_load else None
