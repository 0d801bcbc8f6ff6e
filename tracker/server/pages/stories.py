"""An alert with what a page tells beside it: its recent history and its likeliest cause."""

from collections.abc import Sequence
from dataclasses import dataclass

from tracker.alert_listings import Alert
from tracker.analysis.comparison import compare_runs
from tracker.analysis.comparison_model import Comparison
from tracker.document import Run
from tracker.errors import NotFoundError
from tracker.server.pages.sparklines import Sparkline, sparkline
from tracker.store import history, runs
from tracker.store.database import Database
from tracker.thresholds import Thresholds

_POINTS_EITHER_SIDE = 30


@dataclass
class Story:
    alert: Alert
    spark: Sparkline | None
    cause: Comparison | None = None


def tell(database: Database, thresholds: Thresholds, alerts: Sequence[Alert], explained: int) -> list[Story]:
    """A cause takes two runs' details to find, so only the first `explained` get one."""
    stories = []
    with database.read() as connection:
        for alert in alerts:
            spark = None
            for change in alert.changes[:1]:
                around = history.values_around(connection, change.series_id, change.run, _POINTS_EITHER_SIDE)
                spark = sparkline(*around)
            stories.append(Story(alert, spark))
    for story in stories[:explained]:
        story.cause = _cause(database, thresholds, story.alert)
    return stories


def _cause(database: Database, thresholds: Thresholds, alert: Alert) -> Comparison | None:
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
