"""Turns a template into a page."""

from datetime import UTC, datetime
from importlib.resources import files
from typing import Any

import orjson
from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from tracker import display
from tracker.reports.causes import leading_causes
from tracker.server.dependencies import viewer_of
from tracker.server.pages.cases import trend_path
from tracker.server.pages.repositories import commits_url
from tracker.server.pages.views import query_string
from tracker.server.static import static_url

NAVIGATION = (
    ("/", "Overview"),
    ("/alerts", "Alerts"),
    ("/trends", "Trends"),
    ("/scaling", "Scaling"),
    ("/runs", "Runs"),
    ("/compare", "Compare"),
    ("/workers", "Workers"),
)

_AGES = ((365 * 86400, "year"), (30 * 86400, "month"), (86400, "day"), (3600, "hour"), (60, "minute"))


def ago(time: datetime) -> str:
    seconds = (datetime.now(UTC) - time).total_seconds()
    return next(
        (f"{display.counted(seconds // size, unit)} ago" for size, unit in _AGES if seconds >= size),
        "just now",
    )


def script_json(value: Any) -> Markup:
    """With no `<` in it, no text can end the script element that holds it."""
    return Markup(orjson.dumps(value).replace(b"<", rb"\u003c").decode())


templates = Environment(
    loader=FileSystemLoader(str(files("tracker.web") / "templates")),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.filters |= {
    "ago": ago,
    "counted": display.counted,
    "label": display.metric_label,
    "script_json": script_json,
    "value": lambda value, metric="": display.format_value(metric, value),
    "when": lambda time: f"{time.isoformat(' ', 'minutes')[:16]} UTC",
}
templates.globals |= {
    "ABSENT": display.ABSENT,
    "NAVIGATION": NAVIGATION,
    "case_label": display.case_label,
    "change": display.format_change,
    "commits_url": commits_url,
    "leading_causes": leading_causes,
    "query": query_string,
    "static_url": static_url,
    "trend_path": trend_path,
}


def render(request: Request, template: str, status_code: int = 200, **context: Any) -> HTMLResponse:
    """Templates begin every link with `root`, the path under which a proxy serves the dashboard."""
    root = request.scope.get("root_path", "")
    section = "/" + request.scope["path"].removeprefix(root).strip("/").partition("/")[0]
    context |= {"root": root, "section": section, "request": request, "viewer": viewer_of(request)}
    page = templates.get_template(template).render(context)
    return HTMLResponse(page, status_code)
