"""Reads the history that one chart draws."""

import hashlib
from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Literal

from tracker.alert_listings import Change
from tracker.document import CaseKey
from tracker.metrics import metric_named
from tracker.server.pages.cases import short_labels, styles
from tracker.server.pages.trend_figure import Curve, Json, figure, upgrades
from tracker.server.pages.views import Slice
from tracker.store import history
from tracker.store.catalog import Group
from tracker.store.database import Connection
from tracker.store.history import Readings

Period = Literal["latest", "7d", "30d", "90d", "365d", "all"]
LATEST_POINTS = 300
_ALL_POINTS = 100_000
_WIDE = 8


@dataclass
class Chart:
    group: Group
    metric: str
    cases: list[CaseKey]  # those on this chart
    part: Slice  # of all that match the filters
    is_read: bool = False
    is_cut: bool = False  # there may be older points
    curves: list[Curve] = field(default_factory=list)
    spec: Json | None = None

    @property
    def is_wide(self) -> bool:
        """Whether a linear axis would press its cheaper cases flat, and a log axis has room for all."""
        lines = [values for curve in self.curves if (values := curve.measured)]
        levels = [values[-1] for values in lines]
        return len(lines) > 1 and min(map(min, lines)) > 0 and max(levels) > _WIDE * min(levels)

    @property
    def series_ids(self) -> list[int]:
        return [ids[self.metric] for case in self.cases if self.metric in (ids := self.group.cases[case])]


def read_chart(
    connection: Connection, chart: Chart, period: Period, changes: Mapping[int, list[Change]]
) -> int:
    """Fills in its curves and its figure, and tells how many points that took."""
    readings = _read_cases(connection, chart, period)
    labels = short_labels(chart.cases)
    for case, style in zip(chart.cases, styles(chart.cases), strict=True):
        series = chart.group.cases[case].get(chart.metric, 0)
        curve = Curve(case, labels[case], style, chart.metric, readings[case], changes.get(series, []))
        if curve.drawn:
            chart.curves.append(curve)
    chart.is_read = True
    if chart.curves:
        name = repr((chart.group.line.id, chart.group.workload)).encode()
        chart.spec = _figure(connection, chart) | {
            "id": hashlib.sha256(name).hexdigest()[:6],
            "unit": metric_named(chart.metric).unit,
        }
    return sum(len(one.keys) for one in readings.values())


def _read_cases(connection: Connection, chart: Chart, period: Period) -> dict[CaseKey, Readings]:
    since: bytes | None = b""
    if period.endswith("d"):
        began = datetime.now(UTC) - timedelta(days=int(period.removesuffix("d")))
        since = history.first_key_since(connection, chart.group.line.id, began)
    if since is None:
        return dict.fromkeys(chart.cases, Readings())
    most = LATEST_POINTS + 1 if period == "latest" else _ALL_POINTS + 1
    read = {}
    for case in chart.cases:
        read[case] = history.read_case(connection, chart.group.cases[case], chart.metric, since, most)
        if len(read[case].keys) == most:
            chart.is_cut, since = True, read[case].keys[1]
    return {case: _from(readings, since) for case, readings in read.items()}


def _from(readings: Readings, key: bytes) -> Readings:
    start = bisect_left(readings.keys, key)
    return Readings._make(column[start:] for column in readings) if start else readings


def _figure(connection: Connection, chart: Chart) -> Json:
    run_at: dict[bytes, int] = {}
    for curve in reversed(chart.curves):
        run_at.update(zip(curve.readings.keys, curve.readings.runs, strict=True))
    keys = sorted(run_at)
    edits = {curve.readings.keys[index] for curve in chart.curves for index in curve.edits()}
    line = chart.group.line
    if long := [curve for curve in chart.curves if curve.is_long]:
        changed = [change.run for curve in long for change in curve.changes]
        numbers = history.run_numbers(connection, changed)
        for curve in long:
            curve.thin({numbers[change.run] for change in curve.changes if change.run in numbers})
        events = upgrades(keys, history.torch_versions(connection, line.id, keys[0], keys[-1]))
        drawn = sorted(edits.union(events, *([c.readings.keys[i] for i in c.drawn] for c in chart.curves)))
        found = history.read_places(connection, [run_at[key] for key in drawn])
    else:
        drawn = keys
        found = history.read_places(connection, list(run_at.values()))
        events = upgrades(keys, {key: found[run][3] for key, run in run_at.items()})
    if line.by_version:
        events = {}  # every point is an upgrade
    for key in edits:
        events[key] = f"{events[key]}, workload edited" if key in events else "workload edited"
    ranks = {key: rank for rank, key in enumerate(keys)}
    return figure(chart.curves, ranks, {key: found[run_at[key]] for key in drawn}, events)
