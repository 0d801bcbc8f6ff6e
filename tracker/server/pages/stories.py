"""An alert with what a page tells beside it: its recent history and its likeliest cause."""

from collections.abc import Sequence
from dataclasses import dataclass

from tracker.alert_causes import explain_alert
from tracker.alert_listings import Alert
from tracker.analysis.comparison_model import Comparison
from tracker.server.pages.sparklines import Sparkline, sparkline
from tracker.store import history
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
        story.cause = explain_alert(database, thresholds, story.alert)
    return stories
