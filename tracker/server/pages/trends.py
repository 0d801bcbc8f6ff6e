"""The Trends page: a chart for each workload on each line."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any, Literal

from fastapi import APIRouter, Request, Response
from pydantic import Field

from tracker.display import format_params
from tracker.document import CaseKey
from tracker.fields import Name
from tracker.metrics import STATUS
from tracker.server.dependencies import DatabaseDep
from tracker.server.pages.cases import HEADLINE_METRICS, case_order, metric_choices, value_order
from tracker.server.pages.groups import alerted_first, choose_groups, headline_metric, worst_open_alerts
from tracker.server.pages.rendering import render
from tracker.server.pages.trend_charts import LATEST_POINTS, Chart, Period, read_chart
from tracker.server.pages.views import Names, PageNumber, Slice, Text, View
from tracker.store import alerts, catalog
from tracker.store.database import Connection, Database
from tracker.store.history import COUNTS

CHARTS_A_PAGE = 12
CASES_A_CHART = 24  # eight colours in three dashes
# Once a page has read this many, the browser fetches its other charts as they near the screen.
_POINTS_A_PAGE = 5000
_SETUP = ("device", "backend", "mode", "cache")
_PARAM_FILTERS = 3  # twice as many for a single workload
router = APIRouter()


class TrendsView(View):
    workload: Names = Field([])
    metric: Name | None = None
    param: list[Text] = Field([], max_length=200)  # NAME=VALUE
    params: Text | None = None  # one case's, exactly
    track: Name | None = None
    machine: Name | None = None
    environment: Name | None = None
    device: Name | None = None
    backend: Name | None = None
    mode: Name | None = None
    cache: Name | None = None
    period: Period = "latest"
    x: Literal["commit", "date", "torch"] | None = None
    scale: Literal["absolute", "log", "percent"] | None = None
    page: PageNumber = 1
    cases: PageNumber = 1

    def admits(self, case: CaseKey) -> bool:
        if any(getattr(self, field) not in (None, getattr(case, field)) for field in (*_SETUP, "params")):
            return False
        if not self.param:
            return True
        own = {format_params({name: value}) for name, value in json.loads(case.params).items()}
        return _names(self.param) == _names(own.intersection(self.param))

    def settings_of(self, name: str) -> list[str]:
        return [setting for setting in self.param if setting.startswith(f"{name}=")]

    def chart_query(self, chart: Chart, **changes: Any) -> str:
        """This view, with that chart alone."""
        line = chart.group.line
        place = {"track": line.track, "machine": line.machine, "environment": line.environment}
        return self.query(**{"workload": chart.group.workload, "page": None} | place | changes)


@router.get("/trends")
def trends(request: Request, database: DatabaseDep) -> Response:
    return render(request, "trends.html", **trends_context(database, TrendsView.of(request)))


@router.get("/trends/chart")
def one_chart(request: Request, database: DatabaseDep) -> Response:
    """The part of the page that was left for later."""
    return render(request, "trend_chart.html", **trends_context(database, TrendsView.of(request)))


def trends_context(database: Database, view: TrendsView) -> dict[str, Any]:
    metrics = [*([view.metric] if view.metric else HEADLINE_METRICS), *COUNTS]
    worst = [] if view.workload else worst_open_alerts(database)
    with database.read() as connection:
        lines, groups = choose_groups(
            connection, metrics, view.workload, view.track, view.machine, view.environment
        )
        alerted_first(groups, worst)
        charts = [chart for group in groups if (chart := _chart(connection, group, view))]
        choices: dict[str, Any] = {
            "workload": catalog.workload_names(connection),
            "metric": metric_choices(catalog.metric_names(connection, groups)),
        }
    part = Slice(total=len(charts), size=CHARTS_A_PAGE, asked=view.page)
    charts = charts[part.start : part.stop]
    _read_charts(database, charts, view)
    cases = [case for group in groups for case, series in group.cases.items() if STATUS in series]
    choices |= {field: sorted({getattr(case, field) for case in cases}) for field in _SETUP}
    choices |= catalog.line_choices(lines)
    return {
        "view": view,
        "charts": charts,
        "part": part,
        "choices": choices,
        "param_choices": _param_choices(cases, view),
        "latest_points": LATEST_POINTS,
    }


def _read_charts(database: Database, charts: list[Chart], view: TrendsView) -> None:
    changes = alerts.changes_of_series(database, [series for chart in charts for series in chart.series_ids])
    budget = _POINTS_A_PAGE
    with database.read() as connection:
        for chart in charts:
            if budget > 0:
                budget -= read_chart(connection, chart, view.period, changes)
            if chart.spec:
                chart.spec["x"] = view.x or ("torch" if chart.group.line.by_version else "commit")
                chart.spec["scale"] = view.scale or ("log" if chart.is_wide else "absolute")


def _chart(connection: Connection, group: catalog.Group, view: TrendsView) -> Chart | None:
    metric = view.metric or headline_metric(connection, group)
    # A case that has never got as far as a compile time still has its failures to show.
    needed = {metric, STATUS} if metric == "compile_time_s" else {metric}
    cases = [case for case, series in group.cases.items() if needed & series.keys() and view.admits(case)]
    if not cases:
        return None
    part = Slice(total=len(cases), size=CASES_A_CHART, asked=view.cases)
    return Chart(group, metric, sorted(cases, key=case_order)[part.start : part.stop], part)


def _names(settings: Iterable[str]) -> set[str]:
    return {setting.partition("=")[0] for setting in settings}


def _param_choices(cases: list[CaseKey], view: TrendsView) -> dict[str, list[tuple[str, str]]]:
    """For each param that tells cases apart, or that is filtered on: its settings, and their values."""
    values: dict[str, dict[str, Any]] = defaultdict(dict)
    uses: Counter[str] = Counter()
    distinct = {case.params for case in cases}
    for params in distinct:
        for name, value in json.loads(params).items():
            values[name][format_params({name: value})] = value
            uses[name] += 1
    varied = [name for name in sorted(values) if len(values[name]) > 1 or uses[name] < len(distinct)]
    most = _PARAM_FILTERS * (2 if len({case.workload for case in cases}) == 1 else 1)
    names = set(sorted(varied, key=uses.__getitem__, reverse=True)[:most]) | _names(view.param)
    return {
        name: [
            (setting, setting.removeprefix(f"{name}="))
            for setting in sorted(values[name], key=lambda setting: value_order(values[name][setting]))
        ]
        for name in sorted(names)
    }
