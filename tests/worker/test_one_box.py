import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime

import pytest

from tests.postgres import free_port
from tests.processes import alive, busy_core, python_with_torch, wait_until
from tests.serving import new_token, serving
from tests.working import TINY, Box, items, schedule, sizes, stored_runs
from tracker.store.database import Database
from tracker.store.workers import list_workers

THREE = "params = { n = [1, 2, 3] }"


def heartbeat(box):
    with closing(Database(box.db_url)) as database:
        return next(iter(list_workers(database, datetime.now(UTC))), None)


def test_a_sweep_resumes_at_the_next_case_after_a_kill_and_after_a_stop(tmp_path):
    environment = '[environments.nightly]\nprepare = "echo ran >> prepared"\n'
    box = Box(tmp_path, environment + schedule(more=f'{THREE}\nenvironment = "nightly"\ntrack = "night"'))
    box.hold(2), box.hold(3)
    with box.running("--once") as worker:
        sample = box.reaches(2)
        worker.kill()
        wait_until(lambda: not alive(sample))
    box.release(2)
    with box.running() as worker:
        sample = box.reaches(3)
        wait_until(lambda: [(job.cases_done, job.case_count) for job in heartbeat(box).jobs] == [(2, 3)])
        worker.terminate()
        assert worker.wait(60) == 0
    assert not alive(sample)
    assert (heartbeat(box).state, stored_runs(box.db_url)) == ("stopped", [])
    box.release(3)
    box.once()

    [run] = stored_runs(box.db_url)
    assert [n for n, _ in box.built()] == [1, 2, 2, 3, 3]
    assert sizes(run) == [1, 2, 3]
    assert all(len(r.samples) == 1 and r.samples[0].metrics["compile_count"] == 1 for r in run.results)
    assert (run.track, run.environment.name, run.machine.name) == ("night", "nightly", "box")
    assert (tmp_path / "prepared").read_text() == "ran\n"
    [job] = heartbeat(box).jobs
    assert (job.state, job.run, job.id) == ("done", run.id, run.id)
    assert "Traceback" not in box.log


def test_a_sweep_begins_again_if_what_it_measures_changes_under_it(tmp_path):
    box = Box(tmp_path, schedule(more="params = { n = [1, 2] }"))
    box.hold(2)
    with box.running("--once") as worker:
        box.reaches(2)
        (tmp_path / "tiny.py").write_text(TINY.replace("x + 1", "x + 1 + x"))
        box.release(2)
        assert worker.wait(180) == 0
    [run] = stored_runs(box.db_url)
    assert [result.values("graph_op_count") for result in run.results] == [[2], [2]]


@pytest.mark.other_torch
def test_torch_upgraded_while_the_worker_was_down_is_not_mixed_with_the_old(tmp_path):
    (tmp_path / "env").symlink_to(python_with_torch("2.6.0").parents[1])
    environment = '[environments.default]\npython = "env/bin/python"\n'
    box = Box(tmp_path, environment + schedule(more="params = { n = [1, 2] }"))
    box.hold(2)
    with box.running("--once") as worker:
        box.reaches(2)
        worker.kill()
    (tmp_path / "env").unlink()
    (tmp_path / "env").symlink_to(sys.prefix)
    box.release(2)
    box.once()
    [run] = stored_runs(box.db_url)
    assert [n for n, _ in box.built()] == [1, 2, 1, 2]
    assert not run.environment.torch.startswith("2.6")


def test_a_failed_prepare_measures_nothing_and_is_notified_once(tmp_path, webhook):
    prepare = (
        "echo cannot reach https://me:hunter2@example.com/simple; echo ${CTRACK_TOKEN:-no token}; exit 7"
    )
    environment = f'[environments.default]\nprepare = "{prepare}"\n'
    box = Box(tmp_path, environment + webhook.section + schedule(), env={"CTRACK_TOKEN": "t0ken"})
    box.once(status=3)
    box.once(status=3)
    assert (box.built(), stored_runs(box.db_url)) == ([], [])
    error = heartbeat(box).jobs[0].error
    assert error.splitlines() == [
        "prepare of the environment default exited with status 7, so nothing was measured.",
        "cannot reach https://example.com/simple",
        "no token",
    ]
    [message] = webhook.received
    assert message["title"].startswith("The schedule tiny of") and error in message["message"]
    written = b"".join(
        path.read_bytes() for path in tmp_path.rglob("*") if path.is_file() and path.suffix != ".toml"
    )
    assert webhook.secret.encode() not in written and b"hunter2" not in written


def test_ticks_do_not_pile_up_behind_a_slow_job(tmp_path):
    def prepared():
        return len((tmp_path / "prepared").read_text().split())

    (tmp_path / "prepared").touch()
    prepare = "echo x >> prepared; while [ -e hold-0 ]; do sleep 0.1; done; false"
    environment = f'[environments.default]\nprepare = "{prepare}"\n'
    box = Box(tmp_path, environment + schedule(cron="* * * * * *", more="overdue_after = 3"))
    box.hold(0)
    with box.running():
        wait_until(prepared)
        wait_until(lambda: heartbeat(box) and heartbeat(box).overdue == ["tiny"])
        second = subprocess.run(
            [sys.executable, "-m", "tracker", "worker"], cwd=tmp_path, capture_output=True
        )
        assert second.returncode == 3 and b"another worker uses" in second.stderr
    assert [job.state for job in heartbeat(box).jobs] == ["queued"]
    assert prepared() == 1


def test_results_wait_on_disk_while_the_server_is_down_and_arrive_once(tmp_path):
    db_url, port = f"sqlite:///{tmp_path}/server.db", free_port()
    env = {"CTRACK_SERVER": f"http://127.0.0.1:{port}", "CTRACK_TOKEN": new_token(db_url)}
    box = Box(tmp_path / "box", schedule(more=THREE), "quiet_after = 5\nmax_outbox_mb = 0.0001", env=env)
    box.once(status=3)
    assert len(list(box.folder.glob("ctrack-worker/outbox/*.json.gz"))) == 1
    box.once(status=3)
    assert "past worker.max_outbox_mb" in box.log and len(box.built()) == 3
    with box.running() as worker, serving(db_url, port=port) as server:
        wait_until(lambda: items(server, "runs") and not any(box.folder.glob("ctrack-worker/outbox/*")))
        # The server has no queue, and shows what the heartbeats tell.
        jobs = items(server, "jobs")
        assert [(job["state"], job["controllable"]) for job in jobs] == [("failed", False), ("done", False)]
        refusal = server.client.post("/api/v1/jobs", json={"schedule": "tiny"})
        assert refusal.status_code == 409 and "--queue" in refusal.text
        worker.kill()
        wait_until(lambda: items(server, "workers")[0]["quiet"])
        assert "has gone quiet" in server.client.get("/").text
    [run] = stored_runs(db_url)
    assert sizes(run) == [1, 2, 3]


def test_the_log_and_the_job_tell_of_a_loaded_cpu_and_a_failed_case(tmp_path):
    box = Box(tmp_path, schedule(more="params = { n = [1, -1] }"), "max_load = 0.1\nwait_for_idle = 1")
    with busy_core():
        box.once()
    [run] = stored_runs(box.db_url)
    assert run.results[0].samples[0].under_load
    assert "Waiting: other processes keep the CPU busy" in box.log
    assert heartbeat(box).jobs[0].doing == "Cases that failed: 1. Samples under load: 2"
    assert "(tiny): tiny n=-1 (eager): error: RuntimeError: Trying to create tensor with negative" in box.log
