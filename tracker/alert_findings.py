"""Finds and judges the changes of stale series, in one snapshot of the store."""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np
from packaging.version import Version

from tracker.analysis.changes import Points, Stretch, scan
from tracker.analysis.comparison_noise import SHORT_STEP_S
from tracker.analysis.judging import Judged, Level, Work, judge
from tracker.document import STATUSES, Environment
from tracker.metrics import ANY_RISE, STATUS, Kind, metric_named
from tracker.store import alert_analysis as store
from tracker.store.alert_analysis import Findings, Stale
from tracker.store.alerts import AnyRow
from tracker.store.database import Connection
from tracker.thresholds import Rule, Thresholds

_STATUS_RULE = Rule(regression=ANY_RISE, warning=None, higher_is_better=False)
_SKIPPED = STATUSES.index("skipped")
_FAILURES = ("failed_compile_count", "recompile_limit_count")
_OPS = "graph_op_count"
_NOTHING_STALE = b"\xff"
_RANK_STEP = 2**40


class Pass:
    """One pass over stale series. Those that can raise no alert are deferred, unless they come from there."""

    def __init__(self, connection: Connection, thresholds: Thresholds, stale: Stale) -> None:
        self._connection, self._thresholds, self._stale = connection, thresholds, stale
        self._since = dict(stale.since)
        self._findings = Findings()
        self._run_ids: dict[int, str] = {}

    def findings(self) -> Findings:
        described = store.describe_series(self._connection, list(self._since))
        stored = store.stored_changes(self._connection, list(self._since))
        for series in described:
            since = self._since[series.id] = min(
                self._since[series.id], series.deferred_since or _NOTHING_STALE
            )
            rule = self._rule(series)
            had_alert = any(change["rank"] for change in stored.get(series.id, ()))
            if rule.judges or had_alert or series.metric in (*_FAILURES, _OPS) or self._stale.line is None:
                self._analyse(series, rule, stored.get(series.id, []))
            else:
                self._findings.deferred[series.id] = since
        return self._findings

    def _rule(self, series: AnyRow) -> Rule:
        return (
            _STATUS_RULE if series.metric == STATUS else self._thresholds.rule(series.workload, series.metric)
        )

    def _analyse(self, series: AnyRow, rule: Rule, stored: list[dict[str, Any]]) -> None:
        findings = self._findings
        levels, windows = self._levels(series)
        findings.dropped_windows.append({"series_id": series.id, "sort_key": self._since[series.id]})
        findings.windows += windows
        judged = judge(levels, rule, self._work_at(series))
        runs = {run for change in judged for run in _runs_of(change).values() if run is not None}
        self._run_ids |= store.run_ids(self._connection, runs - self._run_ids.keys())
        new = {row["sort_key"]: row for row in (self._row(series, rule, change) for change in judged)}
        old = {row["sort_key"]: row for row in stored}
        findings.dropped_changes += [row for key, row in old.items() if new.get(key) != row]
        findings.changes += [row for key, row in new.items() if old.get(key) != row]
        if judged:
            # Calls under another Python say nothing of where a change stands now.
            era = max(judged, key=lambda change: change.at.first_key).at.era
            findings.levels[series.id] = next(level.value for level in reversed(levels) if level.era == era)

    def _levels(self, series: AnyRow) -> tuple[list[Level], list[dict[str, Any]]]:
        """All of its levels, and the rows of the windows that are newly full."""
        kept = store.windows_before(self._connection, series.id, self._since.get(series.id, _NOTHING_STALE))
        levels = [Level(*level) for window in kept for level in window.levels]
        kind = _kind(series.metric)
        rows = self._points(series, kind, kept[-1].next_start if kept else b"")
        if not rows:
            return levels, []
        keys, runs, _, values, low, high, samples, *versions = zip(*rows, strict=True)
        # Short steps can all be slow for minutes, by where the host places threads: one point proves nothing.
        trusted = series.by_version and not (series.metric == "run_time_s" and min(values) < SHORT_STEP_S)
        releases = [_is_release(torch) for torch in versions[1]] if trusted else [False] * len(rows)
        points = Points(
            np.array(values), np.array(low), np.array(high), np.array(samples), np.array(releases)
        )
        eras = [_python_minor(python) for python in versions[0]] if kind == "calls" else None
        breaks = [i for i in range(1, len(eras)) if eras[i] != eras[i - 1]] if eras else []
        windows = []
        for window in scan(points, kind, bool(kept), breaks):
            found = [
                _level(s, keys, runs, eras[s.start] if eras else None, s.start in breaks)
                for s in window.stretches
            ]
            levels += found
            if window.horizon and window.next_start:
                place = {"horizon": keys[window.horizon - 1], "next_start": keys[window.next_start]}
                windows.append({"series_id": series.id, "levels": found} | place)
        return levels, windows

    def _points(self, series: AnyRow, kind: Kind, start: bytes) -> list[store.PointValues]:
        rows = store.points_from(
            self._connection, series.id, start, versions=kind == "calls" or series.by_version
        )
        if series.metric == STATUS:
            return [row for row in rows if row[3] != _SKIPPED]
        return rows if kind in ("count", "calls") else [row for row in rows if not row[2]]

    def _work_at(self, series: AnyRow) -> Callable[[Level], Work]:
        """Most series never fall, so their case's other series are read only on demand."""
        if series.metric in (STATUS, *_FAILURES):
            return lambda _: Work()
        # Fewer ops are what a count's improvement looks like, but they make a time incomparable.
        metrics = _FAILURES if _kind(series.metric) == "count" else (*_FAILURES, _OPS)

        @cache
        def siblings() -> dict[str, list[Level]]:
            return {
                s.metric: self._levels(s)[0] for s in store.sibling_series(self._connection, series, metrics)
            }

        def value(metric: str, level: Level) -> float | None:
            levels = siblings().get(metric, [])
            index = bisect_right(levels, level.middle_key, key=lambda level: level.first_key)
            return levels[index - 1].value if index else None

        return lambda level: Work(sum(value(metric, level) or 0 for metric in _FAILURES), value(_OPS, level))

    def _row(self, series: AnyRow, rule: Rule, change: Judged) -> dict[str, Any]:
        at = change.at
        span = (
            (change.origin.first_key, change.end.last_key)
            if change.gradual
            else (at.earliest_key, at.latest_key)
        )
        return {
            "series_id": series.id,
            "sort_key": bytes.fromhex(at.first_key),
            "earliest": bytes.fromhex(span[0]),
            "latest": bytes.fromhex(span[1]),
            "gradual": change.gradual,
            "before": change.origin.value,
            "after": change.end.value,
            "budget": change.budget,
            "verdict": change.verdict,
            "rank": _rank(series.metric, rule, change),
            # A deferred series may name a run that was deleted a moment ago; its mark will put that right.
            **{field: run and self._run_ids.get(run, "") for field, run in _runs_of(change).items()},
        }


