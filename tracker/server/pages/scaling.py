"""The Scaling page: how one workload's cost grows along a sweep."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from fastapi import APIRouter, Request, Response

from tracker.analysis.explanation import costliest_sweeps
from tracker.analysis.scaling import SCALED_METRICS, FunctionGrowth, Sweep, find_sweeps, function_growth
from tracker.document import Run
from tracker.fields import Name
from tracker.listings import RunFilter
from tracker.metrics import PHASES, STATUS
from tracker.server.dependencies import DatabaseDep
from tracker.server.pages import growth_figures as figures
from tracker.server.pages.cases import metric_choices, run_choices
from tracker.server.pages.groups import choose_groups
from tracker.server.pages.rendering import render
from tracker.server.pages.views import PageNumber, Slice, View
from tracker.store import catalog, runs
from tracker.store.catalog import Group, Latest
from tracker.store.database import Database

SWEEPS_A_PAGE = 12
FUNCTIONS_SHOWN = 12
_RUNS_TRIED = 3
_SIZES_IN_DETAIL = 8
router = APIRouter()


class ScalingView(View):
    run: Name | None = None
    overlay: Name | None = None
    workload: Name | None = None
    param: Name | None = None
    metric: Name = "compile_time_s"
    page: PageNumber = 1


@router.get("/scaling")
def scaling_page(request: Request, database: DatabaseDep) -> Response:
    view = ScalingView.of(request)
    with database.read() as connection:
        groups = [group for group in choose_groups(connection, [])[1] if len(group.cases) > 1]
        wanted = [group for group in groups if group.workload == view.workload] or groups
        latest = catalog.latest_points(connection, [s[STATUS] for g in wanted[:50] for s in g.cases.values()])
    if view.run:
        run = runs.get_run(database, view.run, details=False)
        sweeps = sweeps_of(run, view.workload)
    elif found := latest_sweeps(database, wanted, latest, view.workload):
        run, sweeps = found
    else:
        return render(request, "scaling.html", view=view, run=None, strands=[])
    context = scaling_context(database, view, run, sweeps) if sweeps else {"strands": []}
    workloads = {result.workload for result in run.results if result.params}
    workloads |= set() if view.run else {group.workload for group in groups}
    return render(request, "scaling.html", view=view, run=run, workloads=sorted(workloads), **context)


def sweeps_of(run: Run, workload: str | None) -> list[Sweep]:
    """Those of that workload if the run sweeps it, and otherwise of the first that it does."""
    for name in dict.fromkeys([workload, *(result.workload for result in run.results if result.params)]):
        if sweeps := find_sweeps(result for result in run.results if result.workload == name):
            return sweeps
    return []


def latest_sweeps(
    database: Database, groups: Iterable[Group], latest: dict[int, Latest], workload: str | None = None
) -> tuple[Run, list[Sweep]] | None:
    """The newest run with a sweep, from the first line that has one. `latest` has the cases' statuses."""
    candidates: dict[int, dict[str, bytes]] = {}
    for group in groups:
        points = [point for series in group.cases.values() if (point := latest.get(series[STATUS]))]
        if len(points) > 1:
            candidates.setdefault(group.line.id, {}).update({point.run: point.sort_key for point in points})
    newest = [run for keys in candidates.values() for run in sorted(keys, key=keys.__getitem__, reverse=True)]
    for run_id in newest[:_RUNS_TRIED]:
        run = runs.get_run(database, run_id, details=False)
        if sweeps := sweeps_of(run, workload):
            return run, sweeps
    return None


def scaling_context(database: Database, view: ScalingView, run: Run, sweeps: list[Sweep]) -> dict[str, Any]:
    params = figures.swept_params(sweeps)
    param = view.param if view.param in params else params[0]
    every = figures.strands_of([sweep for sweep in sweeps if sweep.param == param])
    part = Slice(total=len(every), size=SWEEPS_A_PAGE, asked=view.page)
    own = strands = every[part.start : part.stop]
    workload = sweeps[0].case.workload
    overlay = runs.get_run(database, view.overlay, details=False) if view.overlay else None
    if overlay:
        strands = figures.underlay(own, sweeps_of(overlay, workload))
    costliest = max(own, key=lambda strand: max(strand.points(view.metric).values(), default=0))
    counted = next(iter(costliest_sweeps(strand.sweep for strand in own)), None)
    recent = runs.list_runs(database, RunFilter(track=run.track, limit=40)).items
    measured = {name for s in own for r in s.sweep.results.values() for x in r.samples for name in x.metrics}
    return {
        "workload": workload,
        "param": param,
        "params": params,
        "metrics": metric_choices(measured),
        "run_choices": run_choices(other for other in recent if workload in other.workloads),
        "overlay": overlay,
        "part": part,
        "strands": strands,
        "costliest": costliest,
        "fits": [(strand, strand.fit(view.metric)) for strand in strands],
        "op_fits": [(strand, strand.fit(figures.OPS)) for strand in strands],
        "phase_fits": [fit for m in SCALED_METRICS if m in PHASES and (fit := costliest.fit(m))],
        "against_size": figures.against_size(strands, view.metric),
        "ops_against_size": figures.against_size(strands, figures.OPS),
        "against_ops": figures.against_ops(strands, view.metric),
        "heat_map": figures.heat_map(own, view.metric),
        "counted": counted and next(strand for strand in own if strand.sweep is counted),
        "functions": _growing_functions(database, run, counted) if counted else [],
    }


def _growing_functions(database: Database, run: Run, sweep: Sweep) -> list[FunctionGrowth]:
    counted = [(size, result) for size, result in sweep.results.items() if result.values("python_calls")]
    keys = {size: result.key for size, result in counted[-_SIZES_IN_DETAIL:]}
    details = runs.get_run(database, run.id, set(keys.values())).cases()
    detailed = replace(sweep, results={size: details[key] for size, key in keys.items()})
    return function_growth(detailed, most=FUNCTIONS_SHOWN)
