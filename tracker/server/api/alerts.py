"""Routes for alerts."""

from typing import Annotated

from fastapi import APIRouter, Query

from tracker.alert_listings import Alert, AlertFilter, AlertPatch
from tracker.listings import Page
from tracker.server.dependencies import DatabaseDep
from tracker.store import alerts

router = APIRouter(tags=["alerts"])


@router.get("/alerts")
def list_alerts(database: DatabaseDep, wanted: Annotated[AlertFilter, Query()]) -> Page[Alert]:
    """An alert is the changes for the worse that begin at one point."""
    return alerts.list_alerts(database, wanted)


@router.get("/alerts/{id}")
def get_alert(database: DatabaseDep, id: int) -> Alert:
    """An alert keeps its id, even once it is withdrawn."""
    return alerts.get_alert(database, id)


@router.patch("/alerts/{id}")
def update_alert(database: DatabaseDep, id: int, patch: AlertPatch) -> Alert:
    """Sets its state, note or link."""
    return alerts.update_alert(database, id, patch)
