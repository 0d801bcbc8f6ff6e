import pytest
from hypothesis import given
from hypothesis import strategies as st

from tracker.errors import InputError
from tracker.measure.cases import Case, Offer, check_names, parse_params, sweep
from tracker.measure.estimate import Estimate
from tracker.measure.options import Options
from tracker.measure.workloads import find_workload

DEFAULTS = {"batch": 8, "rate": 0.5, "backward": False, "cell": "gru", "extra": None}


def offer(*grids, required=("T",)):
    return Offer("w", list(grids), DEFAULTS, list(required), ["T", *DEFAULTS], open=False)


def params_of(offered, *options):
    return [params for params, _ in sweep(offered, parse_params(options))]


def test_values_are_read_as_people_type_them():
    axes = parse_params(["T=16, 1e3", " T = 0.5", "on=true,True,FALSE", "name=nan,a=b"])
    assert repr(axes) == repr({"T": [16, 1000.0, 0.5], "on": [True, True, False], "name": ["nan", "a=b"]})


@given(
    st.lists(st.text(max_size=12) | st.from_regex(r"(T|rate)=[-0-9.e,tru]{0,8}", fullmatch=True), max_size=3)
)
def test_any_text_is_a_sweep_or_a_clear_refusal(options):
    try:
        cases = params_of(offer({"T": [1]}), *options)
    except InputError as error:
        assert str(error)
    else:
        assert all(type(params["T"]) is int for params in cases)


def test_an_option_replaces_one_axis_of_every_grid():
    grids = {"T": [1, 2], "cell": ["lstm"]}, {"T": [3], "batch": [1]}
    assert params_of(offer(*grids), "T=4,4.0") == [{"T": 4, "cell": "lstm"}, {"T": 4, "batch": 1}]


def test_a_param_at_its_default_stays_out_of_the_key():
    [(usual, defaults), (other, rest)] = sweep(offer({"T": [1]}), parse_params(["batch=8.0,9", "extra=None"]))
    assert (usual, defaults) == ({"T": 1}, DEFAULTS)
    assert (other, "batch" in rest) == ({"T": 1, "batch": 9}, False)


def test_a_whole_number_serves_as_a_float():
    assert repr(params_of(offer({"T": [1]}), "rate=2")) == "[{'T': 1, 'rate': 2.0}]"


@pytest.mark.parametrize(
    "option", ["T=big", "T=1.5", "T=true", "backward=1", "backward=yes", "cell=3", "rate=x"]
)
def test_a_type_unlike_the_defaults_is_refused(option):
    with pytest.raises(InputError, match=f"{option.partition('=')[0]} takes"):
        params_of(offer({"T": [1]}), option)


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({}, "T needs a value"),
        ({"T": []}, "no values"),
        ({"T": [1], "dept": [1]}, "PARAMS has 'dept'"),
        ({"T": range(10**6), "batch": range(10**6)}, "at most 10,000"),
    ],
)
def test_a_bad_sweep_is_refused(grid, message):
    with pytest.raises(InputError, match=message):
        sweep(offer(grid), {})


def test_a_param_must_belong_to_one_of_the_workloads():
    other = Offer("other", [{}], {"depth": 1}, [], ["depth"], open=False)
    check_names({"depth": [1], "T": [1]}, [offer(), other])
    with pytest.raises(InputError, match="other has: depth"):
        check_names({"dept": [1]}, [offer(), other])


def test_the_estimate_grows_with_the_cases_that_are_left():
    cases = [Case(find_workload("unrolled_rnn"), "w", {"T": size}, {}, "") for size in (10, 20, 100)]
    estimate = Estimate(cases, Options(samples=1))
    assert estimate.seconds_left() is None
    for case, seconds in zip(cases, (2, 3), strict=False):
        estimate.add_sample(case, seconds, counted=False)
        estimate.end_case(case)
    assert estimate.seconds_left() == pytest.approx(11 * 3)
