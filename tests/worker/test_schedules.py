from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from tests.processes import wait_until
from tests.working import Box, schedule
from tracker.worker.location import locate_queue
from tracker.worker.queue import JobQueue
from tracker.worker.schedules import expired, fire
from tracker.worker_listings import Job, JobRequest, JobSpec

FAILING = '[environments.default]\nprepare = "false"\n'
SPEC = JobSpec(request=JobRequest(machine="box", schedule="tiny"), origin="a", digest="d")


@pytest.fixture
def queue(db_url):
    with closing(JobQueue(locate_queue(db_url, None))) as opened:
        yield opened


def test_a_tick_is_one_job_unless_one_is_under_way_or_came_after_it(queue):
    now = datetime.now(UTC)
    for hours in (3, 2, 1):
        fire(queue, SPEC, now - timedelta(hours=hours))
    fire(queue, SPEC.model_copy(update={"origin": "b"}), now)
    [job] = queue.jobs()
    queue.cancel(job.id)
    fire(queue, SPEC, now - timedelta(hours=1))
    assert len(queue.jobs()) == 1
    fire(queue, SPEC, now + timedelta(minutes=1))
    fire(queue, SPEC.model_copy(update={"origin": "b", "digest": "another"}), now + timedelta(minutes=1))
    assert [job.state for job in queue.jobs()] == ["queued", "queued", "cancelled"]
    queue.delete([job.id])
    assert len(queue.jobs()) == 2


def test_old_jobs_expire_but_for_each_schedules_last():
    states = ["queued", "failed", "failed", "failed", "done", "done", "running"]
    jobs = [Job(**dict(SPEC), id=str(n), state=s, created_at=datetime.now(UTC)) for n, s in enumerate(states)]
    assert expired(jobs, keep=2) == ["3", "5"]


def test_ticks_missed_while_it_was_down_run_once(tmp_path):
    box = Box(tmp_path, FAILING + schedule())
    with closing(JobQueue(locate_queue(f"sqlite:///{tmp_path}/ctrack-queue.db", None))) as queue:
        with box.running():
            wait_until(lambda: queue.workers() and queue.schedules_of(*queue.workers()))
        assert queue.jobs() == []  # a new schedule has missed nothing

        # As if it had been down for many leap days.
        [armed] = queue._client.list_schedules()
        queue._client.apply_schedules(
            [
                {key: armed[key] for key in ("schedule_name", "workflow_name", "schedule", "cron_timezone")}
                | {"context": armed["context"] | {"since": datetime(2000, 1, 1, tzinfo=UTC)}}
            ]
        )
        for start in (1, 2):
            with box.running():
                wait_until(lambda start=start: box.log.count("jobs from") > start and queue.jobs())
                wait_until(lambda: queue.jobs()[0].state == "failed")
            assert len(queue.jobs()) == 1
