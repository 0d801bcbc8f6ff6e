"""Judges each metric of the cases that two runs share."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from statistics import median
from typing import Any

from tracker.analysis import comparison_noise as noise
from tracker.analysis.comparison_model import Row
from tracker.analysis.crowding import core_share
from tracker.analysis.payoff import median_of
from tracker.display import format_value
from tracker.document import FAILURES, CaseKey, Result, values_by_metric
from tracker.metrics import COMPILED_FUNCTIONS, STATUS, Kind, metric_named, undisturbed
from tracker.thresholds import Rule, Thresholds, Verdict

NOISY: tuple[Kind, ...] = ("time", "other")


@dataclass
class Case:
    """A case of the head, with its counterpart in the base if it has one."""

    key: CaseKey
    base: Result | None
    head: Result
    rows: list[Row] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.before = values_by_metric(self.base.samples) if self.base else {}
        self.after = values_by_metric(self.head.samples)

    def add_row(self, metric: str, base: Any, head: Any, verdict: Verdict, **more: Any) -> None:
        about: dict[str, Any] = {"workload": self.key.workload, "params": self.head.params, "case": self.key}
        self.rows.append(Row(**about, metric=metric, base=base, head=head, verdict=verdict, **more))

    @property
    def under_load(self) -> bool:
        """Whether the head has no undisturbed time."""
        return all(s.under_load for s in self.head.samples if s.status == "ok" and not s.counted)


def judge_status(case: Case) -> None:
    before, after = case.base.status if case.base else None, case.head.status
    if after in FAILURES and after != before:
        # Cases are skipped once a smaller one has run out of time or memory, so those are no news.
        if before == "skipped" and after in ("timeout", "oom"):
            return
        case.add_row(STATUS, before, after, "regression", note=case.head.status_message)
    elif before in FAILURES and after == "ok":
        case.add_row(STATUS, before, after, "improvement")


def judge_metrics(
    cases: Sequence[Case],
    thresholds: Thresholds,
    left_out: Collection[Kind],
    paired: bool,
    final: bool,
    cores: int | None,
) -> None:
    """Adds their rows. Unless `final`, a row that more pairs could still turn stays inconclusive."""
    rule_of = cache(thresholds.rule)
    noisy: dict[tuple[str, bool], list[tuple[Case, Rule]]] = defaultdict(list)
    for case in cases:
        for metric, after in case.after.items():
            rule = rule_of(case.key.workload, metric)
            if not rule.judges:
                continue
            kind = metric_named(metric).kind
            if metric not in case.before or kind in left_out:
                if rule.budget is not None:
                    _add(case, metric, rule, None, median(after), "unchanged")
            elif kind in NOISY:
                noisy[metric, case.under_load and not paired].append((case, rule))
            else:
                _judge_exact(case, metric, rule)
    failing = {case.key for case in cases if any(row.verdict == "regression" for row in case.rows)}
    # Beside other news, a gain that more pairs might prove would not change the verdict.
    seek_gain = not final and all(row.verdict == "unchanged" for case in cases for row in case.rows)
    tests = sum(map(len, noisy.values()))
    for (metric, under_load), group in noisy.items():
        if paired:
            estimates = [noise.between_pairs(*_pairs(case, metric), tests) for case, _ in group]
        else:
            samples = [(case.before[metric], case.after[metric]) for case, _ in group]
            estimates = noise.between_runs(samples, tests, _drift(metric, under_load))
        for (case, rule), estimate in zip(group, estimates, strict=True):
            if paired and case.key in failing:
                # No false alarm can come of this row, so it need not pay for the other rows and looks.
                estimate = replace(estimate, margin=estimate.doubt)
            elif not paired and cores and _drift(metric, under_load):
                estimate = replace(estimate, margin=estimate.margin + _crowding(case, cores))
            if metric == "run_time_s":
                estimate = noise.with_layout_bias(estimate)
                if not paired and estimate.base < noise.SHORT_STEP_S:
                    estimate = replace(estimate, margin=estimate.margin + _shared_with_eager(case, estimate))
            _judge_noisy(case, metric, rule, estimate, final, seek_gain)


def _judge_exact(case: Case, metric: str, rule: Rule) -> None:
    before, after = case.before[metric], case.after[metric]
    base, head = median(before), median(after)
    verdict = _by_size(rule, base, head)
    if verdict != "unchanged" and min(before) <= head <= max(before):
        verdict = "unchanged" if verdict == "improvement" else "inconclusive"
    _add(case, metric, rule, base, head, verdict)


def _judge_noisy(
    case: Case, metric: str, rule: Rule, estimate: noise.Estimate, final: bool, seek_gain: bool
) -> None:
    base, head = estimate.base, estimate.head
    verdict = _by_size(rule, base, head)
    if verdict != "unchanged" and abs(estimate.change) <= estimate.margin:
        verdict = "inconclusive" if verdict != "improvement" or seek_gain else "unchanged"
    if not final and _could_cross_threshold(rule, estimate):
        verdict = "inconclusive"
    margin = abs(math.expm1(math.copysign(estimate.margin, head - base))) if estimate.margin < 100 else None
    _add(case, metric, rule, base, head, verdict, margin)
    case.rows[-1].open = verdict == "inconclusive"


def _could_cross_threshold(rule: Rule, estimate: noise.Estimate) -> bool:
    ends = (estimate.change - estimate.doubt, estimate.change + estimate.doubt)
    low, high = (rule.severity(1.0, math.exp(min(end, 100))) for end in ends)
    return low != high


def _by_size(rule: Rule, base: float, head: float) -> Verdict:
    if base == head:
        return "unchanged"
    if severity := rule.severity(base, head):
        return severity
    gain, least = -rule.worsening(base, head), rule.warning if rule.regression is None else rule.regression
    return "improvement" if least is not None and gain > 0 and round(gain, 9) >= least else "unchanged"


def _add(
    case: Case,
    metric: str,
    rule: Rule,
    base: float | None,
    head: float,
    verdict: Verdict,
    margin: float | None = None,
) -> None:
    note = None
    if rule.over_budget(head):
        note = f"past its budget of {format_value(metric, rule.budget)}"
        verdict = "warning" if verdict == "improvement" else "regression"
    worsening = math.inf if base is None else rule.worsening(base, head)
    warns = rule.regression is None or (verdict == "warning" and rule.warning is not None)
    case.add_row(
        metric,
        base,
        head,
        verdict,
        worsening=worsening if math.isfinite(worsening) else None,
        threshold=rule.warning if warns else rule.regression,
        noise=margin,
        note=note,
    )


def _pairs(case: Case, metric: str) -> tuple[Sequence[float], Sequence[float]]:
    """A pair that lacks the metric on either side is left out, so that the later ones stay paired."""
    sides = [
        [undisturbed(s.metrics).get(metric) if s.status == "ok" else None for s in r.samples if not s.counted]
        for r in (case.base or case.head, case.head)
    ]
    pairs = [(old, new) for old, new in zip(*sides, strict=False) if old is not None and new is not None]
    before, after = zip(*pairs or [(case.before[metric][0], case.after[metric][0])], strict=True)
    return before, after


def _crowding(case: Case, cores: int) -> float:
    """The change that is explained if other processes left one side less than a whole core."""

    def share(result: Result) -> float:
        loads = [sample.load for sample in result.samples if sample.load and not sample.counted]
        used, waited = (median_of(result, metric) for metric in ("cpu_time_s", "first_call_s"))
        return core_share(cores, median(loads), used, waited) if loads else 1.0

    return abs(math.log(share(case.head) / share(case.base or case.head)))


def _shared_with_eager(case: Case, estimate: noise.Estimate) -> float:
    """The change of a short step that the machine explains, if eager's step moved the same way.

    Where the host places two threads can slow both for minutes: compiled steps by 1.8, and eager ones by 1.4.
    """
    before, after = (median(side.get("eager_time_s", [0])) for side in (case.before, case.after))
    change = math.log(after / before) if before and after else 0.0
    return 2 * abs(change) if change * estimate.change > 0 else 0.0


def is_noisy(metric: str) -> bool:
    return metric not in (STATUS, COMPILED_FUNCTIONS) and metric_named(metric).kind in NOISY


def _drift(metric: str, under_load: bool) -> float:
    if metric_named(metric).unit not in ("s", "bytes/s", "ratio"):
        return 0.0
    return noise.RUN_DRIFT_UNDER_LOAD if under_load else noise.RUN_DRIFT
