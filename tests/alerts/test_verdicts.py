"""What raises an alert, and what fixes one."""

import random

import pytest

from tests.alerts.histories import TIME, alerts, all_changes, noisy, runs_of, states, store
from tests.analysing import analyse_stale
from tests.factories import make_result, make_run
from tracker.thresholds import Thresholds


def thresholds(**fields):
    return Thresholds.model_validate({"thresholds": [fields]})


def test_a_time_step_alerts_on_its_third_run_and_names_both_sides(database):
    runs = [
        make_run(i, [make_result(samples=[value])], id=f"r{i}", commit={"sha": f"c{i}"})
        for i, value in enumerate(noisy((2, 20), (2.2, 3)))
    ]
    store(database, runs[:22], every=1)
    assert alerts(database, state=["open", "withdrawn"]) == []
    store(database, runs[22:])
    (alert,) = alerts(database)
    assert (alert.run, alert.severity, alert.state) == ("r20", "regression", "open")
    assert (alert.last_good.commit, alert.first_bad.commit, alert.first_bad.torch) == ("c19", "c20", "2.13.0")
    (change,) = alert.changes
    assert (change.before, change.after, change.current) == pytest.approx((2, 2.2, 2.2), rel=0.015)


@pytest.mark.parametrize(
    "stretches",
    [[(1, 20), (3, 1), (1, 20)], [(1, 20), (1.03, 30)], [(1, 20), (0.5, 20)], [(1, 20), (0.3, 1), (1, 9)]],
    ids=["spike", "under the threshold", "improvement", "dip"],
)
def test_no_alert_at_any_moment(db, stretches):
    store(db, runs_of({TIME: noisy(*stretches, noise=0.005)}), every=1)
    assert alerts(db, state=["open", "fixed", "withdrawn"]) == []


@pytest.mark.parametrize(
    ("metric", "after", "severity"),
    [
        ("graph_break_count", 101, "regression"),
        ("graph_op_count", 101, "warning"),
        ("python_calls", 102, "warning"),
        ("python_calls", 105, "regression"),
        ("python_calls", 100.5, None),
        ("guard_count", 300, None),
    ],
)
def test_counts_and_calls_alert_on_the_first_bad_run(db, metric, after, severity):
    store(db, runs_of({metric: [100, after]}))
    assert [(alert.run, alert.severity) for alert in alerts(db)] == [("r1", severity)] * bool(severity)


def test_a_new_failure_alerts_at_once_but_a_skipped_case_does_not(db):
    statuses = ["ok", "skipped", "ok", "timeout", "skipped", "timeout", "ok"]
    runs = [
        make_run(i, [make_result(samples=[{"status": status, "metrics": {TIME: 1}}])], id=f"r{i}")
        for i, status in enumerate(statuses)
    ]
    store(db, runs[:4])
    assert states(db) == [("r3", "open")]
    store(db, runs[4:])
    assert [(alert.state, alert.fixed_at.run) for alert in alerts(db)] == [("fixed", "r6")]


def test_changes_that_noise_puts_a_point_apart_are_one_alert(db):
    series = {(f"w{i}", TIME): noisy((1, 30), (1.08, 30), noise=0.02, seed=i) for i in range(20)}
    store(db, runs_of(series))
    (alert,) = alerts(db)
    assert (alert.run, alert.change_count) == ("r30", 20)
    assert len({change.run for change in alert.changes}) > 1


def test_sharp_steps_at_neighbouring_runs_are_two_alerts(db):
    store(db, runs_of({("a", TIME): noisy((1, 20), (2, 11)), ("b", TIME): noisy((1, 21), (2, 10))}))
    assert states(db) == [("r20", "open"), ("r21", "open")]


def test_a_step_does_not_hide_the_next(db):
    store(db, runs_of({TIME: noisy((1, 20), (3, 4), (3.4, 3))}), every=1)
    assert states(db) == [("r20", "open"), ("r24", "open")]


@pytest.mark.parametrize(("level", "state"), [(1.3, "open"), (1.1, "open"), (1.04, "fixed"), (0.8, "fixed")])
def test_fixed_once_nine_tenths_of_the_worst_change_are_given_back(db, level, state):
    worst, lesser = noisy((1, 20), (1.5, 10), (level, 10)), noisy((1, 20), (1.2, 20), seed=1)
    store(db, runs_of({("a", TIME): worst, ("b", TIME): lesser}))
    (alert,) = alerts(db)
    assert (alert.state, alert.still_worse) == (state, True)
    assert [(c.workload, c.still_worse) for c in alert.changes] == [("a", state == "open"), ("b", True)]


