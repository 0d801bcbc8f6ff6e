"""Databases of each kind."""

import tempfile
import uuid
from contextlib import closing

from tests.analysing import analyse_stale
from tests.postgres import postgres_bin, postgres_server
from tests.processes import wait_until
from tracker.store import alert_analysis
from tracker.store.database import Database
from tracker.store.runs import add_run


def each_database():
    """Yields each kind's name, and a function that makes an empty database and returns its URL."""
    with tempfile.TemporaryDirectory() as folder:
        yield "SQLite", lambda: f"sqlite:///{folder}/{uuid.uuid4().hex}.db"
    if postgres_bin() is None:
        print("  PostgreSQL's server is not installed, so it is left out")
        return
    with postgres_server() as new_database:
        yield "PostgreSQL", new_database


def wait_for_analysis(url):
    def caught_up():
        if alert_analysis.stale_lines(database):
            return False
        with database.read() as connection:
            return not alert_analysis.deferred_series(connection, most=1).since

    with closing(Database(url)) as database:
        wait_until(caught_up, seconds=600)


def filled(url, runs):
    with closing(Database(url)) as database:
        for run in runs:
            add_run(database, run)
        analyse_stale(database)
    return url
