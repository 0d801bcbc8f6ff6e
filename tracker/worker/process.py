"""Runs the worker in this process."""

import logging
import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from dbos import DBOS

from tracker.alerts import update_alerts
from tracker.backend import database_url, server_url
from tracker.background import start_logging
from tracker.errors import TrackerError
from tracker.measure.machine import describe_machine
from tracker.store.database import Database
from tracker.thresholds import Thresholds
from tracker.worker import queue as queues
from tracker.worker.backend import DatabaseBackend
from tracker.worker.courier import Courier
from tracker.worker.identity import own_name
from tracker.worker.jobs import JobRunner
from tracker.worker.location import QueueLocation, locate_queue
from tracker.worker.queue import JobQueue
from tracker.worker.remote import ServerBackend
from tracker.worker.schedules import expired, fire
from tracker.worker.settings import Configuration
from tracker.worker.sweeps import load_configuration
from tracker.worker.turns import Turns
from tracker.worker_listings import JobSpec

_POLL_S = 0.25
_LONGEST_BEAT_S = 15.0
_TIDY_S = 60.0
_LAST_WORDS_S = 10.0
_log = logging.getLogger(__name__)


def run_worker(path: Path | None, db: str | None, server: str | None, queue: str | None, once: bool) -> int:
    """Returns the exit status."""
    turns = Turns()
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, lambda *_: turns.stopping.set())
    start_logging()
    config = load_configuration(path)
    url = server_url(db, server)
    location = locate_queue(queue, None if url else database_url(db))
    machine = config.worker.machine or describe_machine().name
    with own_name(config, location) as name:
        backend = ServerBackend(url, os.environ.get("CTRACK_TOKEN")) if url else _open_database(db, config)
        with closing(backend), closing(JobQueue(location)) as jobs:
            courier = Courier(name, machine, config, backend, jobs, is_fleet=location.file is None)
            _log.info(
                "Worker %s of %s: jobs from %s, runs to %s.", name, machine, location.name, backend.name
            )
            return _Worker(courier, turns, location).run(once)


def _open_database(db: str | None, config: Configuration) -> DatabaseBackend:
    database = Database(database_url(db))
    update_alerts(database, Thresholds(thresholds=config.thresholds) if config.thresholds else None)
    return DatabaseBackend(database)


