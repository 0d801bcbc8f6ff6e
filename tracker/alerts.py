"""Works off the series that the store marked as stale, in a server or a command."""

import hashlib
import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from tracker.alert_findings import Pass
from tracker.background import in_background
from tracker.metrics import METRICS
from tracker.store import alert_analysis as store
from tracker.store.database import Connection, Database
from tracker.thresholds import Thresholds

_POLL_S = 0.1
# While uploads pour in, the analyst rests nine times as long as it worked, but never long enough
# to keep an alert waiting for 2 s.
_REST_PER_WORK = 9
_LONGEST_REST_S = 1.0
_AFTER_ERROR_S = 5.0
# Deferred series wait for a lull, and are then taken a few at a time, so that a new run need not wait.
_DEFERRED_AT_ONCE = 25
_log = logging.getLogger(__name__)


def update_alerts(database: Database, thresholds: Thresholds | None = None) -> None:
    """Without `thresholds`, those last given to this database hold.

    Series that can raise no alert are left to a server, since only its charts show their changes.
    """
    _adopt(database, thresholds)
    _analyse_lines(database)


@contextmanager
def analyst(database: Database, thresholds: Thresholds | None = None) -> Iterator[None]:
    """Keeps alerts up to date from a thread, whichever process stores the runs."""
    _adopt(database, thresholds)
    with in_background("analyst", partial(_watch, database)):
        yield


def _watch(database: Database, stop: threading.Event) -> None:
    rest = 0.0
    while not stop.wait(rest):
        began = time.thread_time()
        try:
            if _analyse_lines(database, stop):
                rest = min(max(_POLL_S, _REST_PER_WORK * (time.thread_time() - began)), _LONGEST_REST_S)
            else:
                rest = time.thread_time() - began if analyse_deferred(database) else _POLL_S
        except Exception:  # the marks are still there, and the database may well come back
            _log.exception("The analysis failed, and will be tried again")
            rest = _AFTER_ERROR_S


def _adopt(database: Database, thresholds: Thresholds | None) -> None:
    with database.read() as connection:
        kept = store.settings(connection)
    wanted = kept.thresholds if thresholds is None else thresholds.model_dump_json(exclude_defaults=True)
    defaults = hashlib.sha256(repr(METRICS).encode()).hexdigest()
    if (wanted, defaults) != (kept.thresholds, kept.defaults):
        store.adopt(database, wanted, defaults)


def _analyse_lines(database: Database, stop: threading.Event | None = None) -> bool:
    lines = store.stale_lines(database)
    for line in lines:
        if stop and stop.is_set():
            break
        _analyse(database, partial(store.stale_series, line=line))
    return bool(lines)


def analyse_deferred(database: Database) -> bool:
    """A few of the series that can raise no alert. False if none is left."""
    return _analyse(database, partial(store.deferred_series, most=_DEFERRED_AT_ONCE))


def _analyse(database: Database, find_stale: Callable[[Connection], store.Stale]) -> bool:
    """False if nothing was stale."""
    while True:
        with database.read() as connection:
            stale = find_stale(connection)
            if not stale.since and not stale.last_mark:
                return False
            settings = store.settings(connection)
            findings = Pass(connection, Thresholds.model_validate_json(settings.thresholds), stale).findings()
        if store.save(database, settings.revision, stale, findings):
            return True
