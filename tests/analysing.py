"""The whole of the analysis that a server does in the background."""

from tracker.alerts import analyse_deferred, update_alerts


def analyse_stale(database, thresholds=None):
    update_alerts(database, thresholds)
    while analyse_deferred(database):
        pass
