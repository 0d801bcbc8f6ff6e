"""Judges a head run against a base run, and says why it is worse."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from statistics import median

from tracker.analysis import comparison_causes as causes
from tracker.analysis.comparison_model import Comparison, Row, Side
from tracker.analysis.comparison_rows import NOISY, Case, judge_metrics, judge_status
from tracker.analysis.payoff import median_of
from tracker.display import case_label
from tracker.document import UNKNOWN, CaseKey, Result, Run
from tracker.metrics import COMPILED_FUNCTIONS, STATUS, Kind, metric_named
from tracker.thresholds import VERDICTS, Thresholds, Verdict

# Gives the base and the head again, with their config dumps and the details of these cases.
LoadDetails = Callable[[Collection[CaseKey]], tuple[Run, Run]]
# Details are large, and the worst cases show the cause.
MOST_EXPLAINED = 8
WORSE = ("regression", "warning")
# When one of these regresses, less was compiled, and whatever fell with it is no gain.
_COMPILED_LESS = (STATUS, COMPILED_FUNCTIONS, "failed_compile_count", "recompile_limit_count")


def compare_runs(
    base: Run,
    head: Run,
    thresholds: Thresholds,
    load_details: LoadDetails | None = None,
    *,
    paired: bool = False,
    final: bool = True,
) -> Comparison:
    """With `load_details`, the runs may be outlines. `paired` samples were taken in turn, as `ab` does,
    and unless that is `final`, rows that more pairs could turn are inconclusive."""
    base_cases = base.cases()
    cases = _match(base_cases, head.cases())
    left_out, notes = _not_comparable(base, head)
    for case in cases:
        judge_status(case)
    judge_metrics(cases, thresholds, left_out, paired, final, head.machine.cores)

    shrunk = [case for case in cases if _ops_halved(case)]
    worse = [case for case in cases if case.base and any(row.verdict in WORSE for row in case.rows)]
    worse = sorted(worse, key=lambda case: min(map(_rank, case.rows)))[:MOST_EXPLAINED]
    if load_details and (worse or shrunk or base.environment.configs != head.environment.configs):
        base, head = load_details({r.key for case in worse + shrunk for r in (case.base, case.head) if r})
        details = base.cases(), head.cases()
        for case in worse + shrunk:
            case.base, case.head = case.base and details[0][case.base.key], details[1][case.key]
    for case in shrunk:
        _judge_lost_functions(case)
    for case in cases:
        _discount_false_gains(case)

    rows = sorted((row for case in cases for row in case.rows), key=_rank)
    compared = sum(any(row.base is not None for row in case.rows) for case in cases)
    matched = {case.base.key for case in cases if case.base}
    pairs = [(case.base, case.head) for case in worse if case.base]
    return Comparison(
        verdict=_verdict(rows, compared),
        compared=compared,
        base=describe_side(base),
        head=describe_side(head),
        rows=rows,
        only_base=[key for key in base_cases if key not in matched],
        only_head=[case.key for case in cases if not case.base],
        notes=notes + _case_notes(cases, thresholds, paired),
        graph_breaks=causes.new_findings(pairs, "graph_breaks"),
        recompiles=causes.new_findings(pairs, "recompiles"),
        phases=[] if "time" in left_out else causes.phase_growth(pairs),
        functions=[] if "calls" in left_out else causes.function_growth(pairs),
        config=causes.config_differences(base, head, pairs),
        toolchain=causes.toolchain_differences(base, head),
    )


def compare_without_base(head: Run, thresholds: Thresholds, reason: str) -> Comparison:
    """Failures and budgets need no base."""
    comparison = compare_runs(head.model_copy(update={"results": []}), head, thresholds)
    return comparison.model_copy(update={"base": None, "notes": [reason]})


def describe_side(run: Run) -> Side:
    return Side(
        runs=[run.id],
        track=run.track,
        machine=run.machine.name,
        environment=run.environment.name,
        torch=run.environment.torch,
        commit=run.commit and run.commit.sha,
        dirty=bool(run.commit and run.commit.dirty),
        repository=run.commit and run.commit.repository,
    )


def _match(base: dict[CaseKey, Result], head: dict[CaseKey, Result]) -> list[Case]:
    """A case is labelled with the backend that ran, so one that compiled nothing may have lost its label."""
    cases = [Case(key, base.get(key), result) for key, result in head.items()]
    spare: dict[CaseKey, list[Result]] = defaultdict(list)
    for key, result in base.items():
        if key not in head:
            spare[key._replace(backend="", mode="")].append(result)
    for index, case in enumerate(cases):
        others = spare[case.key._replace(backend="", mode="")] if case.base is None else []
        if len(others) == 1 and any(map(_lost_label, (others[0], case.head))):
            cases[index] = Case(case.key, others.pop(), case.head)
    return cases


def _lost_label(result: Result) -> bool:
    return result.status != "ok" or median_of(result, "compile_count") == 0


def _not_comparable(base: Run, head: Run) -> tuple[set[Kind], list[str]]:
    left_out: set[Kind] = set()
    notes = []
    facts = [(getattr(base.machine, f), getattr(head.machine, f)) for f in ("name", "cpu", "gpu", "cores")]
    if differing := [(old, new) for old, new in facts if old and new and old != new]:
        left_out.update(NOISY)
        notes.append("Times are not judged: the hardware differs ({} against {}).".format(*differing[0]))
    elif head.machine.name == UNKNOWN:
        notes.append("Neither run names its machine. Times are judged as if the hardware were the same.")
    old, new = base.environment.python_minor, head.environment.python_minor
    if old and new and old != new:
        left_out.add("calls")
        notes.append(f"Calls are not judged: Python differs ({old} against {new}).")
    return left_out, notes


def _ops_halved(case: Case) -> bool:
    # Where nothing was compiled, no record states the ops.
    after = case.after.get("graph_op_count", [0] if case.after.get("compile_count", [1])[0] == 0 else [])
    before = median(case.before.get("graph_op_count", [0]))
    return bool(before and after) and median(after) <= before / 2


def _judge_lost_functions(case: Case) -> None:
    before, after = (causes.compiled_functions(result) for result in (case.base or case.head, case.head))
    compiles = [median(side.get("compile_count", [math.nan])) for side in (case.before, case.after)]
    if before and (after or compiles[1] == 0):
        if lost := before - after:
            note = f"no longer compiled: {', '.join(sorted(lost))}"
            case.add_row(COMPILED_FUNCTIONS, before.total(), after.total(), "regression", note=note)
    elif compiles[1] == 0:
        case.add_row(COMPILED_FUNCTIONS, compiles[0], 0, "regression", note="nothing is compiled any more")
    elif compiles[1] < compiles[0] and not any(case.before.get("recompile_count", [])):
        note = "half the ops are gone, and no record says whether a function is no longer compiled"
        case.add_row(COMPILED_FUNCTIONS, compiles[0], compiles[1], "inconclusive", note=note)


def _discount_false_gains(case: Case) -> None:
    if any(row.metric in _COMPILED_LESS and row.verdict in VERDICTS[:3] for row in case.rows):
        for row in case.rows:
            if row.verdict == "improvement":
                row.verdict, row.note = "inconclusive", "no gain, since less was compiled"


def _size(row: Row) -> float:
    return math.inf if row.worsening is None else abs(row.worsening)


def _rank(row: Row) -> tuple[int, bool, float]:
    return VERDICTS.index(row.verdict), row.metric not in _COMPILED_LESS, -_size(row)


def _verdict(rows: Sequence[Row], compared: int) -> Verdict:
    """The worst row's, except that a clear gain outweighs smaller rises that are within noise."""
    worst = rows[0].verdict if rows else "inconclusive"
    if worst == "inconclusive":
        doubts = [row for row in rows if row.verdict == "inconclusive"]
        gain = max((_size(row) for row in rows if row.verdict == "improvement"), default=0)
        if all(row.worsening is not None and row.worsening < gain for row in doubts) and gain:
            return "improvement"
    return worst if compared or worst in WORSE else "inconclusive"


