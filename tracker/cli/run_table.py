"""A run that was just measured, for the terminal: a row a case, then whatever needs saying."""

import statistics
from collections.abc import Iterator

from tracker.analysis.payoff import IMPL, NOTHING_COMPILED, meant_to_be_eager, median_of, nothing_compiled
from tracker.display import case_label, format_value, printable
from tracker.document import Result, Run, Sample
from tracker.metrics import PHASES
from tracker.reports.columns import print_columns
from tracker.reports.payoffs import payoff_table

_COLUMNS = {
    "dynamo_s": "Dynamo",
    "aot_autograd_s": "AOTAutograd",
    "inductor_s": "Inductor",
    "codegen_s": "Codegen",
    "backward_s": "Backward",
    "autotune_s": "Autotune",
    "graph_op_count": "Ops",
    "compile_count": "Compiles",
    "recompile_count": "Recompiles",
    "graph_break_count": "Breaks",
    "cache_hit_count": "Cache hits",
    "python_calls": "Python calls",
}
_MESSAGE_LINES = 6
_STACK_LINES = 4
# Below this, other processes barely move a compile's time.
_NOTABLE_LOAD = 0.5


def print_run(run: Run) -> None:
    """A column that holds nothing but zeros is left out."""
    shown = [name for name in _COLUMNS if any(_shown(result, name) for result in run.results)]
    rows = [
        [
            case_label(result.key),
            result.status,
            _compile_time(result),
            *(format_value(name, _shown(result, name)) for name in shown),
        ]
        for result in run.results
    ]
    print_columns(["Case", "Status", "Compile time", *map(_COLUMNS.__getitem__, shown)], rows)
    if table := payoff_table(run.results):
        print(f"\nOne later step, with {table.threads}:")
        print_columns(table.header, table.rows)
    for line in notes(run):
        print(printable(line))


def notes(run: Run) -> Iterator[str]:
    for result in run.results:
        label = case_label(result.key)
        failed = {(s.counted, s.status): s for s in result.samples if s.status != "ok"}
        for sample in failed.values():
            yield from _failure(f"{label}, counting calls" if sample.counted else label, sample)
        remarks = [s.message for s in result.samples if s.status == "ok" and s.message]
        yield from (f"{label}: {line}" for line in dict.fromkeys("\n".join(remarks).splitlines()))
        if nothing_compiled(result) and not meant_to_be_eager(result.backend, result.all_params.get(IMPL)):
            yield f"{label}: nothing was compiled. The step ran eagerly, so it has no compile time to judge."
        if median_of(result, "recompile_limit_count"):
            yield f"{label}: hit the recompile limit, and ran eagerly from then on."
        elif median_of(result, "failed_compile_count") and not nothing_compiled(result):
            yield f"{label}: a compile failed, and that function ran eagerly."
    loads = [s.load for result in run.results for s in result.samples if s.load is not None and not s.counted]
    if loads and (load := statistics.median(loads)) >= max(_NOTABLE_LOAD, (run.machine.cores or 0) / 4):
        yield f"Other processes kept {load:.1f} cores busy, so times are less certain than counts."


def _shown(result: Result, metric: str) -> float | None:
    """The little time that it takes to compile nothing is no compile time."""
    return None if metric in PHASES and nothing_compiled(result) else median_of(result, metric)


def _compile_time(result: Result) -> str:
    if nothing_compiled(result):
        return NOTHING_COMPILED
    times, median = result.values("compile_time_s"), median_of(result, "compile_time_s")
    text = format_value("compile_time_s", median)
    if median and len(times) > 1:
        text += f" \N{PLUS-MINUS SIGN}{(max(times) - min(times)) / 2 / median:.0%}"
    return text


def _failure(label: str, sample: Sample) -> Iterator[str]:
    first, *more = [line for line in (sample.message or "").splitlines() if line.strip()] or [""]
    yield f"{label}: {sample.status}: {first}"
    frames = [line.strip() for line in (sample.stack or "").splitlines() if line.startswith('  File "')]
    # A traceback ends at the innermost frame, while the dump of a hung process begins with it.
    frames = frames[-_STACK_LINES:] if "Traceback" in (sample.stack or "") else frames[:_STACK_LINES]
    yield from (f"    {line}" for line in [*more[:_MESSAGE_LINES], *frames])
