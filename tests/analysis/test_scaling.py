import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.factories import make_result, make_run
from tracker.analysis.explanation import explain
from tracker.analysis.growth import fit_growth
from tracker.analysis.scaling import exponent_points, find_sweeps, scaling_of
from tracker.thresholds import Thresholds

SIZES = np.array([16.0, 64, 256, 1024])


def swept(cost, sizes=(16, 64, 256), metric="python_calls", **params):
    return [make_result(params={"T": size, **params}, samples=[{metric: cost(size)}]) for size in sizes]


@given(st.integers(50, 400), st.floats(0, 10), st.integers(3, 4))
def test_a_power_is_found_net_of_any_fixed_cost(hundredths, fixed, count):
    sizes = SIZES[:count]
    growth = fit_growth(sizes, fixed + (sizes / sizes[-1]) ** (hundredths / 100), 0.001)
    assert (growth.shape, growth.exponent) == ("polynomial", pytest.approx(hundredths / 100))
    assert growth.fixed == pytest.approx(fixed, abs=1e-6)


@given(st.floats(0.01, 100), st.sampled_from([2, 3]), st.sampled_from([SIZES, np.arange(1.0, 9)]))
def test_a_sum_of_powers_is_not_exponential(weight, power, sizes):
    relative = sizes / sizes[-1]
    assert fit_growth(sizes, 0.1 + relative + weight * relative**power, 0.001).shape == "polynomial"


@pytest.mark.parametrize("sizes", [[8, 10, 12], [8, 10, 12, 14], [1, 2, 3, 4, 5, 6]])
def test_an_exponential_is_told_apart_with_its_base(sizes):
    sizes = np.array(sizes, float)
    growth = fit_growth(sizes, 20 + 2**sizes, 0.001)
    assert (growth.shape, math.exp(growth.exponent)) == ("exponential", pytest.approx(2, rel=0.01))
    assert growth.estimate(sizes[-1] + 2)[0] == pytest.approx(20 + 2 ** (sizes[-1] + 2), rel=0.03)


@pytest.mark.parametrize("sizes", [(16, 64, 256), (16, 32, 64, 128, 256)])
def test_the_interval_holds_the_true_exponent_and_noise_makes_no_exponential(sizes):
    random = np.random.default_rng(1)
    fits = []
    for _ in range(200):
        results = [
            make_result(
                params={"T": size}, samples=((0.7 + 0.06 * size) * random.normal(1, 0.03, 3)).tolist()
            )
            for size in sizes
        ]
        fits += scaling_of(find_sweeps(make_run(results=results).results)[0])
    assert {fit.shape for fit in fits} == {"polynomial"}
    assert np.mean([fit.low <= 1 <= fit.high for fit in fits]) >= 0.93
    assert np.median([fit.high - fit.low for fit in fits]) < 0.3


@given(st.lists(st.floats(0, 1e99), min_size=2, max_size=4))
def test_any_costs_give_finite_answers(costs):
    growth = fit_growth(SIZES[: len(costs)], np.array(costs), 0.02)
    assert growth.low <= growth.exponent <= growth.high
    assert np.isfinite([growth.fixed, *growth.estimate(1e6)]).all()


def test_each_numeric_param_is_swept_with_the_others_held():
    results = [
        r for n in (1, 2) for r in swept(lambda t, n=n: n * (6 * t + 1), metric="graph_op_count", layers=n)
    ]
    results += swept(lambda t: 5, sizes=(True, False, "a"), metric="graph_op_count", layers=7)
    fits = explain(make_run(results=results), {"T": 1024}).scaling
    along_t = [(fit.params, fit.exponent, round(fit.estimate.value)) for fit in fits if fit.param == "T"]
    assert along_t == [({"layers": 1}, 1, 6145), ({"layers": 2}, 1, 12290)]
    assert [(fit.params["T"], fit.fixed) for fit in fits if fit.param == "layers"] == [
        (16, None),
        (64, None),
        (256, None),
    ]


def test_a_size_left_at_its_default_is_part_of_the_sweep():
    results = [
        *swept(lambda t: t * t, sizes=(64, 256)),
        make_result(samples=[{"python_calls": 256}], defaults={"T": 16}),
    ]
    [fit] = explain(make_run(results=results)).scaling
    assert (fit.sizes, fit.formula, fit.estimate.size) == ([16, 64, 256], "T^2.00", 1024)


@pytest.mark.parametrize("sizes", [(64, 256), (64, 128, 256)])
def test_a_small_quadratic_function_is_named_before_large_linear_ones(sizes):
    def sample(t):
        functions = {f"a.py:linear{i}": 5000 * t + 900 for i in range(100)} | {
            "ir.py:get_name": t * t,
            "a.py:flat": 10**6,
        }
        return {"metrics": {"python_calls": sum(functions.values())}, "functions": functions, "counted": True}

    functions = explain(
        make_run(results=[make_result(params={"T": t}, samples=[sample(t)]) for t in sizes])
    ).functions
    assert [(fit.name, fit.exponent) for fit in functions[:1]] == [("ir.py:get_name", 2)]
    assert {fit.exponent for fit in functions[1:]} == {1}


def test_a_function_that_barely_moves_is_not_named_before_one_that_adds_a_million_calls():
    def sample(layers, barely):
        functions = {"a.py:linear": 200_000 * layers, "a.py:barely": barely}
        return {"metrics": {"python_calls": sum(functions.values())}, "functions": functions, "counted": True}

    calls = {1: 17_354, 2: 17_354, 4: 17_356, 8: 17_482}
    results = [make_result(params={"layers": n}, samples=[sample(n, calls[n])]) for n in calls]
    assert [fit.name for fit in explain(make_run(results=results)).functions] == ["a.py:linear"]


def test_linear_turning_quadratic_is_a_regression_while_every_size_looks_harmless():
    [before] = exponent_points(make_run(results=swept(lambda t: 1e7 + 1000 * t)).results)
    [after] = exponent_points(make_run(results=swept(lambda t: 1e7 + 5 * t * t)).results)
    assert (before.case, before.metric) == (after.case, "python_calls_exponent_T")
    assert before.case.params == '{"T":[16,64,256]}'
    rule = Thresholds().rule("rnn", after.metric)
    assert (before.value, after.value, rule.severity(before.value, after.value)) == (1, 2, "regression")
    assert rule.severity(0.4, 1.0) is None


def test_findings_are_grouped_by_line_and_not_counted_once_a_sample():
    found = [
        {"reason": reason, "file": "m.py", "line": line}
        for reason, line in [("a", 3), ("b", 9), ("c", 9), ("c", 9)]
    ]
    run = make_run(results=[make_result(samples=[{"metrics": {}, "recompiles": found}] * 3)])
    lines = explain(run).recompiles
    assert [(line.place, line.count, line.reasons) for line in lines] == [
        ("m.py:9", 3, ["c", "b"]),
        ("m.py:3", 1, ["a"]),
    ]


def test_times_from_a_busy_machine_do_not_rule_out_linear():
    def sample(cpu, wall):
        return {"load": 1.6, "metrics": {"compile_time_s": wall, "first_call_s": wall, "cpu_time_s": cpu}}

    taken = {64: sample(4.4, 15), 128: sample(8.5, 31), 256: sample(17, 101)}
    run = make_run(results=[make_result(params={"T": size}, samples=[s] * 3) for size, s in taken.items()])
    [fit] = explain(run).scaling
    assert fit.low < 1 < fit.high
    assert list(exponent_points(run.results)) == []
