"""How records become metrics, with the shapes that different torch releases give them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tracker.compiles import metrics_of
from tracker.metrics import PHASES

NESTED = (
    "entire_frame_compile_time_s",
    "backend_compile_time_s",
    "inductor_compile_time_s",
    "code_gen_time_s",
)


def test_nested_timers_become_phases_and_copies_are_not_added():
    forward = dict(zip(NESTED, (10.0, 8.0, 5.0, 1.0), strict=True), dynamo_cumulative_compile_time_us=10**7)
    backward = {"is_forward": False, "inductor_compile_time_s": 3.0, "code_gen_time_s": 2.0}
    runtime = {"is_forward": True, "is_runtime": True, "runtime_triton_autotune_time_us": 500_000}
    metrics = metrics_of([forward, backward, runtime])
    assert [metrics[phase] for phase in PHASES] == [2, 3, 4, 1, 3, 0.5]
    assert (metrics["compile_time_s"], metrics["compile_count"]) == (13.5, 1)


@given(st.lists(st.fixed_dictionaries(dict.fromkeys(NESTED, st.none() | st.floats(0, 1e4))), max_size=4))
def test_phases_add_up_whichever_timers_a_release_has(records):
    metrics = metrics_of(records)
    assert sum(metrics.get(phase, 0) for phase in PHASES) == pytest.approx(metrics.get("compile_time_s", 0))
    assert all(value >= 0 for value in metrics.values())


def test_a_failed_compile_counts_with_the_only_time_that_it_has():
    metrics = metrics_of([{"fail_type": "Unsupported", "dynamo_time_before_restart_s": 2.0}])
    assert (metrics["compile_time_s"], metrics["compile_count"], metrics["failed_compile_count"]) == (2, 1, 1)
    assert "graph_op_count" not in metrics
