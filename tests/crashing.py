"""Kills a server in the middle of uploads, and checks what the database holds afterwards."""

import itertools
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import NamedTuple

import httpx

from tests.factories import make_result, make_run
from tests.serving import serving
from tracker.backend import all_runs
from tracker.listings import RunFilter, SeriesFilter
from tracker.local import LocalBackend
from tracker.store.series import get_series, list_series

_UPLOADERS = 4
_CASES = 30


class Outcome(NamedTuple):
    acknowledged: int
    cut_off: int  # uploads that were on their way at a kill
    lost: list[str]
    partial: list[str]


def kill_during_uploads(db_url, kills):
    numbers, delays = itertools.count(), random.Random(0)
    acknowledged, cut_off = [], []

    def upload(client, flowing):
        while True:
            run = _run(next(numbers))
            try:
                response = client.post("/api/v1/runs", content=run.to_json())
            except httpx.ConnectError:
                return
            except httpx.TransportError:
                cut_off.append(run.id)
                return
            assert response.status_code == 201, response.text
            acknowledged.append(run.id)
            flowing.set()

    for _ in range(kills):
        with serving(db_url) as server, ThreadPoolExecutor(_UPLOADERS) as pool:
            flowing = threading.Event()
            uploaders = [pool.submit(upload, server.client, flowing) for _ in range(_UPLOADERS)]
            flowing.wait(60)
            time.sleep(delays.uniform(0, 0.2))
            server.process.kill()
            for uploader in uploaders:
                uploader.result()
    stored, partial = _inspect(db_url)
    return Outcome(len(acknowledged), len(cut_off), sorted(set(acknowledged) - stored), partial)


def _run(number):
    """It writes to every table that a run can."""
    record = {"entire_frame_compile_time_s": 1.0, "dynamo_config": f'{{"number": {number}}}'}
    sample = {"metrics": {"compile_time_s": 1 + number / 1e6}, "compiles": [record]}
    results = [make_result(f"net{case}", samples=[sample] * 3) for case in range(_CASES)]
    return make_run(number, results, id=f"run-{number}", order="time")


def _inspect(db_url):
    with closing(LocalBackend(db_url)) as backend:
        stored = {summary.id for summary in all_runs(backend, RunFilter())}
        series = list_series(backend.database, SeriesFilter()).items
        points = Counter(point.run for one in series for point in get_series(backend.database, one.id).points)
        return stored, [
            run_id
            for run_id in sorted(stored)
            if points[run_id] != _CASES or backend.get_run(run_id) != _run(int(run_id.removeprefix("run-")))
        ]
