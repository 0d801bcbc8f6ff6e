"""A synthetic history with planted steps, the same for ctrack and for its peers."""

import random
from datetime import UTC, datetime, timedelta

WORKLOADS = [f"net_{number:02}" for number in range(50)]
METRICS = ["compile_time_s", "dynamo_s", "aot_autograd_s", "inductor_s"]
SAMPLES = 3
VALUES_PER_RUN = len(WORKLOADS) * len(METRICS) * SAMPLES
NOISE = 0.02
MACHINE = "bench-box"
# A series, the index of the first run after its step, and the step's factor.
STEPS = {
    ("net_01", "compile_time_s"): (35, 1.25),
    ("net_12", "compile_time_s"): (80, 1.10),
    ("net_19", "dynamo_s"): (120, 0.80),
    ("net_33", "compile_time_s"): (180, 1.07),
    ("net_47", "inductor_s"): (250, 1.40),
}


def measurements(runs, seed=0):
    """For each run, {workload: {metric: samples}}. A longer history begins with the shorter one."""
    noise = random.Random(seed)
    levels = {workload: {metric: noise.uniform(2, 50) for metric in METRICS} for workload in WORKLOADS}
    for index in range(runs):
        for (workload, metric), (first, factor) in STEPS.items():
            if index == first:
                levels[workload][metric] *= factor
        yield {
            workload: {
                metric: [round(noise.gauss(level, level * NOISE), 6) for _ in range(SAMPLES)]
                for metric, level in by_metric.items()
            }
            for workload, by_metric in levels.items()
        }


def started_at(index):
    return datetime(2025, 1, 1, tzinfo=UTC) + timedelta(hours=4 * index)


def run_id(index, track="main"):
    return f"{track}-{index:05}"


def commit(index):
    return random.Random(index).randbytes(20).hex()


def documents(runs, seed=0, track="main"):
    """The history as run documents."""
    for index, measured in enumerate(measurements(runs, seed)):
        time = started_at(index).isoformat()
        yield {
            "id": run_id(index, track),
            "started_at": time,
            "track": track,
            "machine": {"name": MACHINE},
            "environment": {"torch": "2.13.0", "python": "3.11.7"},
            "commit": {"sha": commit(index), "time": time},
            "results": [_result(workload, by_metric) for workload, by_metric in measured.items()],
        }


def _result(workload, by_metric):
    samples = [{"metrics": {name: by_metric[name][i] for name in METRICS}} for i in range(SAMPLES)]
    return {"workload": workload, "device": "cpu", "cache": "cold", "samples": samples}
