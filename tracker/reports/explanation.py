"""An explanation as plain text."""

import math
from collections import defaultdict
from collections.abc import Sequence

from tracker.analysis.explanation import Explanation
from tracker.analysis.findings import SourceLine
from tracker.analysis.scaling import FunctionGrowth, Scaling
from tracker.display import ABSENT, case_label, format_value
from tracker.metrics import metric_named
from tracker.reports.sections import MOST_FUNCTIONS, MOST_ROWS, Section
from tracker.reports.text import render_section

_NEGLIGIBLE = 1e-3
_NO_SWEEP = (
    "No growth to fit: the run has no numeric param with two sizes. Measure some, as in -p T=16,64,256."
)
_NO_CALLS = "No function is named, because calls were not counted at two sizes."
_ESTIMATES = (
    "Estimates are extrapolated, not measured. Growth is net of the fixed cost, which takes three sizes."
)


def render_explanation(explanation: Explanation) -> str:
    tables = [
        *_growth_tables(explanation.scaling),
        *_growth_tables(explanation.functions),
        _findings("Recompiles", explanation.recompiles),
        _findings("Graph breaks", explanation.graph_breaks),
    ]
    blocks = [render_section(table) if table.rows else f"{table.title}: none recorded." for table in tables]
    if not explanation.scaling:
        return "\n\n".join([_NO_SWEEP, *blocks]) + "\n"
    return "\n\n".join([*blocks, *[_NO_CALLS] * (not explanation.functions), _ESTIMATES]) + "\n"


def _growth_tables(fits: Sequence[Scaling] | Sequence[FunctionGrowth]) -> list[Section]:
    sweeps: dict[str, list[Scaling | FunctionGrowth]] = defaultdict(list)
    devices = len({fit.case.device for fit in fits}) > 1
    for fit in fits:
        sweeps[f"{case_label(fit.case, device=devices)}, along {fit.param}"].append(fit)
    tables = []
    for title, rows in sweeps.items():
        of_metrics = isinstance(rows[0], Scaling)
        header = (
            "Metric" if of_metrics else "Function",
            "Growth",
            "95% interval",
            "Fixed",
            "Measured",
            "Estimate",
        )
        shown = rows if of_metrics else rows[:MOST_FUNCTIONS]
        heading = title if of_metrics else f"Calls that grow fastest in {title}"
        tables.append(Section(heading, header, [_growth_row(fit) for fit in shown], numbers=[3]))
    return tables


def _growth_row(fit: Scaling | FunctionGrowth) -> list[str]:
    name, metric = (
        (metric_named(fit.metric).label, fit.metric)
        if isinstance(fit, Scaling)
        else (fit.name, "python_calls")
    )
    measured = f"{format_value(metric, fit.values[-1])} at {fit.param}={fit.sizes[-1]:g}"
    if fit.vague:
        return [name, "too noisy to tell", ABSENT, ABSENT, measured, ABSENT]
    bounds = [math.exp(min(k, 700)) if fit.shape == "exponential" else k for k in (fit.low, fit.high)]
    least, most, likely = (
        format_value(metric, v) for v in (fit.estimate.low, fit.estimate.high, fit.estimate.value)
    )
    spread = f" ({least} to {most})" if least != most else ""
    return [
        name,
        fit.formula + " (exponential)" * (fit.shape == "exponential"),
        "{:.2f} to {:.2f}".format(*bounds) if fit.exponent else ABSENT,
        format_value(metric, fit.fixed) if fit.fixed and fit.fixed > fit.values[0] * _NEGLIGIBLE else ABSENT,
        measured,
        f"about {likely}{spread} at {fit.param}={fit.estimate.size:g}",
    ]


def _findings(title: str, lines: Sequence[SourceLine]) -> Section:
    rows = []
    for line in lines[:MOST_ROWS]:
        others = f" (and {len(line.reasons) - 1} more)" if len(line.reasons) > 1 else ""
        rows.append([line.place, f"{line.count:,}", line.reasons[0].strip().partition("\n")[0] + others])
    return Section(title, ("Where", "Times", "Reason"), rows, numbers=[1], omitted=len(lines) - len(rows))
