"""The few causes that stand beside a verdict, the same on a page and in a notification."""

from collections.abc import Iterator
from typing import NamedTuple

from tracker.analysis.comparison import WORSE
from tracker.analysis.comparison_model import Comparison
from tracker.display import format_value, metric_label


class Cause(NamedTuple):
    title: str
    subject: str
    detail: str = ""
    is_code: bool = False


def leading_causes(comparison: Comparison | None) -> Iterator[Cause]:
    """The most specific first."""
    if comparison is None or comparison.verdict not in WORSE:
        return
    if note := comparison.rows[0].note:
        yield Cause("Cause", note)
    for title, lines in (
        ("New graph break", comparison.graph_breaks),
        ("New recompile", comparison.recompiles),
    ):
        for line in lines[:1]:
            yield Cause(title, line.place, line.reasons[0].strip().partition("\n")[0], is_code=True)
    slower = any(row.metric == "compile_time_s" and row.verdict in WORSE for row in comparison.rows)
    for phase in comparison.phases[:1]:
        if slower and phase.head > phase.base:
            step = _step(*(format_value(phase.name, value) for value in (phase.base, phase.head)))
            step += ", over the worst cases" * (comparison.compared > 1)
            yield Cause("Phase that grew most", metric_label(phase.name), step)
    for function in comparison.functions[:1]:
        step = _step(*(format_value("python_calls", calls) for calls in (function.base, function.head)))
        yield Cause("Likeliest function", function.name, f"{step} calls", is_code=True)
    if comparison.base and comparison.base.torch != comparison.head.torch:
        yield Cause("torch", _step(comparison.base.torch or "unknown", comparison.head.torch or "unknown"))
    else:
        for setting in (comparison.config + comparison.toolchain)[:1]:
            step = _step(*((value or "unset")[:60] for value in (setting.base, setting.head)))
            yield Cause("Set differently", setting.name, step, is_code=True)


def _step(before: str, after: str) -> str:
    return f"{before} \N{RIGHTWARDS ARROW} {after}"
