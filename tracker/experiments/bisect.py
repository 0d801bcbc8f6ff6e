"""Finds the first bad one in a line of commits or of interpreters."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from pydantic import BaseModel, Field

from tracker.analysis.comparison_model import Comparison, Row
from tracker.analysis.comparison_rows import is_noisy
from tracker.document import CaseKey
from tracker.errors import InputError, TrackerError
from tracker.experiments.ab import compare_sides, plan_cases
from tracker.experiments.sides import BuildError, Experiment, Revision, Side, open_sides
from tracker.measure.cases import Case
from tracker.measure.git import GitError, read_commit
from tracker.measure.parent import ProbeKilledError
from tracker.metrics import COMPILED_FUNCTIONS, METRICS, STATUS, metric_named
from tracker.reports.sections import describe_row, headline
from tracker.thresholds import Threshold, Thresholds

Outcome = Literal["good", "bad", "skipped"]


class EndsAlikeError(TrackerError):
    """The bad end is no regression against the good one."""


class Step(BaseModel):
    name: str
    outcome: Outcome
    reason: str


class Bisection(BaseModel):
    first_bad: str | None = Field(description="A commit or an interpreter; null if skipped ones hide it")
    subject: str | None = None
    candidates: list[str] = Field(description="The first bad one is among these")
    symptom: str = Field(description="What was followed")
    comparisons: int
    steps: list[Step]


def bisect_interpreters(experiment: Experiment, pythons: Sequence[str]) -> Bisection:
    """The first is good, and the last is bad."""
    good, *line = (Revision(python=python) for python in pythons)
    return _bisect(experiment, good, line)


def bisect_commits(experiment: Experiment, good: str, bad: str, python: str | None = None) -> Bisection:
    """Along first parents. If that ends at a merge, the search goes on in the branch that it merged."""
    repository = experiment.repository
    assert repository
    start, end = repository.sha(good), repository.sha(bad)
    if not (line := repository.line_between(start, end)):
        fault = "are the same commit" if start == end else "are not in that order in one history"
        raise InputError(f"--good {good} must be an ancestor of --bad {bad}, but they {fault}")
    found = _bisect(experiment, Revision(python, start), [Revision(python, sha) for sha in line])
    if found.first_bad is None:
        return found
    if branch := repository.merged_branch(found.first_bad):
        experiment.progress(f"{found.first_bad} is a merge. Looking into its branch.")
        try:
            inner = bisect_commits(experiment, *branch, python)
        except (EndsAlikeError, BuildError, InputError) as error:
            experiment.progress(f"The merge itself is the first bad commit: {error}")
        else:
            whole = {"steps": found.steps + inner.steps, "comparisons": found.comparisons + inner.comparisons}
            return inner.model_copy(update=whole)
    commit = read_commit(repository.root, found.first_bad)
    return found.model_copy(update={"subject": commit and commit.subject})


def search(length: int, test: Callable[[int], Outcome]) -> range:
    """Where the first bad one may be, in a line that follows a good one and ends in a bad one."""
    good, bad = -1, length - 1
    skipped = set()
    while untested := [index for index in range(good + 1, bad) if index not in skipped]:
        # The middle of what is untested moves out of a broken stretch as that grows.
        index = untested[len(untested) // 2]
        match test(index):
            case "good":
                good = index
            case "bad":
                bad = index
            case "skipped":
                skipped.add(index)
    return range(good + 1, bad + 1)


@dataclass(frozen=True)
class _Symptom:
    """One case's regressed rows, the best to follow first. Other regressions along the line are ignored."""

    case: Case
    rows: list[Row]


