"""The Overview page: whether compiling got slower, where, since when and why."""

from datetime import UTC, datetime
from typing import Any

from fastapi import APIRouter, Request, Response

from tracker.alert_listings import AlertFilter
from tracker.listings import RunFilter
from tracker.metrics import STATUS
from tracker.server.dependencies import DatabaseDep, ThresholdsDep
from tracker.server.pages import growth_figures as figures
from tracker.server.pages.cases import HEADLINE_METRICS
from tracker.server.pages.groups import alerted_first, choose_groups, worst_open_alerts
from tracker.server.pages.rendering import render
from tracker.server.pages.scaling import SWEEPS_A_PAGE, latest_sweeps
from tracker.server.pages.standings import failures, standings
from tracker.server.pages.stories import tell
from tracker.server.pages.views import PageNumber, Slice, View
from tracker.store import alerts, catalog, runs
from tracker.store.catalog import Group, Latest
from tracker.store.database import Database
from tracker.store.history import COUNTS
from tracker.store.workers import list_workers

ALERTS_SHOWN = 5
WORKLOADS_A_PAGE = 20
router = APIRouter()


class OverviewView(View):
    page: PageNumber = 1


@router.get("/")
def overview(request: Request, database: DatabaseDep, thresholds: ThresholdsDep) -> Response:
    view = OverviewView.of(request)
    worst = worst_open_alerts(database)
    with database.read() as connection:
        _, groups = choose_groups(connection, [*HEADLINE_METRICS, *COUNTS])
        statuses = catalog.latest_points(connection, [s[STATUS] for g in groups for s in g.cases.values()])
        alerted_first(groups, worst)
        part = Slice(total=len(groups), size=WORKLOADS_A_PAGE, asked=view.page)
        shown = list(standings(connection, groups[part.start : part.stop], statuses, worst))
    return render(
        request,
        "overview.html",
        view=view,
        workers=list_workers(database, datetime.now(UTC)),
        newest=next(iter(runs.list_runs(database, RunFilter(limit=1)).items), None),
        stories=tell(database, thresholds, worst[:ALERTS_SHOWN], explained=1),
        regressions=alerts.count_alerts(database, AlertFilter(state=["open"], severity="regression")),
        warnings=alerts.count_alerts(database, AlertFilter(state=["open"], severity="warning")),
        acknowledged=alerts.count_alerts(database, AlertFilter(state=["acknowledged"], still_worse=True)),
        failures=list(failures(groups, statuses)),
        standings=shown,
        points=max((len(standing.curve.values) for standing in shown), default=0),
        part=part,
        sweep=_latest_sweep(database, groups, statuses),
    )


def _latest_sweep(
    database: Database, groups: list[Group], statuses: dict[int, Latest]
) -> dict[str, Any] | None:
    """So that a single run already has something to plot."""
    if not (found := latest_sweeps(database, groups, statuses)):
        return None
    run, sweeps = found
    param = figures.swept_params(sweeps)[0]
    strands = figures.strands_of([sweep for sweep in sweeps if sweep.param == param])[:SWEEPS_A_PAGE]
    charts = {metric: figures.against_size(strands, metric) for metric in ("compile_time_s", figures.OPS)}
    charts = {metric: chart for metric, chart in charts.items() if chart}
    return {"run": run, "param": param, "strands": strands, "charts": charts} if charts else None
