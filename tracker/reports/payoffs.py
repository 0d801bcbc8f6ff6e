"""The table of run times and break-even points, the same in the terminal and on the run's page."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from tracker.analysis.payoff import LIBRARY, Payoff, StepTime, payoff_tables
from tracker.display import ABSENT, case_label, format_param, format_value
from tracker.document import Result
from tracker.metrics import EAGER_BACKEND


class PayoffTable(NamedTuple):
    """The first two columns are text, and the others figures. `threads` is for a caption."""

    header: list[str]
    rows: list[list[str]]
    threads: str | None


def _step_time(time: StepTime | None) -> str:
    if time is None:
        return ABSENT
    spread = "" if time.deviation is None else f" \N{PLUS-MINUS SIGN}{time.deviation / time.seconds:.0%}"
    return format_value("run_time_s", time.seconds) + spread


def _way(payoff: Payoff) -> str:
    if payoff.impl == LIBRARY and not payoff.compiled:
        return LIBRARY
    backend = "none (eager)" if payoff.case.backend == EAGER_BACKEND else payoff.case.backend
    impl = "" if payoff.impl is None else format_param(payoff.impl)
    mode = "" if payoff.case.mode == "default" else payoff.case.mode
    return ", ".join(filter(None, [impl, backend, mode]))


_FIGURES: dict[str, Callable[[Payoff], str]] = {
    "Run time": lambda payoff: _step_time(payoff.run),
    "Forward": lambda payoff: _step_time(payoff.forward),
    "Backward": lambda payoff: _step_time(payoff.backward),
    "Bandwidth": lambda payoff: format_value("bandwidth", payoff.bandwidth),
    "Eager time": lambda payoff: _step_time(payoff.eager if payoff.compiled else None),
    "Speed-up": lambda payoff: format_value("speedup", payoff.speedup),
    "Compile time": lambda payoff: format_value(
        "compile_time_s", payoff.compile_time_s if payoff.compiled else None
    ),
    "Break-even": lambda payoff: payoff.break_even,
    "Note": lambda payoff: "machine was busy" if payoff.disturbed else ABSENT,
}


def payoff_table(results: Iterable[Result]) -> PayoffTable | None:
    """None if no run time was measured. A column with nothing in it is left out."""
    tables = payoff_tables(results)
    payoffs = [payoff for table in tables.values() for payoff in table]
    if not payoffs:
        return None
    devices = len({payoff.case.device for payoff in payoffs}) > 1
    columns = {
        "Case": [case_label(payoff.job, workload=len(tables) > 1, device=devices) for payoff in payoffs],
        "Backend": list(map(_way, payoffs)),
    }
    for title, cell in _FIGURES.items():
        if set(cells := list(map(cell, payoffs))) != {ABSENT}:
            columns[title] = cells
    counts = sorted({payoff.threads for payoff in payoffs if payoff.threads})
    threads = (
        f"{' or '.join(f'{count:g}' for count in counts)} thread{'s' * (counts != [1])}" if counts else None
    )
    return PayoffTable(list(columns), [list(row) for row in zip(*columns.values(), strict=True)], threads)
