import pytest

from tests.factories import make_result, make_run
from tracker.analysis.comparison import compare_runs
from tracker.analysis.payoff import nothing_compiled, payoff_of
from tracker.reports.payoffs import payoff_table
from tracker.thresholds import Thresholds

TIMES = {"compile_time_s": 2.0, "run_time_s": 0.25, "eager_time_s": 1.0}


def result(*samples, **fields):
    return make_run(results=[make_result(samples=list(samples), **fields)]).results[0]


@pytest.mark.parametrize(
    ("metrics", "speedup", "break_even"),
    [
        (TIMES, 4, "3 steps"),
        (TIMES | {"compile_time_s": 1500}, 4, "2,000 steps"),
        (TIMES | {"compile_time_s": 0}, 4, "1 step"),
        (TIMES | {"run_time_s": 2}, 0.5, "never"),
        (TIMES | {"run_time_s": 1, "eager_time_s": 1.01}, 1.01, "never"),
        (TIMES | {"compile_count": 0}, None, "nothing compiled"),
        ({"run_time_s": 1, "eager_time_s": 2}, 2, "unknown"),
        ({"run_time_s": 1, "compile_time_s": 2}, None, "unknown"),
    ],
)
def test_the_speed_up_and_the_break_even_point(metrics, speedup, break_even):
    payoff = payoff_of(result(metrics))
    assert (payoff.speedup, payoff.break_even) == (speedup, break_even)


def test_a_case_that_was_not_timed_or_is_wrong_has_no_payoff():
    assert payoff_of(result(1.0)) is None
    assert payoff_of(result(TIMES | {"run_time_s": 0})) is None
    assert payoff_of(result(TIMES, {"status": "mismatch", "metrics": TIMES})) is None
    assert payoff_table([result(1.0)]) is None


def test_a_disturbed_time_is_shown_only_for_want_of_another_and_is_never_judged():
    disturbed = TIMES | {"run_time_s": 90.0, "run_wait_share": 0.5}
    assert (
        payoff_of(result(disturbed, TIMES)).run.seconds,
        payoff_of(result(disturbed, TIMES)).disturbed,
    ) == (0.25, False)
    assert payoff_table([result(disturbed)]).rows[0][2::5] == ["90 s", "machine was busy"]
    base, head = (make_run(results=[make_result(samples=[metrics] * 5)]) for metrics in (TIMES, disturbed))
    assert compare_runs(base, head, Thresholds()).verdict == "unchanged"
    head.results[0].samples += base.results[0].samples[:3]
    assert compare_runs(base, head, Thresholds(), paired=True).verdict == "unchanged"


def test_the_spread_holds_that_between_samples_too():
    samples = [{"run_time_s": seconds, "run_time_deviation_s": 3} for seconds in (6, 10, 14)]
    assert payoff_of(result(*samples)).run == (10, 5)


@pytest.mark.parametrize(
    ("sample", "nothing"),
    [
        ({"compile_count": 0}, True),
        ({"compile_count": 1, "graph_op_count": 0}, True),
        ({"compiles": [{"fail_type": "Unsupported", "entire_frame_compile_time_s": 0.01}]}, True),
        ({"compiles": [{"fail_type": "Unsupported"}, {"graph_op_count": 3}]}, False),
        ({"compiles": [{"entire_frame_compile_time_s": 1.0}]}, False),
        ({"compile_time_s": 1.0}, False),
        ({"status": "error", "metrics": {"compile_count": 0}}, False),
    ],
)
def test_nothing_compiled(sample, nothing):
    assert nothing_compiled(result(sample)) is nothing


def test_the_table_puts_each_sizes_backends_beside_one_row_for_the_library():
    def row(T, impl, backend, seconds):
        metrics = TIMES | {"run_time_s": seconds, "run_backward_s": 0.1, "run_backward_deviation_s": 0.01}
        metrics |= {"compile_count": int(impl == "loop" and backend != "none"), "thread_count": 2}
        return result(metrics, params={"T": T, "impl": impl}, backend=backend)

    table = payoff_table(
        [
            row(4, "loop", "none", 1.0),
            row(4, "loop", "inductor", 0.5),
            row(8, "loop", "torchscript", 2.0),
            row(4, "library", "inductor", 0.2),
            row(4, "library", "none", 0.3),
        ]
    )
    assert table.header == [
        *("Case", "Backend", "Run time", "Backward", "Eager time", "Speed-up", "Compile time", "Break-even")
    ]
    assert [
        " | ".join(cells).replace("\N{EN DASH}", "-").replace("\N{MULTIPLICATION SIGN}", "x")
        for cells in table.rows
    ] == [
        "T=4 | library | 300 ms | 100 ms ±10% | - | - | - | eager",
        "T=4 | loop, inductor | 500 ms | 100 ms ±10% | 1 s | 2x | 2 s | 4 steps",
        "T=4 | loop, none (eager) | 1 s | 100 ms ±10% | - | - | - | eager",
        "T=8 | loop, torchscript | 2 s | 100 ms ±10% | 1 s | 0.5x | 2 s | never",
    ]
    assert table.threads == "2 threads"
