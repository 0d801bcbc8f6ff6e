"""Does at start-up what would otherwise make the first visit to each page several times slower."""

from contextlib import suppress
from datetime import UTC, datetime

from fastapi import Request

from tracker.alert_listings import AlertFilter
from tracker.analysis.comparison import compare_runs
from tracker.document import Run
from tracker.errors import NotFoundError
from tracker.listings import RunFilter
from tracker.metrics import STATUS
from tracker.reports.markdown import render_markdown
from tracker.server.pages.rendering import templates
from tracker.server.static import static_file
from tracker.store import alerts, catalog, history, runs
from tracker.store.database import Database
from tracker.thresholds import Thresholds

_NOTHING = "-"  # no run can have this id


def warm(database: Database) -> None:
    """Compiles the templates and the pages' SQL. It keeps no answer, so nothing can go stale."""
    for name in templates.list_templates():
        templates.get_template(name)
    # Hashes and compresses the one large file.
    static_file(Request({"type": "http", "headers": [(b"accept-encoding", b"gzip")]}), "plotly.min.js")
    _compile_queries(database)
    sample = {"metrics": {"compile_time_s": 1.0}}
    results = [{"workload": _NOTHING, "samples": [sample, sample]}]
    run = Run.model_validate(
        {"id": "0", "started_at": datetime.now(UTC), "machine": {"name": _NOTHING}, "results": results}
    )
    render_markdown(compare_runs(run, run, Thresholds()))


def _compile_queries(database: Database) -> None:
    """SQLAlchemy compiles a statement on its first use, whether or not a row matches."""
    with database.read() as connection:
        for workloads in ([], [_NOTHING]):
            catalog.find_lines(connection, workloads)
            catalog.find_groups(connection, [], [], workloads)
        catalog.metric_names(connection, [])
        catalog.workload_names(connection)
        catalog.latest_points(connection, [0])
        history.read_case(connection, {STATUS: -1}, STATUS, b"", 1)
        history.read_places(connection, [0])
        history.values_around(connection, 0, _NOTHING, 1)
        history.previous_run(connection, _NOTHING, [])
    alerts.changes_of_series(database, [0])
    alerts.list_alerts(database, AlertFilter(state=["open"], order="worst", limit=1))
    runs.list_runs(database, RunFilter(limit=1))
    with suppress(NotFoundError):
        runs.get_run(database, _NOTHING, details=False)
