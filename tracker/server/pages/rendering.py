"""Turns a template into a page."""

from importlib.resources import files
from typing import Any

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined

NAVIGATION = (
    ("/", "Overview"),
    ("/alerts", "Alerts"),
    ("/trends", "Trends"),
    ("/scaling", "Scaling"),
    ("/runs", "Runs"),
    ("/compare", "Compare"),
    ("/workers", "Workers"),
)

templates = Environment(
    loader=FileSystemLoader(str(files("tracker.web") / "templates")),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.globals["NAVIGATION"] = NAVIGATION


def render(request: Request, template: str, status_code: int = 200, **context: Any) -> HTMLResponse:
    """Templates begin every link with `root`, the path under which a proxy serves the dashboard."""
    root = request.scope.get("root_path", "")
    section = "/" + request.scope["path"].removeprefix(root).strip("/").partition("/")[0]
    page = templates.get_template(template).render(context, root=root, section=section, request=request)
    return HTMLResponse(page, status_code)