def test_a_regression_that_returns_is_a_new_alert(db):
    store(db, runs_of({"compile_count": [1, 2, 1, 2]}), every=1)
    assert states(db) == [("r1", "fixed"), ("r3", "open")]


@pytest.mark.parametrize(
    ("points", "noise"), [(30, 0.005), (100, 0.01), (100, 0.0), (200, 0.02), (700, 0.02)]
)
def test_creep_is_one_alert_that_keeps_its_id(db, points, noise):
    values = [
        value * (1 + 0.2 * max(0, i - 30) / points)
        for i, value in enumerate(noisy((1, 30 + points), noise=noise))
    ]
    store(db, runs_of({TIME: values}), every=10)
    (alert,) = alerts(db, state=["open", "fixed", "withdrawn"])
    (change,) = alert.changes
    assert change.gradual
    assert change.after / change.before > 1.13


def test_small_exact_rises_add_up(db):
    runs = runs_of({"python_calls": [1e6 * 1.004**i for i in range(20)]})
    store(db, runs[:5])
    assert [(alert.id, alert.severity) for alert in alerts(db)] == [(1, "warning")]
    store(db, runs[5:])
    assert [(alert.id, alert.severity) for alert in alerts(db)] == [(1, "regression")]


def test_points_under_load_raise_no_time_alert_but_their_counts_do(db):
    runs = runs_of({TIME: noisy((1, 20), (2, 10)), "compile_count": [1] * 25 + [2] * 5})
    for run in runs[20:]:
        run.results[0].samples[0].under_load = True
    store(db, runs)
    assert [(alert.run, [c.metric for c in alert.changes]) for alert in alerts(db)] == [
        ("r25", ["compile_count"])
    ]


def test_calls_are_compared_only_within_one_python_minor_version(db):
    pythons = ["3.11.7", "3.11.9", "3.12.1", "3.12.1", "3.11.9", "3.12.1"]
    runs = runs_of({"python_calls": [100, 100, 150, 150, 100, 165]})
    for run, python in zip(runs, pythons, strict=True):
        run.environment.python = python
    store(db, runs)
    assert [(c.run, c.before, c.after, c.verdict) for c in all_changes(db)] == [
        ("r5", 150, 165, "regression")
    ]


def test_a_change_of_calls_stands_where_its_own_python_left_it(db):
    runs = runs_of({"python_calls": [100, 120, 50]})
    runs[2].environment.python = "3.13.1"
    store(db, runs)
    assert [(c.before, c.current, c.still_worse) for c in all_changes(db)] == [(100, 120, True)]


@pytest.mark.parametrize(
    ("metric", "usual", "broken"), [("failed_compile_count", 0, 1), ("graph_op_count", 90, 30)]
)
def test_a_time_that_falls_with_a_failed_or_lost_compile_improves_and_fixes_nothing(
    db, metric, usual, broken
):
    store(db, runs_of({TIME: noisy((4, 10), (8, 10), (1.9, 10)), metric: [usual] * 20 + [broken] * 10}))
    assert states(db)[0] == ("r10", "open")
    assert [c.verdict for c in all_changes(db) if c.metric == TIME] == ["regression", "inconclusive"]


def test_mending_a_failed_compile_is_no_regression(db):
    failures = [0] * 10 + [1] * 10 + [0] * 10
    store(db, runs_of({TIME: noisy((8, 10), (2, 10), (8, 10)), "failed_compile_count": failures}))
    assert states(db) == [("r10", "fixed")]


def test_every_series_has_its_changes_found(db):
    store(db, runs_of({"dynamo_s": noisy((1, 10), (2, 10), (1, 10))}))
    assert [(c.run, c.verdict) for c in all_changes(db)] == [("r10", "unchanged"), ("r20", "improvement")]
    assert alerts(db) == []


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("explodes", [True, False], ids=["explodes", "times out"])
def test_a_bad_stretch_of_releases_is_one_fixed_alert_in_any_order(db, seed, explodes):
    times = {"2.1.2": 0.26, "2.3.1": 0.2, "2.4.1": 27, "2.5.1": 31, "2.6.0": 29, "2.7.1": 0.23}
    times |= {"2.8.0": 0.26, "2.9.1": 0.34, "2.10.0": 0.39, "2.12.1": 0.36, "2.13.0": 0.4, "2.14.1": 0.33}
    releases = list(times.items())
    random.Random(seed).shuffle(releases)
    runs = []
    for hour, (torch, time) in enumerate(releases):
        samples = noisy((time, 3), noise=0.02, seed=hour) if explodes or time < 1 else [{"status": "timeout"}]
        environment = {"name": torch, "torch": torch}
        runs.append(make_run(hour, [make_result(samples=samples)], order="version", environment=environment))
    store(db, runs, every=1)
    (alert,) = alerts(db)
    assert [place.torch for place in (alert.last_good, alert.first_bad, alert.fixed_at)] == [
        "2.3.1",
        "2.4.1",
        "2.7.1",
    ]
    assert (alert.state, alert.environment) == ("fixed", None)


