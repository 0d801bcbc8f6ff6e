"""Shows on standard error how far a sweep is: a bar on a terminal, and a line a case in a log."""

import time
from collections.abc import Sequence
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from tracker.display import format_params, printable
from tracker.document import Sample
from tracker.measure.cases import Case
from tracker.measure.estimate import Estimate
from tracker.measure.options import Options


class SweepProgress:
    def __init__(self, cases: Sequence[Case], options: Options) -> None:
        self._estimate = Estimate(cases, options)
        self._total, self._begun = len(cases), 0
        self._start = self._sample_start = time.monotonic()
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
        self._bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.fields[left]}"),
            console=self._console,
            transient=True,
            refresh_per_second=1,  # drawing competes with the compile that is being timed
            redirect_stdout=False,
        )
        self._task = self._bar.add_task("Warming up", total=None, left="")

    def __enter__(self) -> Self:
        if self._console.is_interactive:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._console.is_interactive:
            self._bar.stop()

    def begin_case(self, case: Case) -> None:
        self._begun += 1
        self._sample_start = time.monotonic()
        label = printable(f"[{self._begun}/{self._total}] {case.name} {format_params(case.params)}".rstrip())
        if setup := ", ".join(filter(None, [case.backend, case.mode])):
            label += printable(f" ({setup})")
        self._bar.update(self._task, description=label)
        if not self._console.is_interactive:
            self._console.print(", ".join(filter(None, [label, self._time_left()])))

    def add_sample(self, case: Case, sample: Sample) -> None:
        now = time.monotonic()
        self._estimate.add_sample(case, now - self._sample_start, sample.counted)
        self._sample_start = now
        spent = now - self._start
        total = spent + (self._estimate.seconds_left() or 0)
        self._bar.update(self._task, completed=spent, total=total, left=self._time_left())

    def end_case(self, case: Case) -> None:
        self._estimate.end_case(case)

    def _time_left(self) -> str:
        left = self._estimate.seconds_left()
        if left is None:
            return ""
        return f"about {left / 60:.0f} min left" if left >= 90 else f"about {left:.0f} s left"
