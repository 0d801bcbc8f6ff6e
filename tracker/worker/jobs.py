"""Does a job, in steps that DBOS records: after a crash it runs again, and a recorded step only answers."""

import logging
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from typing import Any, TypeVar

from dbos import DBOS

from tracker.display import case_label
from tracker.document import FAILURES
from tracker.errors import InputError, TrackerError
from tracker.measure.events import shortened
from tracker.measure.lock import machine_lock
from tracker.worker.bisecting import bisect_alert
from tracker.worker.courier import Courier
from tracker.worker.measuring import Measurer
from tracker.worker.outbox import Parcel
from tracker.worker.plans import Plan
from tracker.worker.queue import worker_queue
from tracker.worker.sweeps import Sweep, resolve
from tracker.worker.turns import Interrupted, Turns
from tracker.worker_listings import LONGEST_TEXT, BisectionReport, JobSpec

_MOST_BUILDS = 3
_POLL_S = 0.2
_RETRY_S = 5.0
_log = logging.getLogger(__name__)
Answer = TypeVar("Answer")


class JobRunner:
    def __init__(self, job_id: str, spec: JobSpec, courier: Courier, turns: Turns) -> None:
        self._id, self._spec, self._courier, self._turns = job_id, spec, courier, turns
        self._doing: str | None = None
        self._label = f"{job_id} ({spec.request.schedule or ', '.join(spec.request.workloads)})"

    def run(self, task: str | None) -> None:
        """A job that fails ends like any other, with an `error` among its attributes."""
        try:
            sweep = self._resolve()
            plan = Plan.model_validate_json(task) if task else None
            if plan and plan.suspect:
                self._bisect(sweep, plan, plan.suspect.alert)
            else:
                self._measure_sweep(sweep, plan)
        except Exception as error:
            if self._turns.stopping.is_set():
                raise Interrupted from None
            expected = isinstance(error, TrackerError | OSError)
            cause = shortened(str(error) if expected else repr(error), LONGEST_TEXT)
            _log.error("Job %s failed: %s", self._label, cause, exc_info=not expected)
            self._report(error=cause, doing=None)
        finally:
            self._courier.news.set()

    def _resolve(self) -> Sweep:
        """A machine's workers may differ in configuration. One that lacks the job passes it on."""
        spec, courier = self._spec, self._courier
        schedule = courier.config.schedule(spec.request.schedule)
        is_own = spec.origin == courier.name or not courier.is_fleet
        try:
            if is_own or spec.digest == (schedule and schedule.digest):
                return resolve(courier.config, spec.request)
        except InputError:
            if is_own:
                raise
        if job := self._persistently(lambda: courier.queue.job(self._id)):
            self._persistently(lambda: courier.queue.hand_over(job, to_origin=True))
        raise Interrupted

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Confirmations go first: they need the build as it is, and this job may begin by replacing it."""
        self._report(doing="Waiting for other measurements on this machine")
        own = [worker_queue(self._courier.name)]
        while self._spec.kind != "confirmation" and any(
            job.kind == "confirmation"
            for job in self._persistently(lambda: self._courier.queue.waiting_for(own))
        ):
            if self._turns.stopping.wait(_POLL_S):
                raise Interrupted
        with self._turns.take(self._id), machine_lock(self._turns.check):
            yield

    def _measure_sweep(self, sweep: Sweep, plan: Plan | None) -> None:
        """With a plan, it is a confirmation."""
        with self._turn(), closing(Measurer(sweep, self._turns, self._say, plan is not None)) as measurer:
            if plan:
                plan.started_at = self._step("begin", lambda: datetime.now(UTC))
                if not self._measure(measurer, plan):
                    self._say("Not measured again, since the build has changed")
                return
            for _ in range(_MOST_BUILDS):
                self._step("check outbox", self._check_outbox)
                self._step("prepare", measurer.prepare)
                planned = self._step("plan", lambda: measurer.plan().model_dump_json())
                if self._measure(measurer, Plan.model_validate_json(planned)):
                    return
                _log.info("Job %s: the build has changed, so the sweep begins again.", self._label)
        raise TrackerError(f"the build changed under the sweep {_MOST_BUILDS} times, so nothing was stored")

    def _measure(self, measurer: Measurer, plan: Plan) -> bool:
        """False if the build has changed."""

        def measure(index: int) -> bytes | None:
            self._report(cases_done=index, case_count=len(plan.cases))
            result = measurer.measure(plan, plan.cases[index])
            return plan.pack(result) if result else None

        parts = []
        for index in range(len(plan.cases)):
            if (part := self._step("measure", measure, index)) is None:
                return False
            parts.append(part)
        measurer.close()
        self._store(plan, parts)
        return True

    def _store(self, plan: Plan, parts: list[bytes]) -> None:
        """It needs no step: done again, it makes the same run, which is stored once."""
        run = plan.assemble(self._id, parts)
        self._courier.outbox.put(run, Parcel(spec=self._spec, plan=plan))
        failed = [result for result in run.results if result.status in FAILURES]
        for result in failed:
            cause = shortened(result.status_message, LONGEST_TEXT)
            _log.warning("Job %s: %s: %s: %s", self._label, case_label(result.key), result.status, cause)
        loaded = sum(sample.under_load for result in run.results for sample in result.samples)
        counts = {"Cases that failed": len(failed), "Samples under load": loaded}
        remarks = ". ".join(f"{what}: {count}" for what, count in counts.items() if count)
        self._report(run=run.id, cases_done=len(parts), doing=remarks or None)
        self._courier.report()  # now, so that a confirmation is queued before the next job begins

    def _bisect(self, sweep: Sweep, plan: Plan, alert: int) -> None:
        with self._turn():
            found = self._step("bisect", lambda: bisect_alert(sweep, plan, self._say).model_dump_json())
        report = BisectionReport.model_validate_json(found)
        self._report(doing=f"Alert {alert}: {(report.first_bad_commit or '')[:10]} {report.bisection}")
        self._persistently(lambda: self._courier.backend.add_bisection(alert, report))

    def _check_outbox(self) -> None:
        if (size := self._courier.outbox.megabytes()) > self._courier.config.worker.max_outbox_mb:
            raise TrackerError(f"{size:.3g} MB of runs are unsent, which is past worker.max_outbox_mb")

    def _step(self, name: str, work: Callable[..., Answer], *arguments: Any) -> Answer:
        def checked() -> Answer:
            try:
                return work(*arguments)
            finally:
                self._turns.check()  # or the death of a killed probe would be recorded as the step's result

        return DBOS.run_step({"name": name}, checked)

    def _say(self, doing: str) -> None:
        self._turns.check()
        if doing != self._doing:
            self._doing = doing
            _log.info("Job %s: %s", self._label, doing)
            self._report(doing=shortened(doing, LONGEST_TEXT))

    def _report(self, **fields: Any) -> None:
        self._persistently(lambda: self._courier.queue.report(self._id, **fields))
        self._courier.news.set()

    def _persistently(self, call: Callable[[], Answer]) -> Answer:
        """An outage of the queue or the server delays a job, and does not fail it."""
        while True:
            try:
                return call()
            except InputError:
                raise
            except TrackerError:
                if self._turns.holder == self._id:
                    self._turns.sleep(_RETRY_S)
                elif self._turns.stopping.wait(_RETRY_S):
                    raise Interrupted from None
