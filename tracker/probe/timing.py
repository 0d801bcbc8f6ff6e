"""Times the steps after the compile, one by one, with forward and backward apart."""

from __future__ import annotations

import statistics
import time
from typing import Any, Callable, Dict, Sequence

import torch

from .backward import around_backward

# CUDA graphs and TorchScript settle with the third call.
WARM_UP_STEPS = 3
# Even past its budget, timing goes through the workload's steps this often, unless they are slow.
_LEAST_ROUNDS = 3
_LONGEST_S = 1.0
_MOST_STEPS = 20_000
# A step was interrupted if it is this many deviations slower than its like, or this many times as slow.
_INTERRUPTED_DEVIATIONS = 4
_INTERRUPTED_FACTOR = 1.5

# Seconds by part: "step", and "forward" and "backward" where they were told apart.
Timing = Dict[str, float]


def synchronize(device: str) -> None:
    if device != "cpu":
        torch.cuda.synchronize(device)


class StepTimer:
    """`compiles` counts what has been compiled so far: a step in which that changes is not timed."""

    def __init__(self, step: Callable[[], Any], device: str, compiles: Callable[[], int]) -> None:
        self._step, self._device, self._compiles = step, device, compiles
        self._marks: list[Any] = []
        self._in_backward = False

    def time_step(self) -> Timing | None:
        compiles = self._compiles()
        synchronize(self._device)
        self._marks = [self._mark()]
        start = time.perf_counter()
        self._step()
        synchronize(self._device)
        timing = {"step": time.perf_counter() - start}
        # What follows the last backward, such as an optimizer's step, belongs to neither.
        parts = [self._between(*pair) for pair in zip(self._marks, self._marks[1:])]
        if parts:
            timing.update(forward=sum(parts[::2]), backward=sum(parts[1::2]))
        return timing if self._compiles() == compiles else None

    def time_steps(self, budget_s: float, period: int) -> list[Timing | None]:
        timings: list[Timing | None] = []
        least, start, spent = WARM_UP_STEPS + _LEAST_ROUNDS * period, time.perf_counter(), 0.0
        with around_backward(self._mark_backward):
            while len(timings) < (_MOST_STEPS if spent < budget_s else least) and spent < _LONGEST_S:
                timings.append(self.time_step())
                spent = time.perf_counter() - start
        return timings

    def _mark_backward(self, run: Callable[[], Any], *_: Any) -> Any:
        if self._in_backward:  # checkpointing runs one within another
            return run()
        self._in_backward = True
        self._marks.append(self._mark())
        try:
            return run()
        finally:
            self._marks.append(self._mark())
            self._in_backward = False

    def _mark(self) -> Any:
        """On a GPU an event, since waiting between forward and backward would slow the step."""
        if self._device == "cpu":
            return time.perf_counter()
        event = torch.cuda.Event(enable_timing=True)
        event.record()
        return event

    def _between(self, start: Any, end: Any) -> float:
        return float(end - start if self._device == "cpu" else start.elapsed_time(end) / 1000)


def summarise(
    timings: Sequence[Timing | None], period: int, crowded: bool = False
) -> dict[str, tuple[float, float | None]]:
    """Each part's mean and standard deviation, over the steps that were not interrupted.

    Steps may differ in a cycle, as with changing shapes or accumulated gradients. So where there are
    enough, a step is held only against those a whole `period` away, and each place in it counts alike.
    """
    stride = period if len(timings) >= _LEAST_ROUNDS * period else 1
    places = [
        _uninterrupted(list(filter(None, timings[first::stride])), crowded or stride == period)
        for first in range(stride)
    ]
    summary = {}
    for part in ("step", "forward", "backward"):
        if any(part in timing for place in places for timing in place):
            times = [[timing.get(part, 0.0) for timing in place] for place in places if place]
            mean = statistics.fmean(map(statistics.fmean, times))
            squares = [(seconds - mean) ** 2 for place in times for seconds in place]
            summary[part] = mean, (sum(squares) / (len(squares) - 1)) ** 0.5 if squares[1:] else None
    return summary


def _uninterrupted(timings: list[Timing], strict: bool) -> list[Timing]:
    if not timings:
        return []
    times = sorted(timing["step"] for timing in timings)
    # Taken from the faster half, which holds until half of the steps are interrupted.
    quartile, median = times[len(times) // 4], times[(len(times) - 1) // 2]
    limit = median + _INTERRUPTED_DEVIATIONS * max((median - quartile) / 0.67, 0.01 * median)
    if strict:  # on a busy machine, more than half may be
        limit = min(limit, _INTERRUPTED_FACTOR * times[len(times) // 10])
    return [timing for timing in timings if timing["step"] <= limit]
