"""All that a worker tells its database or server: heartbeats, runs, and notifications that it has sent."""

import logging
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from gzip import BadGzipFile
from typing import Literal

from tracker.document import Run
from tracker.errors import InputError, NotFoundError, TrackerError
from tracker.measure.events import shortened
from tracker.worker.backend import DatabaseBackend
from tracker.worker.notifier import Notifier
from tracker.worker.outbox import Outbox, Parcel
from tracker.worker.queue import JobQueue, queues_of
from tracker.worker.remote import ServerBackend
from tracker.worker.schedules import Schedules, derived_id
from tracker.worker.settings import Configuration
from tracker.worker_listings import ACTIVE, LONGEST_TEXT, Heartbeat, Job, JobKind, JobSpec

State = Literal["running", "stopped", "finished"]
_HEARTBEATS = "Sending heartbeats"
_JOBS_REPORTED = 20
_RUNS_REPORTED = 200
_MOST_HEARTBEAT_BYTES = 60_000  # a server takes 64 KiB
_log = logging.getLogger(__name__)


class Courier:
    def __init__(
        self,
        name: str,
        machine: str,
        config: Configuration,
        backend: DatabaseBackend | ServerBackend,
        queue: JobQueue,
        is_fleet: bool,
    ) -> None:
        self.is_fleet = is_fleet
        self.name, self.machine, self.config, self.backend, self.queue = name, machine, config, backend, queue
        self.outbox = Outbox(config.path(config.worker.state))
        self.schedules = Schedules(config.schedules, name, machine)
        self.notifier = Notifier(config.notifications)
        self.news = threading.Event()  # a heartbeat need not wait for its time
        self.errors: dict[str, str] = {}
        self._jobs: list[Job] = []
        # Or an older heartbeat could overtake the one that holds a run's notifications back.
        self._sending = threading.Lock()

    def report(self, state: State = "running") -> None:
        """A heartbeat, and then the runs that wait. What fails is left for the next time."""
        with self._sending, self._noting(_HEARTBEATS):
            announced = self._send_heartbeat(state)
            with self._noting("Sending runs"):
                faults = []
                for run_id in announced if state == "running" else ():
                    try:
                        self._deliver(run_id)
                    except TrackerError as error:  # one that a proxy will not take must not hold up the rest
                        faults.append(error)
                if faults:
                    raise faults[0]

    def notify(self) -> None:
        if self.notifier:
            with self._noting("Notifying"):
                self.notifier.send_due(self.backend, self.backend.dashboard)

    def _send_heartbeat(self, state: State) -> list[str]:
        """Returns the runs that may be sent now, since it has announced them."""
        with self._noting("Reading the queue"):
            self._jobs = self.queue.jobs(queues_of(self.machine, self.name))
        # Read after the jobs: a confirmation's run enters the outbox before its job is over.
        unsent = self.outbox.waiting()
        own = [job for job in self._jobs if self.name in (job.worker, job.origin)]
        confirming = [job.follows for job in own if job.kind == "confirmation" and job.state in ACTIVE]
        confirming += [job.follows for job in own if job.kind == "confirmation" and job.id in unsent]
        heartbeat = Heartbeat(
            name=self.name,
            machine=self.machine,
            state=state,
            quiet_after=self.config.worker.quiet_after,
            environments=list(self.config.environments),
            workloads=self.config.workloads,
            schedules=self.schedules.reports(self._jobs),
            jobs=sorted(own, key=lambda job: (job.state != "running", job.state not in ACTIVE))[
                :_JOBS_REPORTED
            ],
            confirming=[*filter(None, confirming), *unsent[:_RUNS_REPORTED]],
            unsent=len(unsent),
            errors=self._standing_errors(),
        )
        while heartbeat.jobs and len(heartbeat.model_dump_json().encode()) > _MOST_HEARTBEAT_BYTES:
            heartbeat.jobs.pop()
        self.backend.send_heartbeat(heartbeat)
        return unsent[:_RUNS_REPORTED]

    def _deliver(self, run_id: str) -> None:
        try:
            run, parcel = self.outbox.read(run_id)
            self.backend.add_run(run)
        except (InputError, ValueError, EOFError, zlib.error, BadGzipFile, FileNotFoundError) as error:
            if run_id in self.outbox.waiting():  # or a worker that shares the folder has sent it
                self.outbox.set_aside(run_id)
                cause = f"Its run was refused, and is kept in {self.outbox.refused}: {error}"
                _log.error("Job %s: %s", run_id, cause)
                with suppress(TrackerError):
                    self.queue.report(run_id, error=shortened(cause, LONGEST_TEXT), run=None)
            return
        with suppress(NotFoundError):  # deleted already
            self._follow_up(run, parcel)
        self.outbox.remove(run_id)
        _log.info("Stored run %s in %s.", run_id, self.backend.name)
        self.news.set()

    def _follow_up(self, run: Run, parcel: Parcel) -> None:
        review = self.backend.review(run.id)
        planned = {result.key: case for result, case in zip(run.results, parcel.plan.cases, strict=True)}

        def submit(kind: JobKind, job_id: str, **changes: object) -> None:
            spec = JobSpec(kind=kind, request=parcel.spec.request, origin=self.name, follows=run.id)
            self.queue.submit(job_id, spec, parcel.plan.model_copy(update=changes).model_dump_json())

        if review.confirm:
            cases = [planned[key] for key in review.confirm]
            submit("confirmation", derived_id(run.id), cases=cases, confirms=run.id)
        environment = self.config.environments.get(run.environment.name)
        for suspect in review.bisect if environment and environment.repository else ():
            submit(
                "bisection",
                derived_id(suspect.alert, suspect.bad),
                cases=[planned[suspect.case]],
                suspect=suspect,
            )

    def _standing_errors(self) -> list[str]:
        errors = [text for what, text in self.errors.copy().items() if what != _HEARTBEATS]
        errors += [f"Could not notify {key}." for key in sorted(self.notifier.failing.copy())]
        if refused := self.outbox.refused_count():
            errors.append(f"Refused runs that wait in {self.outbox.refused} for `ctrack import`: {refused}")
        return errors

    @contextmanager
    def _noting(self, what: str) -> Iterator[None]:
        """An outage is logged when it begins and when it ends."""
        try:
            yield
        except (TrackerError, OSError) as error:
            fault = f"{what} fails, and will be tried again: {shortened(str(error), LONGEST_TEXT)}"
            if what not in self.errors:
                _log.warning("%s", fault)
            self.errors[what] = fault
        else:
            if self.errors.pop(what, None):
                _log.info("%s works again.", what)