def _kind(metric: str) -> Kind:
    return "count" if metric == STATUS else metric_named(metric).kind


@lru_cache(maxsize=4096)
def _is_release(torch: str) -> bool:
    return not Version(torch).is_devrelease


@lru_cache(maxsize=256)
def _python_minor(python: str | None) -> str | None:
    return Environment(python=python).python_minor


def _level(
    stretch: Stretch, keys: Sequence[bytes], runs: Sequence[int], era: str | None, begins_era: bool
) -> Level:
    first, last, step = stretch.start, stretch.stop - 1, stretch.step
    return Level(
        value=stretch.level,
        error=stretch.error,
        points=stretch.stop - stretch.start,
        stepped=step is not None or begins_era,
        gradual=step is not None and step.gradual,
        era=era,
        first_run=runs[first],
        last_run=runs[last],
        first_key=keys[first].hex(),
        middle_key=keys[(stretch.start + stretch.stop) // 2].hex(),
        last_key=keys[last].hex(),
        earliest_key=keys[step.earliest if step else first].hex(),
        latest_key=keys[step.latest if step else first].hex(),
    )


def _runs_of(change: Judged) -> dict[str, int | None]:
    return {
        "run": change.at.first_run,
        "last_good_run": change.last_good.last_run if change.last_good else None,
        "fixed_run": change.fixed_at.first_run if change.fixed_at else None,
    }


def _rank(metric: str, rule: Rule, change: Judged) -> int:
    """Failures, then regressions, then warnings, each by relative size. From zero, one more is +100%."""
    if change.verdict not in ("regression", "warning"):
        return 0
    before, after = change.origin.value, change.end.value
    size = rule.worsening(before, after)
    size = abs(after - before) if math.isinf(size) else max(size, 0)
    tier = 3 if metric == STATUS else 2 if change.verdict == "regression" else 1
    return tier * _RANK_STEP + int(min(size * 1e6, _RANK_STEP - 1))
