"""The Alerts page."""

from datetime import UTC, date, datetime, time
from typing import Annotated, Literal, get_args

from fastapi import APIRouter, Request, Response
from pydantic import Field

from tracker.alert_listings import AlertFilter, Severity, State
from tracker.fields import Name
from tracker.server.dependencies import DatabaseDep, ThresholdsDep
from tracker.server.pages.rendering import render
from tracker.server.pages.stories import tell
from tracker.server.pages.views import View
from tracker.store import alerts, catalog

ALERTS_A_PAGE = 15
CHANGES_AN_ALERT = 4
_EXPLAINED = 3
Day = Annotated[date, Field(gt=date(1970, 12, 31), lt=date(9999, 1, 1))]
router = APIRouter()


class AlertsView(View):
    id: Annotated[int, Field(ge=1, lt=2**63)] | None = None
    state: State | None = None
    severity: Severity | None = None
    still_worse: Literal["yes", "no"] | None = None
    workload: Name | None = None
    track: Name | None = None
    machine: Name | None = None
    since: Day | None = None
    until: Day | None = None
    order: Literal["newest", "worst"] = "newest"
    cursor: Annotated[str, Field(max_length=200)] | None = None

    def as_filter(self) -> AlertFilter:
        return AlertFilter(
            **self.model_dump(include={"severity", "workload", "track", "machine", "order", "cursor"}),
            state=[self.state] if self.state else [],
            still_worse=self.still_worse and self.still_worse == "yes",
            since=self.since and datetime.combine(self.since, time.min, UTC),
            until=self.until and datetime.combine(self.until, time.max, UTC),
            limit=ALERTS_A_PAGE,
        )


@router.get("/alerts")
def alerts_page(request: Request, database: DatabaseDep, thresholds: ThresholdsDep) -> Response:
    view = AlertsView.of(request)
    if view.id:
        [story] = tell(database, thresholds, [alerts.get_alert(database, view.id)], explained=1)
        return render(request, "alert.html", story=story)
    wanted = view.as_filter()
    page = alerts.list_alerts(database, wanted, most_changes=CHANGES_AN_ALERT)
    with database.read() as connection:
        choices = catalog.line_choices(catalog.find_lines(connection))
        choices["workload"] = catalog.workload_names(connection)
    still_worse = wanted.model_copy(update={"still_worse": True})
    return render(
        request,
        "alerts.html",
        view=view,
        choices=choices,
        states=get_args(State),
        stories=tell(database, thresholds, page.items, _EXPLAINED),
        next=page.next,
        total=alerts.count_alerts(database, wanted),
        still_worse=0 if view.still_worse == "no" else alerts.count_alerts(database, still_worse),
    )
