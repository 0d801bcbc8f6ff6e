import os
import subprocess

import pytest

from tests.measure.helpers import QUIRKS
from tests.processes import CTRACK, busy_core
from tracker.analysis.crowding import mark_if_starved
from tracker.document import Sample, parse_run


@pytest.mark.parametrize(
    ("cores", "load", "cpu_time_s", "starved"),
    [
        (2, 1.0, 1.0, False),
        (2, 1.0, 0.1, False),  # it slept
        (2, 1.5, 0.5, True),
        (2, 1.5, None, True),
        (2, 30, 0.98, False),  # a quota of two cores on a large, busy host
        (64, 60, 1.0, False),
        (2, None, 0.1, False),
    ],
)
def test_a_sample_is_under_load_if_it_was_left_clearly_less_than_a_core(cores, load, cpu_time_s, starved):
    sample = Sample(load=load, metrics={"cpu_time_s": cpu_time_s, "first_call_s": 1} if cpu_time_s else {})
    mark_if_starved(sample, cores)
    assert sample.under_load is starved


def test_run_marks_a_sample_that_shared_its_only_core(tmp_path):
    pinned = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    options = ["--backend=eager", "--device=cpu", "--samples=1", "--no-count", "--json"]
    with busy_core(*pinned):
        printed = subprocess.check_output([*pinned, CTRACK, "run", QUIRKS, *options], cwd=tmp_path)
    assert parse_run(printed).results[0].samples[0].under_load
