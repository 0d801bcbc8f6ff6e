"""Measures two sides in turn, for as long as the verdict is open."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from tracker.analysis.comparison import compare_runs, compare_without_base
from tracker.analysis.comparison_model import Comparison
from tracker.analysis.comparison_noise import MAX_PAIRS
from tracker.display import counted
from tracker.document import Result, Sample, worst_status
from tracker.errors import InputError
from tracker.experiments.sides import Experiment, Revision, Side, at_once, count_sides, open_sides
from tracker.measure.cases import Case

# How the head's workload file fails on a base that lacks what it uses. That is no failure that was mended.
_MISFITS = ("ImportError", "ModuleNotFoundError", "AttributeError", "TypeError", "FileNotFoundError")


@dataclass
class _Trial:
    """One case's samples."""

    case: Case
    base: list[Sample] = field(default_factory=list)
    head: list[Sample] = field(default_factory=list)
    pairs: int = 0

    @property
    def healthy(self) -> bool:
        return worst_status(self.base + self.head) == "ok"

    @property
    def misfit(self) -> str | None:
        message = str(self.base[0].message)
        return message if self.base[0].status == "error" and message.startswith(_MISFITS) else None


def run_ab(experiment: Experiment, base: Revision, head: Revision) -> Comparison:
    if experiment.repository and head.ref and not experiment.workload.built_in:
        source = experiment.repository.file_at(experiment.repository.sha(head.ref), experiment.workload.path)
        experiment = replace(experiment, source=source)
    with open_sides(experiment, base, head) as (before, after):
        return compare_sides(experiment, before, after, plan_cases(experiment, before, after))


def plan_cases(experiment: Experiment, base: Side, head: Side) -> list[Case]:
    """If only the head cannot import the workload, that is an error of the head, which samples will show."""
    try:
        return head.plan(experiment.axes)
    except InputError as error:
        try:
            return base.plan(experiment.axes)
        except InputError:
            raise error from None


def compare_sides(
    experiment: Experiment, base: Side, head: Side, cases: Sequence[Case], timed: bool = True
) -> Comparison:
    """Unless times are judged, a side need not repeat a sample that it took for another comparison."""
    trials = [_Trial(case) for case in cases]
    at_once([base, head], lambda side: side.probe.prepare())

    def take_pair(index: int) -> None:
        trial = trials[index]
        turns = [(base, trial.base), (head, trial.head)]
        # Each goes first in turn, so that neither gains from its place or from a steady drift.
        for side, samples in reversed(turns) if trial.pairs % 2 else turns:
            samples.append(side.sample(trial.case, again=timed))
        trial.pairs += 1
        if trial.pairs == 1 and experiment.options.count and trial.healthy:
            for (_, samples), sample in zip(turns, count_sides([base, head], trial.case), strict=True):
                samples.append(sample)

    def judge(final: bool) -> tuple[Comparison, list[int]]:
        results = [head.result(trial.case, trial.head) for trial in trials]
        comparison = _judge(experiment, base, head, trials, results, final)
        undecided = {row.case for row in comparison.rows if row.open}
        return comparison, [i for i, result in enumerate(results) if result.key in undecided]

    def next_pairs(pair: int, wanted: Sequence[int]) -> bool:
        if wanted := [index for index in wanted if trials[index].healthy]:
            least, cases = experiment.options.samples, counted(len(wanted), "case")
            experiment.progress(
                f"Pair {pair} of {least}: {cases}"
                if pair <= least
                else f"Pair {pair} of at most {MAX_PAIRS}: {cases} that noise leaves open"
            )
        for index in wanted:
            take_pair(index)
        return bool(wanted)

    comparison = sample_until_clear(next_pairs, judge, len(trials), experiment.options.samples)
    comparison.pairs = max(trial.pairs for trial in trials)
    return comparison


def sample_until_clear(
    take_pairs: Callable[[int, Sequence[int]], bool],
    judge: Callable[[bool], tuple[Comparison, list[int]]],
    cases: int,
    least: int,
) -> Comparison:
    """The stopping rule. `take_pairs` adds the nth pair to some cases, and says whether it could.
    `judge` gives a comparison, final or not, and the cases that more pairs could turn."""
    wanted: Sequence[int] = range(cases)
    for pair in range(1, max(least, MAX_PAIRS) + 1):
        if pair > least:
            comparison, wanted = judge(False)
            if comparison.verdict == "regression":
                break
        if not take_pairs(pair, wanted):
            break
    return judge(True)[0]


def _judge(
    experiment: Experiment, base: Side, head: Side, trials: Sequence[_Trial], after: list[Result], final: bool
) -> Comparison:
    notes = ["The workload's file differs in the base. Both sides ran the head's."] * base.replaced
    before = []
    for trial, counterpart in zip(trials, after, strict=True):
        if trial.misfit:
            notes.append(f"The base cannot run the head's workload: {trial.misfit.splitlines()[0][:300]}")
            continue
        result = base.result(trial.case, trial.base)
        setups = [f"{side.backend}, {side.mode}" for side in (result, counterpart)]
        if trial.healthy and setups[0] != setups[1]:
            notes.append("The backend or the mode differs ({} against {}).".format(*setups))
        before.append(result.model_copy(update={"backend": counterpart.backend, "mode": counterpart.mode}))
    notes = list(dict.fromkeys(notes))
    if before:
        runs = base.run(before), head.run(after)
        comparison = compare_runs(*runs, experiment.thresholds, paired=True, final=final)
    else:
        comparison = compare_without_base(head.run(after), experiment.thresholds, notes.pop())
    comparison.notes[:0] = notes
    for described, side in ((comparison.base, base), (comparison.head, head)):
        if described:
            described.name = side.name
    return comparison
