"""Seeded Monte Carlo trials of how often `compare` and `ab` are wrong."""

import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import stdtrit

from tests.factories import make_result, make_run
from tracker.analysis.comparison import compare_runs
from tracker.analysis.comparison_noise import MAX_PAIRS, student_quantile
from tracker.document import Sample
from tracker.experiments.ab import sample_until_clear
from tracker.thresholds import Thresholds


@pytest.mark.parametrize("freedom", [1, 2, 3, 4, 7, 12, 19, 30])
@pytest.mark.parametrize("tail", [0.05, 1e-3, 1e-6])
def test_student_quantile_agrees_with_scipy(freedom, tail):
    assert student_quantile(tail, freedom) == pytest.approx(-stdtrit(freedom, tail), rel=1e-6)


def disturbed(rng, noise, spikes):
    return math.exp(rng.gauss(0, noise)) * (rng.uniform(1.1, 1.6) if rng.random() < spikes else 1)


def compare_trial(rng, cases, samples, noise, drift, rise=0.0, spikes=0.0):
    """Each run drifts as a whole, and each of its cases by half as much again. The first case rises."""

    def run(factor):
        whole = rng.gauss(0, drift)
        levels = [
            math.exp(whole + rng.gauss(0, drift / 2)) * (1 if case else factor) for case in range(cases)
        ]
        times = [[level * disturbed(rng, noise, spikes) for _ in range(samples)] for level in levels]
        return make_run(results=[make_result(params={"n": n}, samples=t) for n, t in enumerate(times)])

    return compare_runs(run(1), run(1 + rise), Thresholds()).verdict == "regression"


def rate(trial, count, **conditions):
    rng = random.Random(0)
    return sum(trial(rng, **conditions) for _ in range(count)) / count


@pytest.mark.parametrize(
    ("cases", "samples", "noise", "drift", "count"),
    [
        (1, 3, 0.02, 0.02, 1000),
        (1, 1, 0.03, 0.02, 1000),
        (1, 3, 0.07, 0.02, 1000),
        (9, 3, 0.07, 0.03, 400),
        (200, 3, 0.02, 0.02, 100),
        (200, 3, 0.07, 0.03, 100),
        (200, 1, 0.03, 0.02, 100),
    ],
)
def test_compare_rarely_fails_on_noise_and_drift(cases, samples, noise, drift, count):
    assert rate(compare_trial, count, cases=cases, samples=samples, noise=noise, drift=drift) <= 0.02


def test_compare_rarely_fails_on_slow_samples():
    assert rate(compare_trial, 400, cases=9, samples=3, noise=0.02, drift=0.01, spikes=0.03) <= 0.02


@pytest.mark.parametrize(
    ("cases", "samples", "rise", "count"),
    [(1, 3, 0.3, 200), (1, 1, 0.3, 200), (200, 3, 0.3, 40), (200, 1, 0.35, 40), (1, 3, 0.18, 200)],
)
def test_compare_finds_a_plain_rise(cases, samples, rise, count):
    assert rate(compare_trial, count, cases=cases, samples=samples, noise=0.02, drift=0.01, rise=rise) >= 0.95


def ab_trial(rng, cases=1, noise=0.02, rise=0.0, spikes=0.0, drift=0.0):
    """The product's own stopping rule, on a machine whose speed wanders between pairs."""
    base, head = (
        make_run(results=[make_result(params={"n": n}, samples=[]) for n in range(cases)]) for _ in "bh"
    )
    level = 1.0

    def take_pairs(_, wanted):
        nonlocal level
        for case in wanted:
            level *= math.exp(rng.gauss(0, drift))
            for run, factor in ((base, 1), (head, 1 if case else 1 + rise)):
                time = level * factor * disturbed(rng, noise, spikes)
                run.results[case].samples.append(Sample(metrics={"compile_time_s": time}))
        return bool(wanted)

    def judge(final):
        comparison = compare_runs(base, head, Thresholds(), paired=True, final=final)
        return comparison, [row.params["n"] for row in comparison.rows if row.open]

    verdict = sample_until_clear(take_pairs, judge, cases, least=3).verdict
    return verdict, max(len(result.samples) for result in head.results)


def ab_fails(rng, **conditions):
    return ab_trial(rng, **conditions)[0] == "regression"


@pytest.mark.parametrize(
    ("conditions", "count"),
    [
        ({"noise": 0.02}, 500),
        ({"noise": 0.07, "drift": 0.1}, 500),
        ({"noise": 0.3}, 300),
        ({"noise": 0.02, "spikes": 0.15}, 500),
        ({"noise": 0.07, "cases": 18}, 100),
        ({"noise": 0.02, "rise": 0.02}, 500),
    ],
)
def test_ab_rarely_fails_a_harmless_change(conditions, count):
    assert rate(ab_fails, count, **conditions) <= 0.01


@pytest.mark.parametrize(
    ("conditions", "least"),
    [
        ({"noise": 0.02}, 0.99),
        ({"noise": 0.07, "drift": 0.1}, 0.9),
        ({"noise": 0.02, "spikes": 0.05}, 0.95),
        ({"noise": 0.03, "cases": 6}, 0.98),
    ],
)
def test_ab_finds_15_percent(conditions, least):
    assert rate(ab_fails, 150, rise=0.15, **conditions) >= least


def test_ab_stops_early_only_when_the_verdict_is_clear():
    rng = random.Random(0)
    assert ab_trial(rng, noise=0.002) == ("unchanged", 3)
    assert ab_trial(rng, noise=0.05, rise=3) == ("regression", 3)
    assert ab_trial(rng, noise=0.002, rise=-0.7) == ("improvement", 3)
    assert ab_trial(rng, noise=0.5)[1] == MAX_PAIRS
    assert sum(ab_trial(rng)[1] for _ in range(100)) / 100 < 6


values = st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=5)


@given(values, values, st.booleans(), st.booleans())
def test_any_finite_values_can_be_judged(before, after, paired, final):
    def run(numbers):
        return make_run(results=[make_result(samples=[{"compilation_latency": n} for n in numbers])])

    assert compare_runs(run(before), run(after), Thresholds(), paired=paired, final=final).model_dump_json()
    assert compare_runs(run(before), run(before), Thresholds(), paired=paired).verdict == "unchanged"
