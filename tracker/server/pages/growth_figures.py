"""Turns a workload's sweeps into what web/static/growth.js draws, and into a heat map."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from tracker.analysis.payoff import median_of, nothing_compiled
from tracker.analysis.scaling import Scaling, Sweep, scaling_of
from tracker.document import UNKNOWN, CaseKey, canonical_params
from tracker.metrics import metric_named
from tracker.server.pages.cases import Style, case_order, short_labels, styles
from tracker.server.pages.summaries import CaseSummary

OPS = "graph_op_count"
_MOST_COLUMNS = 16


@dataclass(frozen=True)
class Strand:
    """A sweep, as a chart names and colours it. One of the run that is laid under it is faint."""

    sweep: Sweep
    label: str
    style: Style
    faint: bool = False

    @property
    def compiled(self) -> Sweep:
        results = {
            size: result for size, result in self.sweep.results.items() if not nothing_compiled(result)
        }
        return replace(self.sweep, results=results)

    def points(self, metric: str) -> dict[float, float]:
        values = {size: median_of(result, metric) for size, result in self.compiled.results.items()}
        return {size: value for size, value in values.items() if value}  # a log axis has no place for 0

    def ops_per_compile(self, size: float) -> float | None:
        return CaseSummary(self.sweep.results[size]).ops_per_compile

    def fit(self, metric: str) -> Scaling | None:
        return next(iter(scaling_of(self.compiled, [metric])), None)


class Cell(NamedTuple):
    value: float | None
    heat: float  # from 0 to 1, on a log scale
    trouble: str | None


def swept_params(sweeps: Iterable[Sweep]) -> list[str]:
    """That with the most sizes first, and then that with the widest span."""
    sizes: dict[str, set[float]] = defaultdict(set)
    for sweep in sweeps:
        sizes[sweep.param].update(sweep.results)
    return sorted(sizes, key=lambda name: (-len(sizes[name]), min(sizes[name]) / max(sizes[name])))


def strands_of(sweeps: list[Sweep]) -> list[Strand]:
    """Sweeps of one workload and param, named by what differs among them, defaults included."""
    shared = [
        {name: value for name, value in next(iter(s.results.values())).all_params.items() if name != s.param}
        for s in sweeps
    ]
    differing = {name for one in shared for name in one if any(o.get(name) != one[name] for o in shared)}
    named: dict[CaseKey, Sweep] = {
        sweep.case._replace(params=canonical_params({n: v for n, v in one.items() if n in differing})): sweep
        for sweep, one in zip(sweeps, shared, strict=True)
    }
    if len({key[2:] for key in named}) == 1:
        named = {CaseKey(*key[:2], *[UNKNOWN] * 4): sweep for key, sweep in named.items()}
    keys = sorted(named, key=case_order)
    labels = short_labels(keys)
    return [Strand(named[key], labels[key], style) for key, style in zip(keys, styles(keys), strict=True)]


def underlay(strands: list[Strand], others: Iterable[Sweep]) -> list[Strand]:
    """Each strand, followed by the same sweep in the other run."""
    found = {(sweep.case, sweep.param): sweep for sweep in others}
    laid = []
    for strand in strands:
        laid.append(strand)
        if other := found.get((strand.sweep.case, strand.sweep.param)):
            laid.append(Strand(other, f"{strand.label}, overlaid run", strand.style, faint=True))
    return laid


def against_size(strands: list[Strand], metric: str) -> dict[str, Any] | None:
    x = {"label": strands[0].sweep.param, "unit": "", "swept": True}
    return _figure(x, metric, [(strand, list(strand.points(metric).items())) for strand in strands])


def against_ops(strands: list[Strand], metric: str) -> dict[str, Any] | None:
    curves = []
    for strand in strands:
        ops, values = strand.points(OPS), strand.points(metric)
        curves.append((strand, sorted((ops[size], values[size]) for size in ops.keys() & values.keys())))
    return _figure({"label": "Ops", "unit": "count"}, metric, curves)


def heat_map(strands: list[Strand], metric: str) -> tuple[list[float], dict[str, dict[float, Cell]]]:
    """The sizes, and each strand's cells by size."""
    sizes = sorted({size for strand in strands for size in strand.sweep.results}, reverse=True)
    sizes = sorted(sizes[:: math.ceil(len(sizes) / _MOST_COLUMNS)])
    points = [strand.points(metric) for strand in strands]
    logs = [math.log(value) for row in points for value in row.values() if value > 0] or [0]
    low, span = min(logs), max(logs) - min(logs) or 1

    def cell(value: float | None, trouble: str | None) -> Cell:
        return Cell(value, (math.log(value) - low) / span if value and value > 0 else 0, trouble)

    return sizes, {
        strand.label: {
            size: cell(row.get(size), CaseSummary(result).trouble)
            for size, result in strand.sweep.results.items()
        }
        for strand, row in zip(strands, points, strict=True)
    }


def _figure(
    x: dict[str, Any], metric: str, curves: list[tuple[Strand, list[tuple[float, float]]]]
) -> dict[str, Any] | None:
    drawn = [
        {
            "name": strand.label,
            "style": strand.style,
            "faint": strand.faint,
            "x": [size for size, _ in points],
            "y": [value for _, value in points],
        }
        for strand, points in curves
        if points
    ]
    y = {"unit": metric_named(metric).unit, "log": True}
    return {"x": x | {"log": True}, "y": y, "curves": drawn} if drawn else None
