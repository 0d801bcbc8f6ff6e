"""Histories made of one real sweep, so that each run has torch's records and the calls of every function.

The sweep is measured first. CTRACK_BENCH_RUN=FILE takes a run document of your own instead.
"""

import os
import random
from functools import cache
from pathlib import Path

from tests.benchmarks import history
from tests.benchmarks.commands import measure
from tracker.document import Commit, parse_run
from tracker.metrics import metric_named

SWEEP = ("unrolled_rnn", "-p", "T=4,8,16", "-p", "layers=1,2")
# From this run on, the first workload takes 30% longer and makes 10% more calls.
STEP = 15
_RISES = {"time": 1.3, "calls": 1.1}


@cache
def real_run():
    if file := os.environ.get("CTRACK_BENCH_RUN"):
        return parse_run(Path(file).read_bytes())
    return measure(*SWEEP)[1]


def runs(count, workloads=1):
    return (run_at(index, workloads) for index in range(count))


def run_at(index, workloads=1):
    """The sweep under so many workload names, with noise on its times."""
    real, noise, time = real_run(), random.Random(index), history.started_at(index)
    results = [
        result.model_copy(
            update={
                "workload": history.WORKLOADS[copy],
                "samples": [_varied(s, noise, index >= STEP and not copy) for s in result.samples],
            }
        )
        for copy in range(workloads)
        for result in real.results
    ]
    place = {"id": history.run_id(index), "started_at": time, "track": "main"}
    return real.model_copy(
        update=place | {"commit": Commit(sha=history.commit(index), time=time), "results": results}
    )


def _varied(sample, noise, risen):
    def value(name, measured):
        kind = metric_named(name).kind
        level = measured * (_RISES.get(kind, 1) if risen else 1)
        return noise.gauss(level, level * history.NOISE) if kind == "time" else level

    metrics = {name: value(name, measured) for name, measured in sample.metrics.items()}
    return sample.model_copy(update={"metrics": metrics, "load": None, "under_load": False})
