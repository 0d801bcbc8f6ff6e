import pytest

from tests.processes import wait_until
from tests.serving import serving
from tests.working import Box, items, job_in, joining, schedule, sizes, stored_runs, submit
from tracker.measure.lock import machine_lock


@pytest.fixture
def fleet(tmp_path, new_postgres_database):
    queue = new_postgres_database()
    with serving(new_postgres_database(), "--queue", queue) as server:

        def box(name, sections=None):
            return Box(
                tmp_path / name, sections, f'name = "{name}"\nquiet_after = 6', **joining(server, queue)
            )

        yield server, box


def all_are_up(server, count):
    wait_until(
        lambda: sum(w["state"] == "running" and not w["quiet"] for w in items(server, "workers")) == count
    )


def test_two_workers_share_jobs_and_one_takes_over_from_the_dead(fleet):
    server, box = fleet
    boxes = {name: box(name) for name in "ab"}
    with boxes["a"].running() as a, boxes["b"].running() as b:
        all_are_up(server, 2)
        for one in boxes.values():
            one.hold(2), one.hold(9)
        kept = submit(server, schedule="tiny", params={"n": [1, 2, 3]})
        dropped = submit(server, schedule="tiny", params={"n": [9]})
        dead, alive = (job_in(server, job, "running")["worker"] for job in (kept, dropped))
        assert {dead, alive} == {"a", "b"}
        boxes[dead].reaches(2), boxes[alive].reaches(9)
        assert server.client.post(f"/api/v1/jobs/{kept}/retry").status_code == 409

        {"a": a, "b": b}[dead].kill()
        assert job_in(server, kept, "stalled")["cases_done"] == 1
        boxes[alive].release(2)
        assert server.client.post(f"/api/v1/jobs/{kept}/retry").json()["state"] == "queued"
        # Its case hangs for good, so the other job can only begin if cancelling kills that.
        assert server.client.post(f"/api/v1/jobs/{dropped}/cancel").json()["state"] == "cancelled"
        assert job_in(server, kept, "done")["worker"] == alive

        assert server.client.delete(f"/api/v1/workers/{alive}").status_code == 409
        assert server.client.delete(f"/api/v1/workers/{dead}").status_code == 204
        assert [worker["name"] for worker in items(server, "workers")] == [alive]
    assert [n for n, _ in boxes[alive].built()] == [9, 2, 3]
    [run] = stored_runs(server.db_url)
    assert (run.id, sizes(run)) == (kept, [1, 2, 3])
    assert "Traceback" not in boxes[alive].log


def test_a_job_names_only_what_is_configured_and_finds_the_worker_that_has_it(fleet, tmp_path):
    server, box = fleet
    failing = '[environments.default]\nprepare = "false"\n'
    a, b = (
        box("a", failing + schedule()),
        box("b", failing + schedule("other", more='params = { text = "b" }')),
    )
    (tmp_path / "foreign.py").write_text("raise SystemExit")
    with b.running():
        all_are_up(server, 1)
        for request, cause in [
            ({"workloads": [str(tmp_path / "foreign.py")]}, "workloads: no worker has"),
            ({"workloads": ["unrolled_rnn"]}, "There are: tiny.py"),
            ({"workloads": ["tiny"], "environment": "/bin/sh"}, "environment: no worker has"),
            ({"schedule": "other", "machine": "bax"}, "machine: no worker has 'bax'. There are: box"),
            ({"schedule": "other", "prepare": "true"}, "prepare"),
            ({"schedule": "other", "python": "/bin/sh"}, "python"),
            ({}, "give a schedule or workloads"),
        ]:
            refusal = server.client.post("/api/v1/jobs", json=request)
            assert refusal.status_code == 422 and cause in refusal.json()["detail"]
        job = job_in(server, submit(server, workloads=["tiny"], params={"text": ["../x"]}), "failed")
        assert "no schedule of the worker has the text '../x'" in job["error"]
    with a.running():
        all_are_up(server, 1)
        others = submit(server, schedule="other")
        job_in(server, submit(server, schedule="tiny"), "failed")  # so a has been past the first
        assert job_in(server, others, "queued")
        with b.running():
            job = job_in(server, others, "failed")
            assert job["worker"] == "b" and "prepare" in job["error"]
            again = server.client.post(f"/api/v1/jobs/{others}/retry").json()["id"]
            assert again != others and job_in(server, again, "failed")["worker"] == "b"

    first = server.client.get("/api/v1/jobs", params={"limit": 3}).json()
    assert first["items"] + items(server, "jobs", cursor=first["next"]) == items(
        server, "jobs", state="failed"
    )
    assert len(items(server, "jobs")) == 4


def test_a_job_that_waits_for_the_machine_can_be_cancelled_and_its_worker_stopped(fleet, monkeypatch):
    server, box = fleet
    one = box("a")
    monkeypatch.setenv("CTRACK_LOCK", one.env["CTRACK_LOCK"])

    def waits(count):
        wait_until(lambda: one.log.count("Waiting for another measurement") == count, seconds=60)

    with machine_lock(), one.running() as worker:
        all_are_up(server, 1)
        cancelled = submit(server, schedule="tiny", params={"n": [1]})
        waits(1)
        server.client.post(f"/api/v1/jobs/{cancelled}/cancel").raise_for_status()
        kept = submit(server, schedule="tiny", params={"n": [2]})
        waits(2)
        worker.terminate()
        assert worker.wait(60) == 0
    job_in(server, kept, "queued")
    with one.running():
        job_in(server, kept, "done")
    assert [n for n, _ in one.built()] == [2]
    assert "Traceback" not in one.log
