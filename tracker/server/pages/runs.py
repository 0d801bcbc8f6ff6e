"""The Runs page, and the page of one run."""

from collections import Counter
from typing import Annotated, Any

from fastapi import APIRouter, Request, Response
from pydantic import Field

from tracker.alert_listings import AlertFilter
from tracker.analysis.findings import findings_of, group_findings
from tracker.document import Run
from tracker.fields import Name
from tracker.listings import RunFilter
from tracker.metrics import PHASES
from tracker.reports.payoffs import payoff_table
from tracker.server.dependencies import DatabaseDep
from tracker.server.pages.cases import case_order, short_labels
from tracker.server.pages.rendering import render
from tracker.server.pages.summaries import CaseSummary
from tracker.server.pages.views import PageNumber, Slice, View
from tracker.store import alerts, catalog, history, runs
from tracker.store.database import Database

RUNS_A_PAGE = 50
CASES_A_PAGE = 50
CASES_IN_DETAIL = 9
# The table has a column for each of these that the run measured.
_COLUMNS = ("compile_count", "graph_op_count", "graph_break_count", "recompile_count", "python_calls")
router = APIRouter()


class RunsView(View):
    track: Name | None = None
    machine: Name | None = None
    environment: Name | None = None
    cursor: Annotated[str, Field(max_length=200)] | None = None


class RunView(View):
    workload: Name | None = None
    page: PageNumber = 1
    case: PageNumber | None = None  # its place among all of the run's cases


@router.get("/runs")
def runs_page(request: Request, database: DatabaseDep) -> Response:
    view = RunsView.of(request)
    page = runs.list_runs(database, RunFilter(**view.model_dump(), limit=RUNS_A_PAGE))
    with database.read() as connection:
        choices = catalog.line_choices(catalog.find_lines(connection))
    return render(request, "runs.html", view=view, page=page, choices=choices)


@router.get("/runs/{run_id}")
def run_page(request: Request, database: DatabaseDep, run_id: str) -> Response:
    run = runs.get_run(database, run_id, details=False)
    return render(request, "run.html", **run_context(database, run, RunView.of(request)))


def run_context(database: Database, run: Run, view: RunView) -> dict[str, Any]:
    cases = {key: CaseSummary(result) for key, result in run.cases().items()}
    keys = sorted(cases, key=case_order)
    numbers = {key: number for number, key in enumerate(keys, 1)}
    workloads = list(dict.fromkeys(key.workload for key in keys))
    listed = [key for key in keys if view.workload in (None, key.workload)]
    if len(listed) > CASES_A_PAGE:
        listed.sort(key=lambda key: cases[key].is_fine)
    part = Slice(total=len(listed), size=CASES_A_PAGE, asked=view.page)
    listed = listed[part.start : part.stop]
    if view.case:
        detailed = keys[view.case - 1 : view.case]
    else:
        detailed = sorted(listed, key=lambda key: cases[key].is_fine)[:CASES_IN_DETAIL]
    details = runs.get_run(database, run.id, detailed).cases() if detailed else {}
    with database.read() as connection:
        previous = history.previous_run(connection, run.id, workloads)
    rows = [cases[key] for key in listed]
    measured = {metric for row in rows for metric, value in row.medians.items() if value}
    has_compiles = "compile_time_s" in measured or any("compile_count" in row.medians for row in rows)
    return {
        "view": view,
        "run": run,
        "previous": previous,
        "alerts": alerts.list_alerts(database, AlertFilter(run=run.id, limit=3), most_changes=1).items,
        "workloads": workloads,
        "case_count": len(cases),
        "troubles": Counter(case.trouble for case in cases.values() if not case.is_fine),
        "part": part,
        "rows": rows,
        "numbers": numbers,
        "labels": short_labels(keys),
        "longest": max((row.seconds or 0 for row in rows), default=0),
        "phases": [phase for phase in PHASES if phase in measured],
        "is_timed": "compile_time_s" in measured,
        "columns": [m for m in _COLUMNS if m in measured]
        if has_compiles
        else sorted(measured)[: len(_COLUMNS)],
        "payoffs": payoff_table(row.result for row in rows),
        "detailed": [CaseSummary(details[key]) for key in detailed],
        "findings": lambda case, kind: group_findings(findings_of(case.result, kind)),
    }