def _case_notes(cases: Iterable[Case], thresholds: Thresholds, paired: bool) -> list[str]:
    reasons: dict[str, list[CaseKey]] = defaultdict(list)
    for case in cases:
        if case.base is None:
            continue
        before, after = case.base.status, case.head.status
        if (before, after) != ("ok", "ok"):
            if not any(row.metric == STATUS for row in case.rows):
                reasons[
                    f"Not judged in full, with status {before} in the base and {after} in the head"
                ].append(case.key)
            continue
        if case.under_load and not paired:
            reasons["Measured under load, so times get a wider margin"].append(case.key)
        if case.base.source_hash and case.head.source_hash not in (None, case.base.source_hash):
            reasons["The workload's file was edited"].append(case.key)
        for metric in sorted(case.before.keys() ^ case.after.keys()):
            if thresholds.rule(case.key.workload, metric).judges:
                side = "head" if metric in case.before else "base"
                reasons[f"{metric_named(metric).label}: not judged, since the {side} lacks it"].append(
                    case.key
                )
    return [f"{reason}: {name_cases(keys)}." for reason, keys in reasons.items()]


def name_cases(keys: Sequence[CaseKey], most: int = 5) -> str:
    more = f" and {len(keys) - most} more" if len(keys) > most else ""
    return "; ".join(map(case_label, keys[:most])) + more
