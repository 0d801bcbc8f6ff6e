"""Functions of this file are owners. Those compiled from a string are helpers, as torch.fx is."""

import cProfile
import sys
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tracker.probe.counting import _Counter

HELPERS = {}
exec(
    """
def dispatch(work):
    for _ in range(work):
        abs(0)

def helper(tree):
    for function, subtree in tree:
        function(subtree)
""",
    HELPERS,
)
dispatch, helper = HELPERS["dispatch"], HELPERS["helper"]


@pytest.fixture(scope="module", autouse=True)
def own_folders(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in ("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR", "TMPDIR"):
            patch.setenv(name, str(tmp_path_factory.mktemp("counting")))
        yield


def calls_of(step):
    (counter := _Counter()).run(step)
    return {owner.partition(":")[2]: calls for owner, [calls] in counter.tallies.items() if owner}


def cheap():
    for _ in range(100):
        dispatch(0)


def costly():
    dispatch(10_000)


def test_a_cheap_path_through_a_costly_helper_is_cheap():
    def step():
        cheap()
        costly()

    assert calls_of(step) == {"step": 1, "cheap": 1 + 100, "costly": 1 + 1 + 10_000}


def test_generators_lambdas_and_exceptions_leave_the_right_owner():
    def numbers():
        yield abs(1)
        yield abs(2)

    def fails():
        raise KeyError(abs(0))

    def makes():
        return lambda _: abs(0)

    def step():
        for _ in numbers():
            abs(0)
        try:  # noqa: SIM105
            fails()
        except KeyError:
            pass
        helper([(makes(), None)])
        abs(0)

    assert calls_of(step) == {"step": 1 + 2 + 1 + 1, "numbers": 3 + 2, "fails": 2, "makes": 1 + 2}


def one(tree):
    for function, subtree in tree:
        function(subtree)


def other(tree):
    for function, subtree in tree:
        function(subtree)


TREES = st.recursive(
    st.just([]),
    lambda trees: st.lists(st.tuples(st.sampled_from([one, other, helper, len]), trees), max_size=4),
)


def expected_calls(tree, owner):
    calls = Counter()
    for function, subtree in tree:
        nearest = function.__name__ if function in (one, other) else owner
        calls[nearest] += 1
        if function is not len:
            calls += expected_calls(subtree, nearest)
    return calls


@given(TREES)
def test_each_call_goes_to_the_nearest_owner_and_the_total_is_that_of_cprofile(tree):
    def step():
        helper(tree)

    calls = calls_of(step)
    assert calls == expected_calls(tree, "step") + Counter(step=2)
    (profile := cProfile.Profile()).runcall(step)
    counted = [entry.callcount for entry in profile.getstats() if "disable" not in str(entry.code)]
    assert sum(calls.values()) == sum(counted)


def test_a_step_that_ends_the_counting_gives_no_count():
    with pytest.raises(RuntimeError, match="not counted to the end"):
        calls_of(lambda: sys.setprofile(None))