@pytest.mark.parametrize(("newest", "expected"), [("2.4.1", 1), ("2.4.0.dev20260101", 0)])
def test_one_bad_release_alerts_but_one_bad_nightly_may_be_a_spike(db, newest, expected):
    runs = [
        make_run(0, [make_result(samples=noisy((time, 3)))], order="version", environment={"torch": torch})
        for torch, time in (("2.3.1", 0.2), (newest, 25))
    ]
    store(db, runs)
    assert len(alerts(db)) == expected


@pytest.mark.parametrize(("step", "expected"), [(180e-6, 0), (0.18, 1)])
def test_one_release_is_no_evidence_for_a_short_step(db, step, expected):
    runs = [
        make_run(0, [make_result(samples=[{"run_time_s": t}] * 3)], order="version", environment={"torch": v})
        for v, t in (("2.7.1", step), ("2.8.0", step * 1.01), ("2.9.1", step * 1.8))
    ]
    store(db, runs)
    assert len(alerts(db)) == expected


@pytest.mark.parametrize(("time", "expected"), [(0.24, 0), (25, 1)])
def test_a_release_with_one_sample_must_be_far_worse(db, time, expected):
    runs = [
        make_run(0, [make_result(samples=[value])], order="version", environment={"torch": torch})
        for torch, value in (("2.2.0", 0.2), ("2.3.1", 0.201), ("2.4.1", time))
    ]
    store(db, runs)
    assert len(alerts(db)) == expected


@pytest.mark.parametrize(("rerun", "expected"), [(1.5, [("r20", "open")]), (1.0, [])])
def test_a_confirmed_point_alerts_without_waiting_for_more(db, rerun, expected):
    levels = [1] * 20 + [1.5]
    runs = [
        make_run(i, [make_result(samples=noisy((v, 3), seed=i))], id=f"r{i}") for i, v in enumerate(levels)
    ]
    store(db, runs)
    assert states(db) == []
    store(db, [make_run(21, [make_result(samples=noisy((rerun, 3)))], confirms="r20")])
    assert states(db) == expected


def test_growth_that_turns_quadratic_alerts(db):
    def sweep(hour, power):
        calls = {size: 1e6 + 1e7 * (size / 64) ** power for size in (8, 16, 32, 64)}
        return make_run(
            hour, [make_result(params={"T": t}, samples=[{"python_calls": c}]) for t, c in calls.items()]
        )

    store(db, [sweep(0, 1), sweep(1, 1), sweep(2, 2)])
    (alert,) = alerts(db)
    assert (alert.severity, alert.changes[0].metric) == ("regression", "python_calls_exponent_T")


def test_a_declared_metric_alerts_in_its_own_direction(db):
    rule = thresholds(metric="tokens", regression_percent=10, higher_is_better=True)
    store(db, runs_of({"tokens": noisy((100, 10), (150, 10), (100, 10), (149, 10))}), rule)
    assert states(db) == [("r20", "fixed")]


def test_passing_a_budget_alerts_however_small_the_step(db):
    store(
        db, runs_of({"guard_count": [99, 100, 101, 102, 100]}), thresholds(metric="guard_count", budget=100)
    )
    assert [(a.run, a.fixed_at.run, a.changes[0].budget) for a in alerts(db)] == [("r2", "r4", 100)]
    analyse_stale(db, thresholds(metric="guard_count", budget=50))
    assert [(a.run, a.state, a.last_good) for a in alerts(db)] == [("r0", "open", None)]


def test_other_thresholds_take_effect_and_are_remembered(database):
    runs = runs_of({TIME: noisy((1, 10), (1.2, 10))})
    store(database, runs[:-1], Thresholds())
    analyse_stale(database, thresholds(metric=TIME, workload="rnn", regression_percent="off"))
    assert states(database) == []
    store(database, runs[-1:])
    assert states(database) == []
    analyse_stale(database, Thresholds())
    assert [(alert.id, alert.state) for alert in alerts(database)] == [(1, "open")]


def test_extreme_values_do_not_stop_the_analysis(db):
    rule = thresholds(metric="odd", regression_percent=5)
    values = [5e-324] * 4 + [1.7e308] * 4 + [-1.7e308] * 4 + [0.0] * 4 + [1.7e308] * 4
    store(db, runs_of({"odd": values, "compile_count": [0] * 19 + [1.7e308]}), rule, every=1)
    assert ("r19", "open") in states(db)