def _bisect(experiment: Experiment, good: Revision, line: Sequence[Revision]) -> Bisection:
    names = [str(revision.ref or revision.python) for revision in line]
    steps: list[Step] = []
    unbuilt: list[int] = []

    def record(index: int, outcome: Outcome, reason: str) -> Outcome:
        steps.append(Step(name=names[index], outcome=outcome, reason=reason))
        experiment.progress(f"{names[index]}: {outcome}. {reason}")
        return outcome

    quiet = replace(experiment, progress=lambda _: None)
    with open_sides(experiment, good) as (base,):
        with open_sides(experiment, line[-1]) as (head,):
            cases = plan_cases(experiment, base, head)
            ends = compare_sides(experiment, base, head, cases)
            symptom = _symptom(ends, {head.result(case, []).key: case for case in cases})
        record(-1, "bad", describe_row(symptom.rows[0]))

        def test(index: int) -> Outcome:
            try:
                with open_sides(experiment, line[index]) as (side,):
                    return record(index, *_examine(quiet, base, side, symptom))
            except (ProbeKilledError, GitError, InputError):
                raise
            except TrackerError as error:
                unbuilt.append(index)
                return record(index, "skipped", str(error))

        candidates = [names[index] for index in search(len(line), test)]
    return Bisection(
        first_bad=candidates[0] if len(candidates) == 1 else None,
        candidates=candidates,
        symptom=describe_row(symptom.rows[0]),
        comparisons=len(steps) - len(unbuilt),
        steps=steps,
    )


def _symptom(ends: Comparison, cases: Mapping[CaseKey, Case]) -> _Symptom:
    # A row that is past its budget at both ends began at no commit between them.
    rows = [
        row for row in ends.rows if row.verdict == "regression" and row.base is not None and _rise(row) > 0
    ]
    if not rows:
        said = " ".join([headline(ends), *ends.notes])
        raise EndsAlikeError(f"the two ends do not differ by a regression ({ends.verdict}). {said}")
    rows = [row for row in rows if row.case == rows[0].case]
    # An exact row needs no repeats and cannot mislead, so it is preferred if it shows much of the rise.
    worst = max(map(_rise, rows))
    rows.sort(key=lambda row: is_noisy(row.metric) or _rise(row) < worst / 2)
    return _Symptom(cases[rows[0].case], rows)


def _examine(experiment: Experiment, base: Side, side: Side, symptom: _Symptom) -> tuple[Outcome, str]:
    """Falls back on the next row where one cannot be judged, as calls under another Python."""
    for followed in symptom.rows:
        narrowed, metric = _following(experiment, followed)
        comparison = compare_sides(narrowed, base, side, [symptom.case], timed=is_noisy(metric))
        rows = {row.metric: row for row in comparison.rows}
        if (failure := rows.get(STATUS)) and failure.verdict == "regression":
            same = failure.head == followed.head or (failure.head == "timeout" and metric != STATUS)
            return "bad" if same else "skipped", f"{describe_row(failure)}: {failure.note}".splitlines()[0]
        if row := rows.get(metric):
            if row.verdict != "inconclusive":
                return "bad" if row.verdict == "regression" else "good", describe_row(row)
        elif metric in (STATUS, COMPILED_FUNCTIONS) and comparison.compared:
            return "good", f"{followed.label}: as at the good end"
    return "skipped", " ".join([headline(comparison), *comparison.notes])


def _following(experiment: Experiment, row: Row) -> tuple[Experiment, str]:
    """Judges that row alone. A large rise raises its threshold, so that a small one before it is passed
    over; a rise near the threshold lowers it, so that noise does not hide it."""
    metric, rise = row.metric, _rise(row)
    if row.head == "timeout":  # a slow side may just make it in time
        metric, rise = "compile_time_s", math.log(16)
    rule = experiment.thresholds.rule(row.workload, metric)
    usual = math.log1p(rule.regression) if rule.regression is not None else math.inf
    exact = metric_named(metric).kind == "count" or math.isinf(rise)
    threshold = 0.0 if exact else math.expm1(max(min(usual, rise / 2), rise / 4))
    rules = [Threshold(metric=name, regression_percent="off", warning_percent="off") for name in METRICS]
    # One exact row is always there, so that the case counts as compared. It must not end the sampling.
    rules.append(Threshold(metric="compile_count", warning_percent=0.0))
    rules.append(
        Threshold(metric=metric, regression_percent=100 * threshold, higher_is_better=rule.higher_is_better)
    )
    samples = experiment.options.samples if is_noisy(metric) else 1
    options = replace(experiment.options, samples=samples, count=metric == "python_calls")
    return replace(experiment, options=options, thresholds=Thresholds(thresholds=rules)), metric


def _rise(row: Row) -> float:
    return math.inf if row.worsening is None else math.log1p(max(row.worsening, 0))
