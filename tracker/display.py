"""Numbers, names and cases as people read them, the same in the terminal and on pages."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from tracker.document import STATUSES, CaseKey
from tracker.metrics import COMPILED_FUNCTIONS, STATUS, metric_named

ABSENT = "\N{EN DASH}"
_SECONDS = ((1.0, "s"), (1e-3, "ms"), (1e-6, "\N{MICRO SIGN}s"))
_BYTES = ((2.0**30, "GiB"), (2.0**20, "MiB"), (2.0**10, "KiB"), (1.0, "B"))
_RATES = ((1e12, "TB/s"), (1e9, "GB/s"), (1e6, "MB/s"))
_MILLIONS = ((1e12, "T"), (1e9, "G"), (1e6, "M"))
_SCALES = {"s": _SECONDS, "bytes": _BYTES, "bytes/s": _RATES}
_LABELS = {STATUS: "Status", COMPILED_FUNCTIONS: "Compiled functions"}
_USUAL = ("inductor", "default", "cold", "unknown")


def format_value(metric: str, value: float | None) -> str:
    """1.62 s, 8.57 M, 6,145."""
    if value is None:
        return ABSENT
    if metric == STATUS:
        return STATUSES[int(value)]
    unit = metric_named(metric).unit
    if unit in _SCALES:
        return _scaled(value, _SCALES[unit])
    if abs(value) >= 1e6:
        return _scaled(value, _MILLIONS)
    return _three_digits(value) + ("\N{MULTIPLICATION SIGN}" if unit == "ratio" else "")


def format_change(before: float | None, after: float | None) -> str:
    """+5.2%, a factor once it has more than doubled, or the difference if it began at zero."""
    if before is None or after is None:
        return ABSENT
    if before == 0:
        return f"{after:+,.6g}" if after else "0%"
    change = (after - before) / abs(before)
    if change > 1 and before > 0:
        return f"{_three_digits(after / before)}\N{MULTIPLICATION SIGN}"
    return f"{change:+.1%}" if change else "0%"


def format_param(value: Any) -> str:
    """As `-p` reads it."""
    return value if isinstance(value, str) else json.dumps(value)


def format_params(params: Mapping[str, Any]) -> str:
    return " ".join(f"{name}={format_param(value)}" for name, value in params.items())


def format_axes(axes: Mapping[str, Sequence[Any]]) -> str:
    return format_params({name: ",".join(map(format_param, values)) for name, values in axes.items()})


def counted(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}{'s' * (number != 1)}"


def metric_label(metric: str) -> str:
    return _LABELS.get(metric) or metric_named(metric).label


def printable(text: str) -> str:
    """A name, with what would steer a terminal spelt out."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def one_line(text: str) -> str:
    """Prose, without the control characters that would steer a terminal or that XML forbids."""
    return (text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)).strip()


def case_label(case: CaseKey, *, workload: bool = True, device: bool = False) -> str:
    """`unrolled_rnn T=16 layers=1`, followed by whatever else is not the usual."""
    setup = [case.device] * device + [case.backend, case.mode, case.cache]
    unusual = ", ".join(part for part in setup if part not in _USUAL)
    parts = [case.workload * workload, format_params(json.loads(case.params)), unusual and f"({unusual})"]
    return " ".join(filter(None, parts)) or case.workload


def _scaled(value: float, scales: Sequence[tuple[float, str]]) -> str:
    smallest = scales[-1] if value else min(scales, key=lambda scale: abs(scale[0] - 1) / scale[0])
    size, unit = next((scale for scale in scales if abs(value) >= scale[0] * 0.9995), smallest)
    return f"{_three_digits(value / size)} {unit}"


def _three_digits(value: float) -> str:
    return f"{value:,.0f}" if 99.95 <= abs(value) < 1e9 else f"{value:.3g}"
