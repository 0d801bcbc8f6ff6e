"""Turns the readings of a workload's cases into what web/static/trend.js draws."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from tracker.alert_listings import Change
from tracker.analysis.payoff import NOTHING_COMPILED
from tracker.display import format_change, format_value
from tracker.document import STATUSES, CaseKey
from tracker.server.pages.cases import Style, is_baseline
from tracker.server.pages.thinning import MOST_POINTS, thin
from tracker.store.history import Place, Readings

Json = dict[str, Any]
_MOST_EVENTS = 12
_SHA_SHOWN = 8
_TONES = {"regression": "worse", "warning": "worse", "improvement": "better"}


@dataclass
class Curve:
    """One case on a chart."""

    case: CaseKey
    label: str
    style: Style
    metric: str
    readings: Readings
    changes: list[Change]

    def __post_init__(self) -> None:
        self.troubles = troubles_of(self.readings, is_baseline(self.case))
        self.values = list(self.readings.values)
        # The little time that it takes to compile nothing is not a compile time. Counts still say 0.
        if not self.metric.startswith(("compile_count", "graph_op_count", "run_", "eager_", "bandwidth")):
            for index, trouble in self.troubles.items():
                if trouble == NOTHING_COMPILED:
                    self.values[index] = None
        self.drawn = [i for i, value in enumerate(self.values) if value is not None or i in self.troubles]

    @property
    def is_long(self) -> bool:
        return len(self.drawn) > MOST_POINTS

    @property
    def trouble_now(self) -> str | None:
        return self.troubles.get(len(self.values) - 1)

    @property
    def measured(self) -> list[float]:
        return [value for value in self.values if value is not None]

    @property
    def ops_per_compile(self) -> float | None:
        ops, compiles = self.readings.op_counts[-1], self.readings.compile_counts[-1]
        return ops / compiles if ops and compiles and compiles > 1 else None

    def edits(self) -> list[int]:
        if len(set(self.readings.source_hashes)) < 2:
            return []
        known = [(index, hash_) for index, hash_ in enumerate(self.readings.source_hashes) if hash_]
        return [index for (_, old), (index, new) in pairwise(known) if old != new]

    def thin(self, marked_runs: set[int]) -> None:
        valued = [index for index in self.drawn if self.values[index] is not None]
        kept = {valued[index] for index in thin(self.measured)}
        if self.troubles:
            kept.update(self.drawn[i] for i in thin([float(i in self.troubles) for i in self.drawn]))
        for before, index in pairwise(valued):
            if self.readings.runs[index] in marked_runs:
                kept.update((before, index))
        self.drawn = sorted(kept)


def troubles_of(readings: Readings, may_compile_nothing: bool) -> dict[int, str]:
    """By index: the status that is not ok, or that nothing was compiled."""
    if not any(readings.statuses) and 0 not in readings.compile_counts and 0 not in readings.op_counts:
        return {}
    facts = zip(readings.statuses, readings.compile_counts, readings.op_counts, strict=True)
    return {
        index: STATUSES[int(status)] if status else NOTHING_COMPILED
        for index, (status, compiles, ops) in enumerate(facts)
        if status or (0 in (compiles, ops) and not may_compile_nothing)
    }


def upgrades(keys: Sequence[bytes], versions: Mapping[bytes, str | None]) -> dict[bytes, str]:
    """Where torch changed. Nightlies change it at every point, so of those only new releases are marked."""
    known = [(key, version) for key in keys if (version := versions.get(key))]
    steps = [(key, old, new) for (_, old), (key, new) in pairwise(known) if old != new]
    if len(steps) > _MOST_EVENTS:
        steps = [(key, old, new) for key, old, new in steps if old.split(".")[:2] != new.split(".")[:2]]
    return {key: f"torch {new}" for key, _, new in steps[-2 * _MOST_EVENTS :]}


def figure(
    curves: list[Curve],
    ranks: Mapping[bytes, int],
    places: Mapping[bytes, Place],
    events: Mapping[bytes, str],
) -> Json:
    """`places` are those drawn, in order; `ranks` tells how far along the whole history each is."""
    at = {key: index for index, key in enumerate(places)}
    runs, times, commits, torch = zip(*places.values(), strict=True)
    return {
        "places": {
            "ranks": [ranks[key] for key in places],
            "runs": runs,
            "times": times,
            "commits": [sha and sha[:_SHA_SHOWN] for sha in commits],
            "torch": torch,
        },
        "lines": [_line(curve, at) for curve in curves],
        "changes": [mark for n, curve in enumerate(curves) for mark in _change_marks(n, curve, at, runs)],
        "troubles": [
            {"line": n, "at": at[curve.readings.keys[index]], "text": curve.troubles[index]}
            for n, curve in enumerate(curves)
            if curve.troubles
            for index in curve.drawn
            if index in curve.troubles
        ],
        "events": [{"at": at[key], "text": text} for key, text in sorted(events.items())],
    }


def _line(curve: Curve, at: Mapping[bytes, int]) -> Json:
    readings, drawn = curve.readings, curve.drawn
    if len(drawn) == len(curve.values) and not curve.troubles:
        keys, values, lows, highs = readings.keys, curve.values, readings.lows, readings.highs
    else:
        keys, values = [readings.keys[i] for i in drawn], [curve.values[i] for i in drawn]
        lows, highs = (
            [None if curve.values[i] is None else column[i] for i in drawn]
            for column in (readings.lows, readings.highs)
        )
    return {
        "name": curve.label,
        "style": curve.style,
        "at": [at[key] for key in keys],
        "values": values,
        "lows": lows,
        "highs": highs,
        "under_load": [n for n, i in enumerate(drawn) if readings.under_load[i]]
        if any(readings.under_load)
        else [],
    }


def _change_marks(line: int, curve: Curve, at: Mapping[bytes, int], runs: Sequence[str]) -> Iterator[Json]:
    changes = {change.run: change for change in curve.changes}
    for index in curve.drawn if changes else ():
        place = at[curve.readings.keys[index]]
        if (change := changes.get(runs[place])) and curve.values[index] is not None:
            before, after = (format_value(change.metric, value) for value in (change.before, change.after))
            name = "change" if change.verdict == "unchanged" else change.verdict
            yield {
                "line": line,
                "at": place,
                "value": curve.values[index],
                "rose": change.after > change.before,
                "tone": _TONES.get(change.verdict, "muted"),
                "text": f"{name}: {before} to {after} ({format_change(change.before, change.after)})",
            }
