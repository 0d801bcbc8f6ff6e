"""Why an alert's worst case got worse."""

from tracker.alert_listings import Alert
from tracker.analysis.comparison import compare_runs
from tracker.analysis.comparison_model import Comparison
from tracker.document import Run
from tracker.errors import NotFoundError
from tracker.store import runs
from tracker.store.database import Database
from tracker.thresholds import Thresholds


def explain_alert(database: Database, thresholds: Thresholds, alert: Alert) -> Comparison | None:
    """The comparison of its worst case alone, across the step."""
    if not alert.last_good or not alert.changes or alert.changes[0].gradual:
        return None
    case = alert.changes[0].case

    def that_case(run_id: str) -> Run:
        run = runs.get_run(database, run_id, [case])
        return run.model_copy(update={"results": [result for result in run.results if result.key == case]})

    try:
        return compare_runs(that_case(alert.last_good.run), that_case(alert.run), thresholds)
    except NotFoundError:
        return None  # deleted since
