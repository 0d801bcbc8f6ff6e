import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tracker.analysis import find_changes
from tracker.analysis.changes import Points, scan

SEEDS = range(25)


def series(seed, levels, lengths, noise=0.02):
    exact = np.repeat(np.array(levels, dtype=float), lengths)
    return exact * np.random.default_rng(seed).normal(1, noise, len(exact))


@pytest.mark.parametrize(
    ("values", "changes"),
    [
        ([], []),
        ([1], []),
        ([1, 2], []),
        ([0] * 500, []),
        ([0] * 9 + [1] * 3, [9]),
        ([-5] * 9 + [-1] * 9 + [4] * 9, [9, 18]),
        ([1, 1, 5, 5, 5], [2]),
        ([97] * 300 + [98] * 300, [300]),
        ([1e-300] * 5 + [2e-300] * 5, [5]),
        ([1e308] * 5 + [-1e308] * 5, [5]),
        ([1.0] * 20 + [9.0] + [1.0] * 20, []),
        ([0.1 + 0.2] * 20 + [0.3] * 20, []),
        ([1] * 5 + [float("nan"), float("inf")] + [2] * 5, [7]),
    ],
)
def test_series_without_noise(values, changes):
    assert find_changes(values) == changes


@pytest.mark.parametrize("before", [12, 40, 254, 600])
@pytest.mark.parametrize("noise", [0.005, 0.02, 0.07])
def test_ten_deviations_at_the_newest_end_show_within_three_points(before, noise):
    for seed in SEEDS:
        values = series(seed, [1], before + 3, noise)
        values[before:] += 10 * noise
        assert find_changes(values) == [before]


@pytest.mark.parametrize("factor", [0.01, 1.3, 100])
def test_a_lone_spike_is_no_change_wherever_it_is(factor):
    for index in range(30):
        values = series(index, [1], 30)
        values[index] *= factor
        assert find_changes(values) == []


@pytest.mark.parametrize("length", [5, 20, 97])
def test_many_steps(length):
    levels = 1.3 ** np.random.default_rng(length).choice([-1, 1], 30).cumsum()
    assert find_changes(series(0, levels, length, 0.01)) == list(range(length, 30 * length, length))


def test_a_step_is_found_once_wherever_the_windows_meet():
    for at in range(120, 400):
        (found,) = find_changes(series(at, [1, 1.12], [at, 450 - at]))
        assert abs(found - at) <= 1


@pytest.mark.parametrize("kind", ["normal", "heavy tails", "memory", "two modes"])
def test_noise_alone_is_rarely_a_change(kind):
    rng, count = np.random.default_rng(0), 20_000
    noise = {
        "normal": rng.normal(size=count),
        "heavy tails": rng.standard_t(2, count),
        "memory": np.convolve(rng.normal(size=count), 0.6 ** np.arange(30), "same"),
        "two modes": rng.normal(size=count) + 10 * (rng.random(count) < 0.3),
    }[kind]
    assert len(find_changes(np.exp(0.02 * noise))) <= 0.25 * count / 1000


@given(st.lists(st.tuples(st.floats(), st.integers(1, 60)), max_size=12))
def test_any_numbers_give_indexes_in_order(stretches):
    values = [value for value, length in stretches for _ in range(length)]
    changes = find_changes(values)
    assert changes == sorted(set(changes))
    assert all(0 < index < len(values) for index in changes)


@given(st.integers(0, 1000), st.sampled_from([2.0**-30, 2.0**30]))
def test_the_unit_does_not_matter(seed, unit):
    values = series(seed, [1, 1.2, 1.05], [30, 20, 30], 0.01)
    assert find_changes(values * unit) == find_changes(values) == [30, 50]


@given(st.integers(0, 1000), st.sampled_from(["time", "calls", "count"]))
def test_resuming_at_a_window_gives_what_starting_over_does(seed, kind):
    values = series(seed, [1, 1.1, 1.13, 0.9], np.random.default_rng(seed).integers(70, 200, 4))
    first, *rest = scan(Points.of(values), kind)
    resumed = scan(Points.of(values[first.next_start :]), kind, resumed=True)
    assert [(s.start + first.next_start, s.level) for window in resumed for s in window.stretches] == [
        (s.start, s.level) for window in rest for s in window.stretches
    ]
