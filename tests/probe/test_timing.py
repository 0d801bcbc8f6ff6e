import random
import statistics

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tracker.probe.timing import summarise


def steps(times):
    return [None if seconds is None else {"step": seconds} for seconds in times]


def test_steady_steps_give_their_mean_and_deviation():
    draw = random.Random(0)
    times = [draw.gauss(1, 0.03) for _ in range(3000)]
    mean, deviation = summarise(steps(times), 12)["step"]
    assert mean == pytest.approx(statistics.fmean(times), rel=1e-3)
    assert deviation == pytest.approx(statistics.stdev(times), rel=0.03)


@given(st.lists(st.floats(2, 1e4), max_size=9), st.randoms())
def test_interrupted_steps_are_left_out(interrupted, draw):
    times = [1.0] * 10 + interrupted + [None] * 3
    draw.shuffle(times)
    assert summarise(steps(times), 12) == {"step": (1, 0)}


def test_most_steps_may_be_interrupted():
    assert summarise(steps([1] * 12 + [7] * 36), 12) == {"step": (1, 0)}


def test_a_cycle_of_unlike_steps_gives_their_average():
    assert summarise(steps([1, 1, 1, 9] * 20 + [1]), 12)["step"][0] == 3


def test_one_step_has_no_deviation_and_none_no_time():
    assert summarise([{"step": 3, "backward": 2}], 12) == {"step": (3, None), "backward": (2, None)}
    assert summarise([None] * 70, 12) == {}
