"""`python -m tests.store.releasing` keeps a small database of this version, and what a server says of it.

Run it once for each release that adds a migration, and never for a version that is released already.
Its numbers are made up.
"""

import json
import sqlite3
import tempfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from tests.analysing import analyse_stale
from tests.factories import START, make_result, make_run
from tests.serving import serving
from tracker.alert_listings import AlertFilter, AlertPatch
from tracker.store import alerts, follow_ups, runs, workers
from tracker.store.database import Database
from tracker.worker_listings import Heartbeat

RELEASED = Path(__file__).with_name("released")


def result(size, breaks):
    record = {"co_name": "unroll", "graph_op_count": 6 * size + 1, "dynamo_config": '{"dynamic": false}'}
    found = [{"reason": "Tensor.item", "file": "model.py", "line": 7}] * breaks
    timed = {"metrics": {"compile_time_s": size / 10, "graph_break_count": breaks}, "compiles": [record]}
    counted = {"counted": True, "metrics": {"python_calls": 900 * size}, "functions": {"ir.py:f": size}}
    return make_result(params={"T": size}, samples=[timed | {"graph_breaks": found}, counted])


def history():
    for hour, breaks in enumerate((0, 1, 1)):
        commit = {"sha": f"c0ffee{hour}", "time": f"2025-12-0{hour + 1}T00:00:00Z"}
        yield make_run(hour, [result(size, breaks) for size in (4, 8, 16)], id=f"main-{hour}", commit=commit)
    yield make_run(3, [result(32, 1)], id="shard", commit=commit)
    hung = {"status": "timeout", "message": "did not end", "stack": "File partitioners.py"}
    for torch, sample in (("2.10.0", 1.0), ("2.3.1", 1.0), ("2.4.1", hung)):
        results = [make_result("chain", samples=[sample])]
        yield make_run(4, results, id=torch, track="releases", order="version", environment={"torch": torch})


def fill(database):
    for run in history():
        runs.add_run(database, run)
    analyse_stale(database)
    [alert] = alerts.list_alerts(database, AlertFilter(track="main")).items
    triage = AlertPatch(state="expected", note="Logs the loss", link="https://example.org/pull/1")
    alerts.update_alert(database, alert.id, triage)
    follow_ups.add_follow_up(database, alert.id, first_bad_commit="c0ffee1", bisection="Log the loss")
    lists = {name: [] for name in ("environments", "workloads", "schedules", "jobs", "confirming", "errors")}
    heartbeat = Heartbeat(name="box-1", machine="box", state="finished", quiet_after=300, unsent=0, **lists)
    workers.save_heartbeat(database, heartbeat, START)


def answers_of(server):
    def get(path):
        return server.client.get(f"/api/v1/{path}").raise_for_status().json()

    answers = {path: get(path) for path in ("runs", "series", "alerts", "triage", "workers")}
    paths = [f"{kind}/{item['id']}" for kind in ("runs", "series") for item in answers[kind]["items"]]
    return answers | {path: get(path) for path in paths}


def main():
    (kept := RELEASED / version("compile-tracker")).mkdir(parents=True)
    with tempfile.TemporaryDirectory() as folder:
        url = f"sqlite:///{folder}/ctrack.db"
        with closing(Database(url)) as database:
            fill(database)
        with serving(url) as server:
            expected = {"token": server.token, "answers": answers_of(server)}
        with closing(sqlite3.connect(f"{folder}/ctrack.db")) as connection:
            connection.execute("VACUUM INTO ?", [str(kept / "ctrack.db")])
    (kept / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    main()