class _Worker:
    def __init__(self, courier: Courier, turns: Turns, location: QueueLocation) -> None:
        self._courier, self._turns, self._location = courier, turns, location
        self._queue, self._name = courier.queue, courier.name
        self._queues = queues.queues_of(courier.machine, courier.name)
        self._beat_s = min(_LONGEST_BEAT_S, courier.config.worker.quiet_after / 5)
        self._over = threading.Event()
        self._taken: set[str] = set()
        self._chores: list[threading.Thread] = []

    def run(self, once: bool) -> int:
        courier = self._courier
        try:
            tick = self._launch(once)
            if once:
                courier.schedules.run_now(self._queue)
            else:
                courier.schedules.start(self._queue, tick)
            self._repeat(courier.report, self._beat_s, courier.news)
            self._repeat(courier.notify, self._beat_s)
            self._repeat(self._tidy, _TIDY_S)
            while not self._turns.stopping.is_set() and not (once and self._is_finished()):
                self._stop_lost_job()
                time.sleep(_POLL_S)
            finished = not self._turns.stopping.is_set()
        finally:
            self._stop_jobs()
        # A server that hangs must not hold up a stop.
        (last := threading.Thread(target=self._sign_off, args=(once,), daemon=True)).start()
        last.join(None if finished else _LAST_WORDS_S)
        _log.info("Finished." if finished else "Stopped.")
        return self._exit_status() if finished else 0

    def _sign_off(self, once: bool) -> None:
        self._over.set()
        self._courier.news.set()
        for chore in self._chores:
            chore.join()
        self._courier.report("finished" if once else "stopped")
        self._courier.notify()

    def _launch(self, once: bool) -> Callable[[datetime, Any], None]:
        @DBOS.workflow(name=queues.JOB)
        def job(spec: str, task: str | None) -> None:
            assert DBOS.workflow_id
            if once:
                self._taken.add(DBOS.workflow_id)
            JobRunner(DBOS.workflow_id, JobSpec.model_validate_json(spec), self._courier, self._turns).run(
                task
            )

        @DBOS.workflow(name=queues.TICK)
        def tick(time: datetime, context: Any) -> None:
            # One box that was told --once has no use for the ticks that its daemon left armed.
            if self._courier.is_fleet or not once:
                fire(self._queue, JobSpec.model_validate_json(context["spec"]), time)

        if not self._courier.is_fleet:
            self._adopt_queue()
        DBOS(
            config={
                "name": queues.APPLICATION,
                "system_database_url": self._location.url,
                "executor_id": self._name,
                "application_version": queues.VERSION,
                "log_level": "WARNING",
                "sys_db_pool_size": 6,
            }
        )
        logging.getLogger("dbos").propagate = False  # it has a handler of its own
        DBOS.listen_queues(self._queues)
        DBOS.launch()
        DBOS.register_queue(self._queues[0], worker_concurrency=1, polling_interval_sec=_POLL_S * 2)
        DBOS.register_queue(self._queues[1], polling_interval_sec=_POLL_S * 2)
        return tick

    def _adopt_queue(self) -> None:
        """A queue in SQLite has one worker, whose name or hardware may have changed since its last start."""
        for former in self._queue.workers() - {self._name}:
            self._queue.forget(former, self._queue.schedules_of(former))
        for job in self._queue.jobs():
            if job.state in ("queued", "running") and job.request.machine != self._courier.machine:
                self._queue.cancel(job.id)
            elif job.state == "running":
                self._queue.hand_over(job)

    def _repeat(self, chore: Callable[[], None], pause_s: float, wake: threading.Event | None = None) -> None:
        def loop() -> None:
            while not self._over.is_set():
                try:
                    chore()
                except Exception:  # a worker must outlast whatever this was
                    _log.exception("A chore failed, and will be tried again")
                if not self._over.wait(_POLL_S):
                    (wake or self._over).wait(pause_s - _POLL_S)
                    if wake and not self._over.is_set():
                        wake.clear()

        self._chores.append(threading.Thread(target=loop, daemon=True))
        self._chores[-1].start()

    def _tidy(self) -> None:
        self._courier.notifier.send_owed()
        with suppress(TrackerError):  # the heartbeat tells of it
            jobs = self._queue.jobs(self._queues if self._courier.is_fleet else None)
            self._queue.delete(
                [j for j in expired(jobs, self._courier.config.worker.keep_jobs) if j not in self._taken]
            )

    def _stop_lost_job(self) -> None:
        """It was cancelled, or given to another worker."""
        with suppress(TrackerError):
            if holder := self._turns.holder:
                job = self._queue.job(holder)
                if not job or (job.state, job.worker) != ("running", self._name):
                    self._turns.interrupt(holder)

    def _is_finished(self) -> bool:
        def is_busy() -> bool:
            return any(job.worker in (None, self._name) for job in self._queue.waiting_for(self._queues))

        if is_busy() or self._turns.holder:
            return False
        self._courier.report()  # a run from an earlier start may yet lead to a confirmation
        return not is_busy()

    def _stop_jobs(self) -> None:
        """Jobs that were begun go back to the queue, for another worker or the next start."""
        self._turns.stopping.set()
        self._turns.interrupt(self._turns.holder)
        deadline = time.monotonic() + _LAST_WORDS_S
        while self._turns.holder and time.monotonic() < deadline:
            time.sleep(0.02)
        DBOS.destroy()
        with suppress(TrackerError):
            for job in self._queue.waiting_for(self._queues):
                if job.worker == self._name:
                    self._queue.hand_over(job)

    def _exit_status(self) -> int:
        failed = [job for job in map(self._queue.job, self._taken) if job and job.state == "failed"]
        if unsent := len(self._courier.outbox.waiting()):
            _log.error("Runs that wait on disk for the next start: %d", unsent)
        return TrackerError.exit_status if failed or unsent else 0
