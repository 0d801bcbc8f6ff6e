"""A worker under kill -9 and a server outage, and two workers that share a queue in PostgreSQL."""

import random
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.benchmarks.figures import report
from tests.postgres import free_port, postgres_server
from tests.processes import wait_until
from tests.serving import serving
from tests.working import Box, items, job_in, joining, schedule, sizes, stored_runs, submit
from tracker.metrics import exponent_metric

KILLS = 20
JOBS = 20
# Noise in these tiny times would have cases measured again on purpose, which could not be told from twice.
NO_CONFIRMING = "".join(
    f'[[thresholds]]\nmetric = "{name}"\nregression_percent = "off"\n'
    for name in ("compile_time_s", "run_time_s", exponent_metric("compile_time_s", "n"))
)


def main():
    with tempfile.TemporaryDirectory() as folder, postgres_server() as new_database:
        Path(folder, "ctrack.toml").write_text(NO_CONFIRMING)
        kills(Path(folder), new_database)
        outage(Path(folder), new_database)
        sharing(Path(folder), new_database)


def kills(folder, new_database):
    """Jobs are kept coming, so that kills land in every part of one: start, case and storing."""
    chance, queue, cases = random.Random(6), new_database(), [1, 2, 3, 4]
    with serving(new_database(), "--queue", queue, "--config", folder / "ctrack.toml") as server:
        box = Box(folder / "kills", schedule(more=f"params = {{ n = {cases} }}"), **joining(server, queue))
        with box.running():
            wait_until(lambda: items(server, "workers"))
            began = time.monotonic()
            jobs = [submit(server, schedule="tiny")]
            box.reaches(1)
            start_s = time.monotonic() - began
            box.reaches(4)
            case_s = (time.monotonic() - began - start_s) / 3
        for number in range(KILLS):
            if not items(server, "jobs", state="queued"):
                jobs.append(submit(server, schedule="tiny"))
            # Most of a life is spent importing torch, so three kills in four wait for a sample or two.
            samples = len(box.built()) + (chance.randint(1, 2) if number % 4 else 0)
            with box.running() as worker:
                wait_until(lambda samples=samples: len(box.built()) >= samples)
                time.sleep(chance.uniform(0, 1.5 * case_s if number % 4 else start_s))
                assert worker.poll() is None
                worker.kill()
        with box.running():
            states = [job_in(server, job, "done", "failed")["state"] for job in jobs]
            wait_until(lambda: not items(server, "workers")[0]["unsent"])
    print(f"  {KILLS} kill -9 over {len(jobs)} jobs of {len(cases)} cases")
    check(server, jobs, cases)
    report("jobs that failed", states.count("failed"), at_most=0)
    # One for each kill at most, and one for the stop before them.
    report("cases that were begun again", len(box.built()) - len(jobs) * len(cases), at_most=KILLS + 1)


def outage(folder, new_database):
    db_url, port, queue, cases = new_database(), free_port(), new_database(), [1, 2, 3, 4]
    with serving(db_url, "--queue", queue, "--config", folder / "ctrack.toml", port=port) as server:
        box = Box(folder / "outage", schedule(more=f"params = {{ n = {cases} }}"), **joining(server, queue))
        box.hold(2)
        with box.running():
            wait_until(lambda: items(server, "workers"))
            jobs = [submit(server, schedule="tiny") for _ in range(2)]
            box.reaches(2)
            server.process.kill()
            box.release(2)
            wait_until(lambda: len(list(box.folder.glob("*/outbox/*.json.gz"))) == len(jobs))
            assert stored_runs(db_url) == []
            with serving(db_url, "--config", folder / "ctrack.toml", port=port):
                wait_until(lambda: not any(box.folder.glob("*/outbox/*")))
    print(f"  the server killed during the first of {len(jobs)} sweeps, and started after the last")
    check(server, jobs, cases)


def sharing(folder, new_database):
    queue = new_database()
    with serving(new_database(), "--queue", queue, "--config", folder / "ctrack.toml") as server:
        one, other = (Box(folder / name, **joining(server, queue)) for name in ("one", "other"))
        with one.running(), other.running():
            wait_until(lambda: len(items(server, "workers")) == 2)
            jobs = [submit(server, schedule="tiny", params={"n": [n + 1]}) for n in range(JOBS)]
            takers = Counter(job_in(server, job, "done", "failed")["worker"] for job in jobs)
    built = Counter(n for box in (one, other) for n, _ in box.built())
    stored = {run.id: sizes(run) for run in stored_runs(server.db_url)}
    print(f"  two workers, {JOBS} jobs")
    report("jobs measured exactly once", sum(built[n + 1] == 1 for n in range(JOBS)), at_least=JOBS)
    report(
        "jobs with their own run",
        sum(stored.get(job) == [n + 1] for n, job in enumerate(jobs)),
        at_least=JOBS,
    )
    report("other runs", len(stored.keys() - set(jobs)), at_most=0)
    report("jobs of the worker that did fewer", JOBS - max(takers.values()), at_least=1)


def check(server, jobs, cases):
    stored = Counter(
        (run.id, result.params["n"])
        for run in stored_runs(server.db_url)
        for result in run.results
        for sample in result.samples
        if sample.status == "ok"
    )
    wanted = Counter((job, n) for job in jobs for n in cases)
    report("cases lost", (wanted - stored).total(), at_most=0)
    report("cases stored twice", (stored - wanted).total(), at_most=0)
